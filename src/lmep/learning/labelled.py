"""The labelled items of some collections, the same for every descriptor."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lmep.batch.run import Run
from lmep.batch.table_rows import table_for
from lmep.collection import Collection
from lmep.descriptors import Recipe
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.collecting import collect, too_small
from lmep.learning.folder_labels import by_folders
from lmep.learning.keeping_apart import copies_in, is_test, without_test_rows
from lmep.learning.notes import Notes, listed
from lmep.learning.results import Summary
from lmep.learning.truth import GroundTruth
from lmep.output import checksum
from lmep.reading import is_path
from lmep.reading.identity import PATIENT_SOURCES
from lmep.reading.labels import one_spelling
from lmep.text import count

MOST_LABELS = 1000
# A descriptor that would cost the others more than this share of their images is left out instead.
_MOST_LOST = 0.1


@dataclass(frozen=True)
class Labelled:
    """Collections with the same `items`, all of which have a label."""

    collections: list[Collection]
    items: list[Item]
    truth: GroundTruth
    not_run: dict[str, str]  #: why, by descriptor
    near: int = 0  #: how many items have a copy in another group that is not exact

    def summary(self) -> Summary:
        members = list(zip(self.items, self.truth.groups.tolist(), strict=True))
        origins = {group: f"from {PATIENT_SOURCES[item.patient_source]}" for item, group in members}
        paths = {item.part.record()["mask"] for item in self.items}
        masks = {path: bytes.fromhex(checksum(path)) for path in paths if path}
        facts = [
            (
                item.digest,
                item.region,
                masks.get(item.part.record()["mask"]),
                item.label,
                group,
                item.columns.get("split", ""),
            )
            + (item.segment,) * bool(item.segment)
            for item, group in members
        ]
        return Summary(
            images=len(members),
            lesions=self.collections[0].recipe.lesions,
            regions=sum(item.part.drawn for item in self.items),
            labels=dict(zip(self.truth.names, self.truth.sizes.tolist(), strict=True)),
            groups=self.truth.group_count,
            group_origins=dict(Counter(origins.values())),
            fingerprint=hashlib.sha256(repr(facts).encode()).hexdigest()[:16],
        )


def gather(
    source: Any, recipes: Sequence[Recipe], options: Mapping[str, Any], notes: Notes, hold_out: bool = False
) -> Labelled:
    """The labelled items that every recipe can describe. `hold_out` leaves out those whose split is test."""
    table = options.get("labels") is not None
    if is_path(source) and (parsed := table_for([source], options)):
        if not any(row.annotation.label for row in parsed.listed):  # known before anything is decoded
            raise _no_labels(source, parsed.columns)
        options = {**options, "labels": parsed}
    found = collect(source, recipes, options, notes, thumbnails=True, keypoints=not hold_out)
    loaded = [list(each.items) for each in found]
    items = {item.id: item for some in sorted(loaded, key=len, reverse=True) for item in some}
    if not table and not any(item.label for item in items.values()):
        items = {item.id: item for item in by_folders(list(items.values()), found[0].sources, notes)}
    if not any(item.label for item in items.values()):
        headers = list(next(iter(items.values())).columns) if items else []
        raise _no_labels(source, headers if table else None)
    if unlabelled := [str(item) for item in items.values() if not item.label]:
        notes.add(f"Left out: {count(len(unlabelled), 'image')} with no label.", unlabelled)
    wanted = spelled_alike([item for item in items.values() if item.label])
    places = [{item.id: row for row, item in enumerate(some)} for some in loaded]
    fullest, rows = max(zip(found, places, strict=True), key=lambda pair: len(pair[1]))
    compared = _only(fullest, rows, [item for item in wanted if item.id in rows])
    copies, near = copies_in(compared, source, Run.of(options), notes, hold_out)
    if hold_out:  # a test row names its patient, even if it keeps its label back
        blind = [item for item in items.values() if not item.label and is_test(item)]
        wanted = without_test_rows(wanted + blind, copies, notes)
    not_run = _too_demanding(found, places, wanted, notes)
    run = [pair for pair in zip(found, places, strict=True) if pair[0].recipe.descriptor not in not_run]
    kept = [item for item in wanted if all(item.id in rows for _, rows in run)]
    if problems := {skip.path: skip.reason for each, _ in run for skip in too_small(each, found)}:
        notes.add(
            f"Left out of every figure: {count(len(problems), 'image')} with too few pixels for some "
            "descriptor.",
            [f"{path}: {reason}" for path, reason in problems.items()],
        )
    truth = GroundTruth.from_items(kept, [copies[item.id] for item in kept])
    check_labels(truth.names)
    aligned = [replace(_only(each, rows, kept), thumbnails=None) for each, rows in run]
    return Labelled(aligned, kept, truth, not_run, sum(item.id in near for item in kept))


def _only(collection: Collection, rows: Mapping[int, int], items: list[Item]) -> Collection:
    """These items with their vectors. `rows` gives the row of each id."""
    return replace(collection.take([rows[item.id] for item in items]), items=items)


def spelled_alike(items: Sequence[Item]) -> list[Item]:
    """The items with one spelling for each label, which folders or an older index may not have."""
    usual = one_spelling(item.label for item in items if item.label)
    return [
        replace(item, label=usual[item.label]) if item.label and usual[item.label] != item.label else item
        for item in items
    ]


def _no_labels(source: object, headers: Sequence[str] | None) -> LmepError:
    """`headers` are the other columns of the table, if there is one."""
    remedy = "give `labels`, or a subfolder for each class"
    if headers is not None:
        remedy = 'check the table\'s paths, and name its labels with `columns={"label": "HEADER"}`'
        remedy += f", from {', '.join(headers)}" * bool(headers)
    return LmepError(f"found no labelled image{f' in {source}' if is_path(source) else ''}: {remedy}")


def check_labels(names: list[str]) -> None:
    if len(names) < 2:
        raise LmepError(
            f"every image has the label {listed(names)}: give a collection with two labels or more"
        )
    if len(names) > MOST_LABELS:
        raise LmepError(
            f"there are {len(names):,} labels, and at most {MOST_LABELS:,} are taken: check the label column"
        )


def _too_demanding(
    found: list[Collection], places: list[dict[int, int]], items: list[Item], notes: Notes
) -> dict[str, str]:
    """The descriptors for which many of the images are too small, and why."""
    sizes, reasons = [sum(item.id in rows for item in items) for rows in places], {}
    for each, size in zip(found, sizes, strict=True):
        if size < (1 - _MOST_LOST) * max(sizes):
            first = too_small(each, found)[0]
            reasons[spec := each.recipe.descriptor] = reason = (
                f"{len(items) - size:,} of {count(len(items), 'image')} are too small for it. "
                f"In the first, {first.reason}"
            )
            notes.add(
                f"{spec} was not run: {reason}."
                + " Evaluate it alone to measure it on the rest." * bool(size)
            )
    return reasons
