"""What a table said of the items that it taught with, kept so that the table may go."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lmep.index.annotations import absolute_mask, relative_mask
from lmep.index.snapshot import Snapshot
from lmep.items import Item
from lmep.reading import Annotation, Box


class _Teacher(NamedTuple):
    id: int
    path: str
    digest: str
    frame: int
    part: list[Any]  #: its region, its mask from its folder, and its segment
    label: str | None
    group: str


def record(items: Sequence[Item], newest: int) -> dict[str, Any]:
    """As JSON can hold it. `newest` is the last id of the index."""
    rows = [
        _Teacher(item.id, item.path, item.digest.hex(), item.frame, _part(item), item.label, group)
        for item in items
        for group in [item.patient if item.patient_source == "group" else ""]
    ]
    return {"newest": newest, "rows": rows}


def remaining(snapshot: Snapshot, recorded: dict[str, Any], outlines: bool) -> Iterator[Item]:
    """The recorded items that the index still has, also if their files were moved or read again."""
    teachers = list(map(_Teacher._make, recorded["rows"]))
    alive = {item.id: item for item in snapshot.items([teacher.id for teacher in teachers])}
    for teacher in teachers:
        found = [alive[teacher.id]] if teacher.id in alive else _later(snapshot, teacher, recorded["newest"])
        for item in [each for each in found if outlines or _part(each) == teacher.part][:1]:
            region, mask, segment = teacher.part
            part = item.part._replace(
                region=region and Box(*region), mask=mask and absolute_mask(mask, item.path), segment=segment
            )
            group: Any = {"patient": teacher.group, "patient_source": "group"} if teacher.group else {}
            yield replace(item, part=part, label=teacher.label, **group)


def _later(snapshot: Snapshot, teacher: _Teacher, newest: int) -> list[Item]:
    """The items that have come since with its path or its pixels."""
    file, digest = snapshot.roots.file(snapshot.sql, teacher.path), bytes.fromhex(teacher.digest)
    found = snapshot.sql.execute(
        "SELECT id FROM items WHERE (file = ? OR digest = ?) AND +id > ? AND frame = ?",
        (file, digest, newest, teacher.frame),
    )
    return snapshot.items([id for (id,) in found])


def _part(item: Item) -> list[Any]:
    mask = relative_mask(Annotation(part=item.part), item.path)
    return [item.region and list(item.region), mask, item.segment]
