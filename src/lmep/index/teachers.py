"""What a table said of the items that it taught with, kept so that the table may go."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from lmep.index.annotations import absolute_mask, relative_mask
from lmep.index.snapshot import Snapshot
from lmep.items import Item
from lmep.reading import Annotation, Box, Part


class _Teacher(NamedTuple):
    id: int
    path: str
    digest: str
    frame: int
    part: list[Any]  #: its region, its mask from its folder, and its segment
    label: str | None
    group: str
    mask_digest: str


def record(items: Sequence[Item], newest: int) -> dict[str, Any]:
    """As JSON can hold it. `newest` is the last id of the index."""
    return {"newest": newest, "rows": list(map(_teacher, items))}


def _teacher(item: Item) -> _Teacher:
    group = item.patient if item.patient_source == "group" else ""
    digest, mask_digest = item.digest.hex(), item.mask_digest.hex()
    return _Teacher(item.id, item.path, digest, item.frame, _part(item), item.label, group, mask_digest)


def remaining(snapshot: Snapshot, recorded: dict[str, Any], outlines: bool) -> Iterator[Item]:
    """The recorded items that the index still has, also if their files were moved or read again."""
    teachers = list(map(_Teacher._make, recorded["rows"]))
    alive = {item.id: item for item in snapshot.items([teacher.id for teacher in teachers])}
    later = _Later(snapshot, recorded["newest"], outlines)
    for teacher in teachers:
        found = [alive[teacher.id]] if teacher.id in alive else later.like(teacher)
        for item in [each for each in found if outlines or _is_same_part(each, teacher)][:1]:
            group: Any = {"patient": teacher.group, "patient_source": "group"} if teacher.group else {}
            part = _outline(item, teacher) if outlines else item.part
            yield replace(item, part=part, label=teacher.label, **group)


class _Later:
    """The items that have come since the id `newest`. Any item of its frame will do for `outlines`."""

    def __init__(self, snapshot: Snapshot, newest: int, outlines: bool) -> None:
        self._snapshot, self._newest, self._outlines = snapshot, newest, outlines
        self._where = cache(self._by_place)

    def like(self, teacher: _Teacher) -> list[Item]:
        """Those in its place, with its path or its pixels."""
        snapshot, box = self._snapshot, teacher.part[0]
        place = teacher.frame, json.dumps(box) if box and not self._outlines else None
        file, digest = snapshot.roots.file(snapshot.sql, teacher.path), bytes.fromhex(teacher.digest)
        ids = self._where("file", file)[place] + self._where("digest", digest)[place]
        return snapshot.items(ids[:1] if self._outlines else sorted(set(ids)))

    def _by_place(self, column: str, value: object) -> dict[tuple[int, str | None], list[int]]:
        found = defaultdict(list)
        query = f"SELECT frame, region, id FROM items WHERE {column} = ? AND +id > ?"
        for frame, region, id in self._snapshot.sql.execute(query, (value, self._newest)):
            found[frame, None if self._outlines else region].append(id)
        return found


def _is_same_part(item: Item, teacher: _Teacher) -> bool:
    """Its mask may have moved."""
    own, same_mask = _part(item), bool(item.mask_digest) and item.mask_digest.hex() == teacher.mask_digest
    return own == teacher.part or (same_mask and own[::2] == teacher.part[::2])


def _outline(item: Item, teacher: _Teacher) -> Part:
    """Its mask has moved along with the image, or stayed."""
    region, mask, segment = teacher.part
    if mask:
        along = absolute_mask(mask, item.path)
        mask = along if os.path.exists(along) else absolute_mask(mask, teacher.path)
    return item.part._replace(region=region and Box(*region), mask=mask, segment=segment)


def _part(item: Item) -> list[Any]:
    mask = relative_mask(Annotation(part=item.part), item.path)
    return [item.region and list(item.region), mask, item.segment]
