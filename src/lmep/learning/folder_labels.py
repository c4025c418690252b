"""What a folder says of its images when no table is named: their classes, and their patients."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from lmep.batch.pipeline import with_patients
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.notes import Notes
from lmep.learning.relabelling import among_items
from lmep.reading import LabelTable
from lmep.reading.labels import read_groups

_TABLE = "labels.csv"
_SOMEONE = "a patient, study or series"
_NOT_CLASSES = {
    "a kind of file": r"""
        (images?|imgs?|masks?|labels?|annotations?|segmentations?) ([-_ ]?(tr|ts|train|test|val))?
        | data(set)? | raw(data)? | sourcedata | derivatives | scans? | slices | tiles | patches | volumes
        | dicoms? | dcm | nifti | png | jpe?g | tiff?""",
    "a split": r"""
        (train(ing)?|test(ing)?|val(id(ation)?)?|dev|holdout) ([-_ ]?(set|data|images?))?
        | (fold|split|batch) [-_ ]?\d+""",
    _SOMEONE: r"""
        (sub|ses)-[a-z]*\d\w* | (lidc-idri|tcga)-.+ | (pa|s|st|se) [-_ ]?\d{3,} | p [-_ ]?(0\d+|\d{3,})
        | (patient|pat|pt|subject|subj|sub|case|id|study|series|scan|exam|slide) [-_ ]?\d\w*
        | \d+(\.\d+){3,} | \d{5,} | \d{4}-\d\d-\d\d""",
}
_PATTERNS = {kind: re.compile(names, re.IGNORECASE | re.VERBOSE) for kind, names in _NOT_CLASSES.items()}


def by_folders(items: list[Item], roots: Sequence[str], notes: Notes) -> list[Item]:
    """The items with their subfolders as labels, and with the groups of a table beside those."""
    if tables := _tables_in(roots):
        notes.add("The source holds a label table. Unless named with `labels`, it gives only groups.", tables)
    return with_listed_groups([replace(item, label=folder_label(roots, item)) for item in items], roots)


def folder_label(roots: Sequence[str], item: Item) -> str | None:
    """The first-level subfolder of one of `roots` that holds the item, if there is one."""
    root = next((root for root in roots if item.path.startswith(root.rstrip("/") + "/")), None)
    name, inside, _ = item.path.removeprefix(f"{root}".rstrip("/") + "/").partition("/")
    if root is None or not inside:
        return None
    kinds = [kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(name)]
    if kinds or name in (item.patient, item.study, item.series):
        raise LmepError(
            f"the subfolder '{name}' names {kinds[0] if kinds else _SOMEONE}, not a class: "
            "give a table of path,label with `labels`, or a folder that has one subfolder for each class"
        )
    return name


def _tables_in(roots: Sequence[str]) -> list[str]:
    return [path for root in roots if os.path.isfile(path := os.path.join(root, _TABLE))]


def with_listed_groups(items: list[Item], roots: Sequence[str]) -> list[Item]:
    """The items with the groups of a table that lies in one of `roots`. Nothing else is taken from it."""
    for path in _tables_in(roots):
        if table := _with_groups(path, items, roots):
            groups = [_group(table, item) for item in items]
            pairs = {(item.label, group) for item, group in zip(items, groups, strict=True) if group}
            if len(pairs) > len(dict(pairs)):  # a group for each class is an arm of a study, not a patient
                items = with_patients(list(map(_in_group, items, groups)))
    return items


def _with_groups(path: str, items: list[Item], roots: Sequence[str]) -> LabelTable | None:
    """None if it is known to name no group."""
    try:
        table = read_groups(path)
        return table and among_items(table, items, roots)
    except LmepError as error:
        raise LmepError(
            f"the source holds a label table, whose groups would keep patients apart, but {error}, "
            "or move it out of the folder"
        ) from None


def _group(table: LabelTable, item: Item) -> str:
    """That of its frame, else of its file, else the one that the file's other frames have."""
    groups = {row.frame: row.group for row in table.annotations(item.path) if row.group}
    others = set(groups.values())
    return groups.get(item.frame) or groups.get(None) or (others.pop() if len(others) == 1 else "")


def _in_group(item: Item, group: str) -> Item:
    if not group:
        return item
    return replace(item, patient=group, patient_source="group", identity=item.identity._replace(group=group))
