"""What was said of a file that is gone passes to the file that has its pixels now.

That is its rows of label tables, and the labels that were given to it in the index.
"""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from lmep.batch import Task
from lmep.batch.lesion_selection import ScanTask
from lmep.batch.selection import some
from lmep.errors import LmepError
from lmep.index import annotations, entries, labelling
from lmep.index.plan import surely_gone
from lmep.index.writer import REMOVED, Writer
from lmep.reading import Source, is_url
from lmep.reading.locations import relative
from lmep.reading.masks.mask_digest import mask_digest_of
from lmep.text import count

log = logging.getLogger("lmep")

_AMONG = "id IN (SELECT value FROM json_each(?))"

Pixels = frozenset[tuple[int, bytes]]


class _File(NamedTuple):
    id: int
    path: str
    size: int
    modified: int
    annotations: str | None
    first: int  #: its first item
    pixels: Pixels  #: the number and digest of each frame
    middle: tuple[int, bytes]  #: one of those that is unlikely to be blank
    instance: str | None


class Moves:
    def __init__(self, writer: Writer, tabled: bool = False) -> None:
        """`tabled` says that the run has a label table."""
        self._writer, self._sql, self._tabled = writer, writer.sql, tabled
        self._file = cache(self._load)
        self._displaced: list[str] = []  # paths whose earlier file lost its rows to the one there now
        self.unread = False  #: a file has been handed masks or boxes, which are yet to be described

    def settle(self, leaving: Iterable[int]) -> int:
        """Follow these files, and any other that has turned up in this run. Drop these, and count them."""
        leaving = set(leaving)
        told = self.told(leaving.union(self._met_again()))
        gone = [self._file(id) for id, path in told.items() if not is_url(path) and surely_gone(path)]
        kept = {old.id for old, new in self._pairs(gone) if self._hand_over(old, new)}
        lost = [path for id, path in told.items() if id in leaving and id not in kept] + self._displaced
        if lost:
            log.warning(
                "Dropped the labels and groups of %s. If they are elsewhere now, give their new paths in "
                "a label table: %s",
                count(len(lost), "file"),
                some(lost),
            )
        return self._writer.delete_files(_AMONG, (json.dumps(list(leaving)),))

    def told(self, files: Iterable[int]) -> dict[int, str]:
        """The paths of those images of which a table or the viewer has said something."""
        found = self._sql.execute(
            f"""SELECT id, source, CAST(folder || name AS BLOB) FROM files WHERE {_AMONG}
            AND (annotations NOT NULL OR EXISTS (SELECT 1 FROM labels WHERE file = files.id))
            AND EXISTS (SELECT 1 FROM items WHERE file = files.id AND +digest NOT NULL) ORDER BY id""",
            (json.dumps(list(files)),),
        )
        return {id: self._writer.roots.path(source, inside) for id, source, inside in found}

    def _met_again(self) -> list[int]:
        """The earlier files that share pixels with what this run has added."""
        newest, said = self._writer.newest_at_start, "SELECT 1 FROM tags WHERE text != '{}'"
        if not (newest and self._sql.execute(f"{said} UNION ALL SELECT 1 FROM labels").fetchone()):
            return []
        found = self._sql.execute(
            """SELECT DISTINCT +file FROM items
            WHERE +id <= ?1 AND digest IN (SELECT digest FROM items WHERE id > ?1)""",
            (newest,),
        )
        return [file for (file,) in found]

    def _load(self, id: int) -> _File:
        source, inside, size, modified, rows = self._sql.execute(
            """SELECT source, CAST(folder || name AS BLOB), size, modified, annotations
            FROM files WHERE id = ?""",
            (id,),
        ).fetchone()
        query = "SELECT id, frame, digest, instance FROM items WHERE file = ? ORDER BY id"
        ids, frames, digests, instances = zip(*self._sql.execute(query, (id,)), strict=True)
        pixels, path = list(zip(frames, digests, strict=True)), self._writer.roots.path(source, inside)
        middle = pixels[len(pixels) // 2]
        return _File(id, path, size, modified, rows, ids[0], frozenset(pixels), middle, instances[0])

    def _pairs(self, gone: list[_File]) -> Iterator[tuple[_File, _File]]:
        alike: dict[tuple[Pixels, str | None], list[_File]] = defaultdict(list)
        for file in gone:
            alike[file.pixels, file.instance].append(file)
        for olds in alike.values():
            yield from _paired(olds, self._heirs(olds))

    def _heirs(self, olds: list[_File]) -> list[_File]:
        """The files that exist, with the pixels of `olds` and their UID, name or time."""
        one, names = olds[0], {os.path.basename(old.path) for old in olds}
        stamps, oldest = {(old.size, old.modified) for old in olds}, min(old.first for old in olds)
        found = self._sql.execute(
            "SELECT DISTINCT +file FROM items WHERE frame = ? AND digest = ? AND +id > ?",
            (*one.middle, oldest),
        )
        return [
            file
            for file in (self._file(id) for (id,) in found.fetchall())
            # A table may have taken only some of its frames.
            if (one.pixels == file.pixels or (one.size == file.size and one.pixels < file.pixels))
            # Strangers share blank slices, so the pixels alone do not tell.
            and file.instance == one.instance
            and (one.instance or os.path.basename(file.path) in names or (file.size, file.modified) in stamps)
            and os.path.exists(file.path)
        ]

    def _hand_over(self, old: _File, new: _File) -> bool:
        """Whether nothing is lost. What has been said of `new` itself stands."""
        masks = self._masks(old, new)
        named = {_seen_from(old, before): _seen_from(new, now) for before, now in masks.items()}
        whole = labelling.copy(self._sql, old.id, new.id, named)
        # Read again with no table, it has only the rows of whatever lay at its path before.
        inherited = new.first > self._writer.newest_at_start and not self._tabled
        if (new.annotations and not inherited) or not old.annotations:
            return whole
        if new.annotations not in (None, old.annotations):
            self._displaced.append(new.path)
        stored = annotations.decode(old.annotations, old.path)
        rows = tuple(
            replace(row, part=row.part._replace(mask=row.mask and masks[row.mask]))
            for row in stored
            if row.mask is None or row.mask in masks
        )
        kind = ScanTask if self._writer.lesions else Task
        task = kind(new.path, annotations=annotations.merged(rows, None))
        entries.relabel(self._writer, new.id, task)
        if any(row.is_part for row in rows):
            self._sql.execute("UPDATE files SET modified = NULL WHERE id = ?", (new.id,))
            self.unread = True
        return whole and len(rows) == len(stored)

    def _masks(self, old: _File, new: _File) -> dict[str, str]:
        """Where the masks of `old` are now: paired with `new` already, where they were, or moved along."""

        def described(file: _File) -> dict[str, bytes | None]:
            query = "SELECT DISTINCT mask, mask_digest FROM items WHERE file = ? AND mask NOT NULL"
            found = self._sql.execute(query, (file.id,))
            return {annotations.absolute_mask(os.fsdecode(mask), file.path): key for mask, key in found}

        before, paired, now = described(old), described(new), {}
        listed = (row.mask for row in annotations.decode(old.annotations, old.path) if row.mask)
        for mask in {*before, *listed}:
            same = [path for path, digest in paired.items() if digest and digest == before.get(mask)]
            along = annotations.absolute_mask(relative(mask, os.path.dirname(old.path)), new.path)
            if places := list(filter(os.path.exists, [*same * (len(same) == 1), mask, along])):
                now[mask] = next(
                    (each for each in places if mask_digest_of(each) == before.get(mask)), places[0]
                )
        return now


def remove(writer: Writer, paths: Iterable[Source]) -> int:
    """Drop files, or all below folders, and return how many of them were images."""
    sql, roots, files = writer.sql, writer.roots, set()
    for path in paths:
        spelled = roots.spell(sql, path)
        found = {file for name in (spelled, os.fspath(path)) if (file := roots.file(sql, name))}
        for _, *folder in roots.folders(sql, spelled):
            inside = sql.execute("SELECT id FROM files WHERE source = ? AND folder = ?", folder)
            found.update(file for (file,) in inside)
        if not found:
            raise LmepError(
                f"nothing at {path} is in the index, so nothing was removed: lmep info lists its sources"
            )
        files |= found
    if removed := Moves(writer).settle(files):
        writer.mark_untidy(REMOVED)
    return removed


def _seen_from(file: _File, mask: str) -> bytes:
    return os.fsencode(relative(mask, os.path.dirname(file.path)))


def _paired(olds: list[_File], news: list[_File], depth: int = 1) -> Iterator[tuple[_File, _File]]:
    """Among files with the same pixels, the ends of their paths tell which is which."""
    if len(olds) == len(news) == 1:
        yield olds[0], news[0]
    elif olds and news:
        by_name: dict[str, tuple[list[_File], list[_File]]] = defaultdict(lambda: ([], []))
        for side, files in enumerate((olds, news)):
            for file in files:
                if len(parts := file.path.split("/")) >= depth:
                    by_name[parts[-depth]][side].append(file)
        for some_old, some_new in by_name.values():
            yield from _paired(some_old, some_new, depth + 1)
