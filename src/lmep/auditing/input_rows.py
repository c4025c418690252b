"""The rows that an audit was given, also those that gave no image. Its own table must lose none."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lmep.batch import Selection
from lmep.collection import Collection
from lmep.learning.collecting import is_described
from lmep.learning.relabelling import table_among
from lmep.reading import Annotation, LabelTable, Part, locate


@dataclass
class InputRows:
    files: dict[str, tuple[Annotation, ...]] = field(default_factory=dict)  #: by the path that each names
    arrays: dict[int, Annotation] = field(default_factory=dict)  #: of those that were skipped, by position
    missing: list[str] = field(default_factory=list)  #: the paths or patients that have no image


def table_of(source: Any, options: Mapping[str, Any]) -> tuple[LabelTable | None, list[Part]]:
    """The label table as a run on `source` reads it, and the images that its rows follow in order."""
    if options.get("labels") is None:
        return None, []
    if not is_described(source):
        selection = Selection.of(source, options)
        return selection.labels, selection.given
    described = source if isinstance(source, Collection) else source.collection(options.get("where"))
    return table_among(described, options), []


def input_rows(collection: Collection, table: LabelTable | None, given: list[Part]) -> InputRows:
    """A row for a folder or a patient is given for each of its files, since their groups may differ."""
    found, audited = InputRows(), dict.fromkeys(item.path for item in collection.items)
    in_order = table.listed if table and table.key == "order" else []
    for skip in collection.skipped:
        if (number := skip.path.removeprefix("image ")).isdecimal():
            found.arrays[int(number)] = in_order[int(number)].annotation if in_order else Annotation()
    if table is None:
        return found
    for part, row in zip(given, in_order, strict=False):
        if part.path and part.path not in audited and (path := locate(part.path)) not in audited:
            found.files[path] = (*found.files.get(path, ()), row.annotation)
    if in_order:
        return found
    failed = (skip.path for skip in collection.skipped if skip.kind == "failed")
    found.files = {path: rows for path in (*audited, *failed) if (rows := table.annotations(path))}
    met = set(map(table.canonical, found.files))
    used = {id(rows) for rows in found.files.values()}
    for path, rows in table.rows.items():
        if path not in met and (table.key == "group" or id(rows) not in used):
            found.files[path] = rows
    found.missing = [path for path in table.missing if path not in met]
    if table.key == "group":
        by_patient: dict[str, list[Annotation]] = defaultdict(list)
        for row in table.listed:
            by_patient[row.name].append(row.annotation)
        # Their names stand as paths, which find their folders if these turn up.
        found.files |= {name: tuple(dict.fromkeys(by_patient[name])) for name in found.missing}
    return found
