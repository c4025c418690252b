"""Read a label table against items that are described already."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lmep.batch.selection import some
from lmep.batch.table_rows import table_for
from lmep.batch.task import tags_of
from lmep.collection import Collection
from lmep.errors import LmepError
from lmep.items import Item
from lmep.reading import MASK, Annotation, LabelTable, pair_masks, walk
from lmep.reading.locations import lies_in
from lmep.reading.masks.pairing import masks_by_image
from lmep.reading.slide_parts import holds_tile
from lmep.text import count


def relabel(collection: Collection, options: Mapping[str, Any]) -> tuple[Collection, list[Item]]:
    """The items that the table in `options` lists, with its labels and groups; and its other boxes and masks.

    Each of those is given as the item of its frame, with the row's part.
    """
    table, rows, items, outlines = table_among(collection, options), [], [], {}
    used: set[int] = set()
    for number, item in enumerate(collection.items):
        listed = [table.listed[number].annotation] if table.key == "order" else table.annotations(item.path)
        used.update(map(id, listed))
        listed = [row for row in listed if row.frame in (None, item.frame)]
        own = [row for row in listed if _names(row, item)]
        if item.part.tile and not any(row.is_part for row in own):
            own += [row for row in listed if row.is_part and holds_tile(row.part, item.part)]
        if own:
            rows.append(number)
            items.append(
                _labelled(item, max(own, key=lambda row: sum(each is not None for each in row.part)))
            )
        for row in listed:
            if row.is_part and item.part.whole:
                part = row.part._replace(image=item.part.image, frame=item.frame)
                outlines[number, id(row)] = replace(_labelled(item, row), part=part)
    if not items and not outlines:
        raise LmepError(f"{table} lists none of the described images: check its paths")
    if unused := [path for path, listed in table.rows.items() if used.isdisjoint(map(id, listed))]:
        logging.getLogger("lmep").warning(
            "The label table lists %s not among the items: %s", count(len(unused), "path"), some(unused)
        )
    return replace(collection.take(rows), items=items), list(outlines.values())


def paired_outlines(listed: Collection) -> list[Item]:
    """The items, each with the masks in their sources that a run on lesions would pair with its file."""
    entries = {
        f"{listing.folder}/{entry.name}": entry
        for source in filter(os.path.isdir, listed.sources)
        for listing in walk(source)
        for entry in listing.entries
    }
    marked = [path for path, entry in entries.items() if entry.aside == MASK]
    masks = masks_by_image(pair_masks(entries, marked))
    return [
        replace(item, part=item.part._replace(mask=mask))
        for item in listed.items
        if item.part.whole
        for mask in masks[item.path]
    ]


def table_among(collection: Collection, options: Mapping[str, Any]) -> LabelTable:
    """The table in `options`, read against the items."""
    in_memory = isinstance(collection.items, list)
    table = table_for(
        [item.part.image for item in collection.items] if in_memory else collection.sources, options
    )
    assert table
    return among_items(table, collection.items, collection.sources)


def among_items(table: LabelTable, items: Sequence[Item], roots: Sequence[str]) -> LabelTable:
    """`table`, with its bare names, IDs and patients found among the files of `items`."""
    if table.key == "order" or not table.needs_files:
        return table
    patients = {item.path: item.known_patient or "" for item in items}
    files = {
        path: next((root for root in roots if lies_in(path, root)), os.path.dirname(path))
        for path in patients
    }
    return table.among(files, {}, bool, patients.__getitem__)


def _names(row: Annotation, item: Item) -> bool:
    return all(
        getattr(row, name) is None or getattr(row, name) == getattr(item, name)
        for name in ("region", "mask", "segment")
    )


def _labelled(item: Item, row: Annotation) -> Item:
    tags = tags_of(row)
    patient: Any = {"patient": row.group, "patient_source": "group"} if row.group else {}
    return replace(item, label=tags.pop("label", None), columns=tags, **patient)
