"""Enter described files, new labels and ready-made vectors into the catalogue."""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.batch import Described, Task
from lmep.batch.lesion_selection import ScanTask
from lmep.batch.task import by_frame, tags_of
from lmep.errors import BadOption
from lmep.index import annotations, identities, labelling, lesion_rows, seek_rows, slide_rows
from lmep.index.writer import Writer
from lmep.items import Skipped
from lmep.reading import Annotation, Box
from lmep.reading.identity import Identity
from lmep.reading.labels import one_spelling
from lmep.regions.storage import NO_CODES

ROWS_AT_ONCE = 2000

HEADER = ("modality", "body_part", "series_description", "study", "study_date", "spacing")
_FILE = "size, modified, inode, choice, described, skips, annotations, settled, resume"
_PUT_FILE = f"""INSERT INTO files (source, folder, name, {_FILE}) VALUES ({", ".join("?" * 12)})
ON CONFLICT DO UPDATE SET ({_FILE}) = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12) RETURNING id"""


def put_file(
    writer: Writer, task: Task, described: list[Described], skipped: list[Skipped], choice: str | None
) -> None:
    """Replace all that the index knows of a file. It keeps its id, which may stand for its series.

    A later piece of a slide adds to the earlier ones.
    """
    skips = json.dumps([astuple(skip)[1 : 4 + skip.temporary] for skip in skipped]) if skipped else None
    later, resume = bool(task.piece and task.piece.start), slide_rows.progress(task.piece)
    if task.piece and task.piece.inner:
        file = writer.roots.file(writer.sql, task.path)
        assert file is not None
        writer.sql.execute("UPDATE files SET (skips, resume) = (?, ?) WHERE id = ?", (skips, resume, file))
    else:
        (file,) = writer.sql.execute(
            _PUT_FILE,
            (
                *writer.roots.place(task.path),
                *(task.size, task.modified, task.inode, choice, bool(task.piece or described), skips),
                annotations.encode(task.annotations, task.path),
                choice is None and annotations.are_plain(task.annotations),
                resume,
            ),
        ).fetchone()
    if task.keep:
        masks = {(_part(p.annotation, task.path)[1], p.mask_digest) for p in described if p.mask_digest}
        labelling.follow_masks(writer.sql, file, masks)
    if not later:
        writer.sql.execute("DELETE FROM items WHERE file = ?", (file,))
    if table := next((part.seek_table for part in described if part.seek_table), None):
        seek_rows.put(writer.sql, file, table)
    if described:
        ids = [_insert(writer, file, task, part) for part in described]
        vectors = np.array([part.vectors[0] for part in described])
        writer.append(np.array(ids), vectors, [part.codes for part in described])


def relabel(writer: Writer, file: int, task: Task) -> None:
    """Give a file's items the labels of `task`, which asks for the same pixels as before."""
    writer.sql.execute(
        "UPDATE files SET annotations = ?, settled = ? AND choice IS NULL WHERE id = ?",
        (annotations.encode(task.annotations, task.path), annotations.are_plain(task.annotations), file),
    )
    found = writer.sql.execute(
        """SELECT items.id, series, text FROM items LEFT JOIN identities ON identities.id = identity
        WHERE file = ?""",
        (file,),
    )
    stored = {id: (series, identities.parse(text)) for id, series, text in found}
    for id, row in (lesion_rows.rows_of if isinstance(task, ScanTask) else _rows_of)(writer.sql, file, task):
        series, identity = stored[id]
        own_series = identity.series if series > 0 else task.path if task.shared else ""
        told = _told(writer, row, identity._replace(group=row.group, series=own_series), series)
        writer.sql.execute("UPDATE items SET (identity, patient, tags) = (?, ?, ?) WHERE id = ?", (*told, id))


def _rows_of(sql: sqlite3.Connection, file: int, task: Task) -> Iterator[tuple[int, Annotation]]:
    """The id of each item of a file, with the row of `task` that labels it."""
    items = sql.execute("SELECT frame, region, mask, segment, id FROM items WHERE file = ?", (file,))
    annotations_of = by_frame(task.annotations)

    @lru_cache(4)
    def rows(frame: int) -> dict[tuple[Any, ...], Annotation]:
        return {_part(row, task.path): row for row in annotations_of(frame)}

    for frame, *part, id in items.fetchall():
        if not (row := rows(frame).get(tuple(part))) and part[0]:  # a tile
            alike = [row for key, row in rows(frame).items() if list(key[1:]) == part[1:]]
            row = slide_rows.row_around(Box(*json.loads(part[0])), alike)
        if row:
            yield id, row


