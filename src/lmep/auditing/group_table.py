"""An audited collection as a label table, whose groups join the copies."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from lmep.batch.duplicates import is_tile
from lmep.batch.task import tags_of
from lmep.reading import Annotation, is_url
from lmep.reading.labels.rows import caseless
from lmep.reading.locations import lies_in, relative

if TYPE_CHECKING:
    from lmep.auditing.outcome import Audit

Row = dict[str, Any]


def label_table(audit: "Audit", folder: str) -> tuple[list[Row], list[str]]:
    """The rows and the columns of a table in `folder`. Arrays have a row each, and no path."""

    def near(path: str | None) -> str | None:
        return relative(path, folder) if path and not is_url(path) and lies_in(path, folder) else path

    items, root = audit.collection.items, audit.root
    sets = {audit.copy_groups[found.rows[0]]: number for number, found in enumerate(audit.copies, 1)}
    scans = {
        item.series: number
        for number, found in enumerate(audit.copies, 1)
        if found.slices > 1
        for item in found.items
    }
    cut = {item.path for item in items if is_tile(item) or (audit.collection.recipe.tile and item.region)}
    audited = [
        {
            **item.columns,
            **item.part.record(),
            "label": item.label,
            "group": items[first].patient.removeprefix(root),  # a file may stand in for its patient
            "copy_set": sets.get(copy_group) or scans.get(item.series),
        }
        for item, copy_group, first in zip(items, audit.copy_groups, audit.groups.tolist(), strict=True)
    ]
    by_file: dict[str | int, list[Row]] = defaultdict(list)
    for item, row in zip(items, audited, strict=True):
        by_file[item.path or item.id].append(row)
    joined = {
        caseless(group): row["group"]
        for item, row in zip(items, audited, strict=True)
        if (group := item.columns.get("group") or item.identity.group)
    }
    rows = [
        row
        for file, own in by_file.items()
        if file not in audit.given.files
        for row in _fewest(own, file in cut)
    ]
    for path, listed in audit.given.files.items():
        rows += (_as_given(path, each, by_file.get(path, []), joined) for each in listed)
    if any(row["path"] for row in rows):
        rows.sort(key=lambda row: row["path"])
    else:
        for number, each in sorted(audit.given.arrays.items()):
            rows.insert(number, _as_given("", each, [], joined))
    rows = [row | {"path": near(row["path"]), "mask": near(row["mask"])} for row in rows]
    filled = (name for row in rows for name, cell in row.items() if cell is not None)
    columns = list(dict.fromkeys(["path", "label", "group", "copy_set", *filled]))
    return rows, columns if any(row["path"] for row in rows) else columns[1:]


def _as_given(path: str, given: Annotation, of_file: list[Row], joined: dict[str, str]) -> Row:
    """A row of the input, with what the audit found of its images. `joined` renames the groups."""
    own = [row for row in of_file if given.frame in (None, row["frame"])]
    group = joined.get(caseless(given.group), given.group) or next((r["group"] for r in own or of_file), None)
    found = {"group": group, "copy_set": next((row["copy_set"] for row in own if row["copy_set"]), None)}
    return {**given.columns, **tags_of(given), **given.part.record(), "path": path, **found}


def _fewest(rows: list[Row], tiles: bool) -> list[Row]:
    """One row for a file, unless its frames, tiles or parts differ in what is said of them."""
    whole = {"frame": None, "copy_set": None} | ({"region": None} if tiles else {})
    if any(row | whole != rows[0] | whole for row in rows) or (len(rows) == 1 and rows[0]["frame"]):
        return [row | {"mask": None, "segment": None} if row["region"] else row for row in rows]
    return [rows[0] | whole | {"copy_set": next((row["copy_set"] for row in rows if row["copy_set"]), None)}]
