"""What the catalogue keeps of a slide beyond its items: how its tiles are read, and how far it has got."""

import json
import sqlite3
from collections.abc import Sequence
from typing import Any

from lmep.batch.pieces import Piece, merged
from lmep.index.annotations import absolute_mask
from lmep.items import Skipped
from lmep.reading import Annotation, Box, Part
from lmep.reading.slides.tiles import Tile


def part_of(part: Part, header: dict[str, Any], lesion: dict[str, Any] | None = None) -> Part:
    """A stored part, with its tile if its header says that it is one, or where its `lesion` is shown."""
    if lesion:
        around = lesion.get("vicinity")
        vicinity = Tile(Box(*around[0]), *around[1:]) if around else None
        return part._replace(image=absolute_mask(lesion["slice"], part.path), vicinity=vicinity)
    return part._replace(tile=Tile(part.region, *header["tile"])) if "tile" in header else part


def progress(piece: Piece | None) -> str | None:
    """The column `resume` once a piece is entered; NULL when the slide is whole."""
    return json.dumps([piece.plan, piece.stop]) if piece and piece.stop < piece.total else None


def resume_of(sql: sqlite3.Connection, file: int) -> tuple[str, int] | None:
    (text,) = sql.execute("SELECT resume FROM files WHERE id = ?", (file,)).fetchone()
    return tuple(json.loads(text)) if text else None


def so_far(sql: sqlite3.Connection, file: int | None, path: str, skipped: list[Skipped]) -> list[Skipped]:
    """`skipped`, with what the earlier pieces of the slide skipped."""
    (text,) = sql.execute("SELECT skips FROM files WHERE id = ?", (file,)).fetchone()
    return merged([*(Skipped(path, *skip) for skip in json.loads(text or "[]")), *skipped])


def row_around(region: Box, rows: Sequence[Annotation]) -> Annotation | None:
    """The row that a tile was cut from: the one with the smallest region round it."""

    def holds(box: Box) -> bool:
        inside = (box[n] <= region[n] and region[n] + region[n + 2] <= box[n] + box[n + 2] for n in (0, 1))
        return all(inside) or (region[:2] == box[:2])

    around = [row for row in rows if row.region is None or holds(row.region)]
    return min(around, key=lambda row: row.region[2] * row.region[3] if row.region else 2**62, default=None)
