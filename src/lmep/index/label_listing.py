"""Read the labels of an index: its boxes, its disagreements with tables, and all of them as a label table."""

import io
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from lmep.index import conditions
from lmep.index.labelling import IN_FRAME, OF_ITEM
from lmep.index.roots import Roots
from lmep.index.snapshot import Snapshot
from lmep.items import Item
from lmep.reading import Box, Part
from lmep.reading.locations import lies_in
from lmep.records import write_csv

COLUMNS = ("path", "label", "labelled_in", "frame")  # the third tells this table from a user's own
AT_ONCE = 5000


def boxes(snapshot: Snapshot, item: Item | None = None) -> list[Item]:
    """The labelled boxes of an item's frame, or all: each as its frame's item, with that region and label."""
    of_frame = "(labels.file, labels.frame) = (SELECT file, frame FROM items WHERE id = ?1)" if item else "1"
    if item and item.part.tile:  # the labelled tiles are its slide's boxes
        query = f"SELECT ?1, region, label FROM labels WHERE {of_frame} AND label != ''"
    else:
        query = f"""SELECT (SELECT min(id) FROM items WHERE {IN_FRAME} AND NOT hidden) AS item, region, label
        FROM labels WHERE box AND {of_frame} AND item NOT NULL AND label != ''
            AND NOT EXISTS (SELECT 1 FROM items WHERE {OF_ITEM})
        ORDER BY item, region"""
    found = snapshot.sql.execute(query, [item.id] if item else []).fetchall()
    return [
        replace(frame, part=Part(frame.path, frame.frame, Box(*json.loads(region))), label=label)
        for frame, (_, region, label) in zip(snapshot.items([id for id, *_ in found]), found, strict=True)
    ]


def names(snapshot: Snapshot) -> list[str]:
    """Every label in use, on items or on boxes."""

    def compute() -> list[str]:
        texts, which = conditions.values(snapshot, "label")
        used = {texts[number] for number in np.flatnonzero(np.bincount(which)).tolist()}
        found = snapshot.sql.execute("SELECT DISTINCT label FROM labels WHERE box")
        return sorted(used.union(label for (label,) in found) - {""}, key=str.casefold)

    return snapshot.remember("labels", compute)


def fingerprints(snapshot: Snapshot) -> dict[str, str]:
    """Of the labelled items and of the labelled boxes, to tell whether either has changed.

    They go by pixels, so neither a move nor a second reading changes them.
    """

    def compute() -> dict[str, str]:
        items = snapshot.sql.execute(
            """SELECT coalesce(digest, file), frame, region, mask_digest, segment, label FROM items
            JOIN (SELECT id AS tags, json_extract(text, '$.label') AS label FROM tags) USING (tags)
            WHERE label NOT NULL AND NOT hidden"""
        )
        drawn = ((box.digest, box.frame, box.region, box.label) for box in boxes(snapshot))
        return {"items": _in_any_order(items), "regions": _in_any_order(drawn)}

    return snapshot.remember("fingerprints", compute)


def _in_any_order(rows: Iterable[object]) -> str:
    return f"{sum(xxh3_64_intdigest(ascii(row).encode()) for row in rows):x}"


def disagreements(sql: sqlite3.Connection, roots: Roots, sources: Sequence[str]) -> list[str]:
    """In words, each image under `sources` to which a table gives another label than the one that is kept."""
    found = sql.execute(
        f"""SELECT source, CAST(folder || name AS BLOB), labels.frame, listed, label
        FROM items CROSS JOIN labels ON {OF_ITEM} CROSS JOIN files ON files.id = items.file
        WHERE items.file IN (SELECT file FROM labels WHERE listed NOT IN ('', label))
            AND listed NOT IN ('', label)
        ORDER BY 2, 3"""
    )
    return [
        f"{path}{f' frame {frame}' if frame else ''} ('{listed}' in the table, '{label}' here)"
        for source, inside, frame, listed, label in found
        if any(lies_in(path := roots.path(source, inside), folder) for folder in sources)
    ]


def table(snapshot: Snapshot) -> str:
    """All labelled items and boxes as CSV that `read_labels` takes. Paths are absolute."""
    given = {id for (id,) in snapshot.sql.execute(f"SELECT id FROM items CROSS JOIN labels ON {OF_ITEM}")}
    rows = [
        *(_row(item, item.id in given) for item in _labelled(snapshot)),
        *(_row(box, True) for box in boxes(snapshot)),
    ]
    rows.sort(key=lambda row: (row["path"], row["frame"] or 0))
    filled = dict.fromkeys(key for row in rows for key, value in row.items() if value)
    write_csv(rows, list(dict.fromkeys([*COLUMNS, *filled])), text := io.StringIO())
    return text.getvalue()


def _labelled(snapshot: Snapshot) -> Iterator[Item]:
    ids = snapshot.ids(np.flatnonzero(conditions.values(snapshot, "label")[1]))
    for start in range(0, len(ids), AT_ONCE):
        yield from snapshot.items(ids[start : start + AT_ONCE])


def _row(item: Item, given: bool) -> dict[str, Any]:
    part = {key: getattr(item, key) for key in ("path", "frame", "region", "mask", "segment")}
    if item.measures and item.measures["volume_mm3"]:  # a lesion spans its slices
        part["frame"] = None
    return part | item.columns | {"label": item.label, "labelled_in": "index" if given else "table"}
