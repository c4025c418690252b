"""What the catalogue keeps of a lesion, beyond what it keeps of any item."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace

from lmep.batch import Described, Task
from lmep.batch.lesion_job import row_for
from lmep.batch.lesion_selection import ScanTask
from lmep.index.annotations import Annotations, absolute_mask
from lmep.index.roots import Roots
from lmep.reading import Annotation, Segment
from lmep.reading.locations import lies_in, relative
from lmep.reading.masks.mask_digest import mask_digest_of


def encode(described: Described, file: str) -> str | None:
    """As JSON. A series is entered under its first file, so its largest slice is named from there."""
    if described.measures is None:
        return None
    shown = relative(described.info.path, os.path.dirname(file))
    stored = {"slice": shown, "segment": described.segment, "measures": described.measures}
    vicinity = described.annotation.part.vicinity
    return json.dumps(stored | ({"vicinity": vicinity} if vicinity else {}))


def rows_of(sql: sqlite3.Connection, file: int, task: Task) -> Iterator[tuple[int, Annotation]]:
    """The id of each lesion of a file, with the row of `task` that labels it."""
    found = sql.execute("SELECT id, frame, region, mask, lesion FROM items WHERE file = ?", (file,))
    for id, frame, region, mask, text in found.fetchall():
        segment = json.loads(text)["segment"]
        rows = [row for row in task.annotations if (row.region and json.dumps(row.region)) == region]
        here = [row for row in rows if row.frame in (None, frame)] or rows
        path = mask and absolute_mask(os.fsdecode(mask), task.path)
        if row := row_for(here, path, segment and Segment(*segment)):
            yield id, row


def with_moved_masks(sql: sqlite3.Connection, file: int, task: ScanTask, rows: Annotations) -> Annotations:
    """`rows`, where each mask that is gone gives way to the one paired mask with its content."""
    paired, moved = {pair.mask for pair in task.pairs}, {}
    for mask in {row.mask for row in rows if row.mask} - paired:
        if paired and not os.path.exists(mask):
            name = os.fsencode(relative(mask, os.path.dirname(task.path)))
            was = sql.execute("SELECT mask_digest FROM items WHERE file = ? AND mask = ?", (file, name))
            digest = was.fetchone()
            if len(same := [other for other in paired if (mask_digest_of(other),) == digest]) == 1:
                moved[mask] = same[0]
    return tuple(
        replace(row, part=row.part._replace(mask=moved[row.mask])) if row.mask in moved else row
        for row in rows
    )


def masks_elsewhere(sql: sqlite3.Connection, roots: Roots, sources: Sequence[str]) -> list[str]:
    """The masks that were paired with images in `sources`, but lie outside them.

    A run on a part of a collection would otherwise take them to be gone.
    """
    found = sql.execute(
        """SELECT DISTINCT source, CAST(folder || name AS BLOB), mask
        FROM items JOIN files ON files.id = file WHERE mask NOT NULL"""
    )

    def taken(path: str) -> bool:
        return any(lies_in(path, source) for source in sources)

    pairs = ((roots.path(source, inside), os.fsdecode(mask)) for source, inside, mask in found)
    masks = {absolute_mask(mask, image) for image, mask in pairs if taken(image)}
    return sorted(mask for mask in masks if not taken(mask) and os.path.isfile(mask))
