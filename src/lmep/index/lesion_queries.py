"""Read what a user searches an index of lesions by."""

import os
from typing import Any

from lmep.index.annotations import absolute_mask
from lmep.index.snapshot import Snapshot
from lmep.items import Item
from lmep.reading import Lesion, Part, View, is_path, resolve_lesion


def read_lesion(snapshot: Snapshot, part: Part) -> tuple[Lesion, View, Part]:
    """The lesion, its largest slice, and what names it. An indexed image of one mask needs no `mask`."""
    plane, image = snapshot.recipe.plane, part.image
    if isinstance(image, Item):
        mask = image.mask if part.mask is None and part.region is None else part.mask
        part = part._replace(image=image.read(plane), frame=None, mask=mask)
        if image.part.vicinity and is_path(mask):  # a file lies over the whole slide
            part = part._replace(image=image.path, frame=image.frame)
    elif is_path(image) and part.mask is None and part.region is None:
        part = part._replace(mask=_indexed_mask(snapshot, image))
    lesion = resolve_lesion(part, plane, spacing=snapshot.recipe.spacing)
    notes = [f"{part.mask}: {note}." for note in sorted(lesion.notes)] + list(lesion.warnings)
    if part.frame is None and part.mask is None and not lesion.solid and lesion.scan.depth > 1:
        notes.append(f"The box is taken to lie on the middle frame, {lesion.largest}; `frame` picks another.")
    return lesion, lesion.view()._replace(note=" ".join(notes)), part


def _indexed_mask(snapshot: Snapshot, image: Any) -> str | None:
    path = snapshot.roots.spell(snapshot.sql, image)
    found = snapshot.sql.execute(
        "SELECT DISTINCT mask FROM items WHERE file = ? AND mask NOT NULL",
        (snapshot.roots.file(snapshot.sql, path),),
    ).fetchall()
    return absolute_mask(os.fsdecode(found[0][0]), path) if len(found) == 1 else None
