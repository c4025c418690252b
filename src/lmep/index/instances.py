"""One DICOM instance under several paths gives one hit, and stays while any copy does."""

import os
import sqlite3
from itertools import groupby

from lmep.index.roots import Roots

_NOTE = """WHEN {0}.instance IS NOT NULL
BEGIN INSERT OR IGNORE INTO seen VALUES ({0}.instance, {0}.frame, {0}.digest); END"""
WATCH = f"""
CREATE TEMP TABLE seen (instance, frame, digest, PRIMARY KEY (instance, frame, digest));
CREATE TEMP TABLE leaving (file INTEGER PRIMARY KEY);
CREATE TEMP TRIGGER copy_added AFTER INSERT ON items {_NOTE.format("new")};
CREATE TEMP TRIGGER copy_deleted AFTER DELETE ON items {_NOTE.format("old")};
CREATE TEMP TRIGGER copy_labelled AFTER UPDATE OF tags ON items {_NOTE.format("new")};
"""


def elect(sql: sqlite3.Connection, roots: Roots) -> None:
    """Hide all but one copy of each frame that has changed: a labelled one that exists, the first by path."""
    found = sql.execute(
        """SELECT items.instance, items.frame, items.digest, coalesce(region, ''), coalesce(mask, x''),
               coalesce(segment, ''), items.id, hidden, annotations IS NULL,
               source, CAST(folder || name AS BLOB)
        FROM seen CROSS JOIN items USING (instance, frame, digest) CROSS JOIN files ON files.id = file
        ORDER BY 1, 2, 3, 4, 5, 6"""
    ).fetchall()
    for _, alike in groupby(found, key=lambda row: row[:6]):
        copies = [
            (unlabelled, roots.path(source, inside), id, hidden)
            for *_, id, hidden, unlabelled, source, inside in alike
        ]
        if len(copies) > 1:
            copies.sort(key=lambda copy: (not os.path.exists(copy[1]), copy))
        for rank, (_, _, id, hidden) in enumerate(copies):
            if hidden != (rank > 0):
                sql.execute("UPDATE items SET hidden = ? WHERE id = ?", (rank > 0, id))
    sql.execute("DELETE FROM seen")


def leave(sql: sqlite3.Connection, file: int) -> None:
    """A file that this run will drop is no copy of any other."""
    sql.execute("INSERT OR IGNORE INTO leaving VALUES (?)", (file,))


def others(sql: sqlite3.Connection, instance: str, frame: int, digest: bytes) -> tuple[bool, bool]:
    """Whether the index has this frame of this instance with the same pixels, and with other pixels."""
    has = """EXISTS (SELECT 1 FROM items
        WHERE instance = ?1 AND frame = ?2 AND digest {} ?3 AND file NOT IN leaving)"""
    same, other = sql.execute(
        f"SELECT {has.format('=')}, {has.format('<')} OR {has.format('>')}", (instance, frame, digest)
    ).fetchone()
    return bool(same), bool(other)
