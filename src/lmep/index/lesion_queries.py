"""Read what a user searches an index of lesions by."""

import os
from typing import Any

from lmep.index.annotations import absolute_mask
from lmep.index.snapshot import Snapshot
from lmep.items import Item
from lmep.reading import Lesion, Part, View, is_path, resolve_lesion


def read_lesion(snapshot: Snapshot, part: Part) -> tuple[Lesion, View]:
    """The lesion, and its largest slice. An image of the index needs no `mask`, if it had only one."""
    plane, image = snapshot.recipe.plane, part.image
    if isinstance(image, Item):
        mask = image.mask if part.mask is None and part.region is None else part.mask
        part = part._replace(image=image.read(plane), frame=None, mask=mask)
    elif is_path(image) and part.mask is None and part.region is None:
        part = part._replace(mask=_indexed_mask(snapshot, image))
    lesion = resolve_lesion(part, plane)
    notes = [f"{part.mask}: {note}." for note in sorted(lesion.notes)] + list(lesion.warnings)
    if part.frame is None and part.mask is None and not lesion.solid and lesion.scan.depth > 1:
        notes.append(f"The box is taken to lie on the middle frame, {lesion.largest}; `frame` picks another.")
    return lesion, lesion.view()._replace(note=" ".join(notes))


def _indexed_mask(snapshot: Snapshot, image: Any) -> str | None:
    path = snapshot.roots.spell(snapshot.sql, image)
    found = snapshot.sql.execute(
        "SELECT DISTINCT mask FROM items WHERE file = ? AND mask NOT NULL",
        (snapshot.roots.file(snapshot.sql, path),),
    ).fetchall()
    return absolute_mask(os.fsdecode(found[0][0]), path) if len(found) == 1 else None
