"""Columns of the catalogue as arrays in the order of the vectors.

They lie in the catalogue itself, in chunks, so that they change in the same transaction as the items.
A row whose item is gone or hidden holds zeros.
"""

import sqlite3
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHUNK = 4096
COLUMNS = {
    "series": "series",
    "patient": "patient",
    "header": "header",
    "tags": "tags",
    # Time points repeat positions, so the frames of a file that is its own series keep their order.
    "order": "CASE WHEN series > 0 THEN CAST(coalesce(position * 1000, frame) AS INTEGER) ELSE frame END",
}


def load(sql: sqlite3.Connection, name: str, rows: int) -> NDArray[np.int32]:
    array = np.empty(rows, np.int32)
    filled = 0
    for (data,) in sql.execute("SELECT data FROM arrays WHERE name = ? ORDER BY chunk", (name,)):
        values = np.frombuffer(data, "<i4")[: rows - filled]
        array[filled : filled + len(values)] = values
        filled += len(values)
    if filled != rows:
        raise sqlite3.DatabaseError(f"it lists {filled} of {rows} rows")
    return array


def refresh(sql: sqlite3.Connection, ids: NDArray[Any], chunks: Iterable[int]) -> None:
    """Make these chunks agree with the items. `ids` gives the item of each row."""
    for chunk in chunks:
        chunk_ids = ids[chunk * CHUNK : (chunk + 1) * CHUNK]
        found = sql.execute(
            f"SELECT id, {', '.join(COLUMNS.values())} FROM items WHERE id BETWEEN ? AND ? AND NOT hidden",
            (int(chunk_ids[0]), int(chunk_ids[-1])),
        )
        items = np.fromiter(chain.from_iterable(found), np.int64).reshape(-1, 1 + len(COLUMNS))
        table = np.zeros((len(COLUMNS), len(chunk_ids)), "<i4")
        table[:, np.searchsorted(chunk_ids, items[:, 0])] = items[:, 1:].T
        sql.executemany(
            "REPLACE INTO arrays VALUES (?, ?, ?)",
            [(name, chunk, values.tobytes()) for name, values in zip(COLUMNS, table, strict=True)],
        )


def chunks_of(first_row: int, rows: int) -> range:
    """The chunks that hold the rows from `first_row` on."""
    return range(first_row // CHUNK, -(-rows // CHUNK)) if first_row < rows else range(0)


def evenly(rows: NDArray[np.intp], most: int) -> NDArray[np.intp]:
    """At most so many of `rows`, at even steps."""
    return rows if len(rows) <= most else rows[np.arange(most) * len(rows) // most]