def put_vectors(
    writer: Writer,
    names: Sequence[str],
    vectors: NDArray[Any],
    series: Sequence[str] | None,
    patients: Sequence[str] | None,
    labels: Sequence[str] | None,
) -> None:
    """Add a file with one item for each name, in place of an earlier one of that name."""
    sql = writer.sql

    def numbers(table: str, texts: Sequence[str] | None, encode: Any, defaults: list[int]) -> list[int]:
        known = {text: writer.number(table, encode(text)) for text in dict.fromkeys(texts or ()) if text}
        return list(map(known.get, texts, defaults)) if texts else defaults

    (before,) = sql.execute("SELECT coalesce(max(id), 0) FROM files").fetchone()
    encoded = [name.encode(errors="surrogateescape") for name in names]
    files: Sequence[int] = range(before + 1, before + 1 + len(names))
    new_files = "INSERT OR IGNORE INTO files (source, folder, name) SELECT 0, x'', column1"
    if _insert_columns(sql, new_files, encoded) < len(names):
        find = "SELECT id FROM files WHERE (source, folder, name) = (0, x'', ?)"
        files = [sql.execute(find, (name,)).fetchone()[0] for name in encoded]
        if len(set(files)) < len(files):
            raise BadOption("a name is given twice: give each vector its own")
        sql.executemany("DELETE FROM items WHERE file = ?", zip(files))
    spelled = one_spelling(dict.fromkeys(patients or ()).keys())
    own = numbers("names", series, os.fsencode, [-file for file in files])
    header = writer.number("header", "{}")
    _insert_columns(
        sql,
        f"INSERT INTO items (header, file, series, patient, tags) SELECT {header}, *",
        files,
        own,
        numbers("names", patients, lambda name: os.fsencode(spelled[name]), own),
        numbers(
            "tags",
            labels,
            lambda label: json.dumps({"label": label}),
            [writer.number("tags", "{}")] * len(names),
        ),
    )
    (last,) = sql.execute("SELECT max(id) FROM items").fetchone()
    writer.append(np.arange(last + 1 - len(names), last + 1), vectors, [NO_CODES] * len(names))


def _insert_columns(sql: sqlite3.Connection, insert: str, *columns: Sequence[object]) -> int:
    """Run `insert` on the rows of `columns` and count them. Many rows a statement is three times as fast."""
    row, inserted = f"({', '.join('?' * len(columns))})", 0
    for start in range(0, len(columns[0]), ROWS_AT_ONCE):
        rows = list(zip(*(column[start : start + ROWS_AT_ONCE] for column in columns), strict=True))
        statement = f"{insert} FROM (VALUES {', '.join([row] * len(rows))})"
        inserted += sql.execute(statement, list(chain.from_iterable(rows))).rowcount
    return inserted


def _insert(writer: Writer, file: int, task: Task, part: Described) -> int | None:
    info, path, tile = part.info, task.path, part.annotation.part.tile
    series = -file if info.series == info.path else writer.number("names", os.fsencode(info.series))
    header = _header(attrgetter(*HEADER)(info), part.eight_bit, tile and tile[1:])
    return writer.sql.execute(
        """INSERT INTO items (file, frame, region, mask, segment, series, identity, patient, tags, header,
            position, height, width, instance, digest, mask_digest, lesion)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            *(file, info.frame, *_part(part.annotation, path)),
            *(series, *_told(writer, part.annotation, task.identity(info, part.annotation), series)),
            *(writer.number("header", header), info.position, *info.shape),
            *(info.instance or None, part.digest, part.mask_digest or None, lesion_rows.encode(part, path)),
        ),
    ).lastrowid


@lru_cache(64)
def _header(values: tuple[object, ...], eight_bit: bool, tile: object) -> str:
    return json.dumps(
        {key: value for key, value in zip((*HEADER, "tile"), (*values, tile), strict=True) if value}
        | {"eight_bit": eight_bit}
    )


def _part(annotation: Annotation, path: str) -> tuple[str | None, bytes | None, str | None]:
    mask = annotations.relative_mask(annotation, path)
    region = json.dumps(annotation.region) if annotation.region else None
    return region, os.fsencode(mask) if mask else None, annotation.segment


def _told(
    writer: Writer, annotation: Annotation, identity: Identity, series: int
) -> tuple[int | None, int, int]:
    """The identity, the patient and the tags, which a label table may change."""
    number, patient = writer.identify(identity)
    tags = tags_of(annotation)
    text = json.dumps(tags, sort_keys=True) if tags else "{}"
    return number, patient or series, writer.number("tags", text)
