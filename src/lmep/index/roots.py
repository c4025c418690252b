"""Where the files of an index are now. A root may have moved together with the index."""

import json
import os
import sqlite3
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from lmep.errors import LmepError
from lmep.index.slide_rows import part_of
from lmep.items import digest_of
from lmep.reading import Box, Part, Source, is_url, locate, resolve
from lmep.reading.locations import Address, absolute, parents, relative, slashed

Place = tuple[int, bytes, bytes]  #: source, folder, name


class Roots:
    def __init__(self, sql: sqlite3.Connection, folder: Path, plane: str | None) -> None:
        self._folder, self._plane = folder, plane
        self.by_source = {
            source: self._find(sql, source, os.fsdecode(root), way)
            for source, root, way in sql.execute("SELECT id, root, relative FROM sources").fetchall()
        }
        self._by_root = {root: source for source, root in self.by_source.items()}
        self._sorted = sorted(self._by_root)

    def path(self, source: int, inside: bytes) -> str:
        return self.by_source[source] + os.fsdecode(inside)

    def place(self, path: str) -> Place:
        """How the catalogue names a path: from the deepest root above it."""
        cut = path.rfind("/") + 1
        end = cut
        while (source := self._by_root.get(path[:end])) is None:
            end = path.rfind("/", 0, end - 1) + 1
        return source, os.fsencode(path[end:cut]), os.fsencode(path[cut:])

    def file(self, sql: sqlite3.Connection, path: str) -> int | None:
        """The id of the file, or of the vector, with this path."""
        for place in (self.place(path), (0, b"", os.fsencode(path))):
            if found := sql.execute(
                "SELECT id FROM files WHERE (source, folder, name) = (?, ?, ?)", place
            ).fetchone():
                return int(found[0])
        return None

    def folders(self, sql: sqlite3.Connection, top: str) -> Iterator[tuple[str, int, bytes]]:
        """The path, source and catalogue name of each folder with files, at or below `top`."""
        top = top.rstrip("/") + "/"
        above = [top[: at + 1] for at, letter in enumerate(top[:-1]) if letter == "/"]
        below = self._sorted[bisect_left(self._sorted, top) : bisect_left(self._sorted, top[:-1] + "0")]
        for root in above + below:
            if source := self._by_root.get(root):
                start = os.fsencode(top[len(root) :])
                for (folder,) in sql.execute(
                    "SELECT DISTINCT folder FROM files WHERE source = ? AND folder >= ? AND folder < ?",
                    (source, start, start + b"\xff" * 256),
                ).fetchall():
                    yield self.path(source, folder)[:-1], source, folder

    def spell(self, sql: sqlite3.Connection, source: Source) -> str:
        """`locate`, except that a linked folder keeps its name if files were indexed through it."""
        located, given = locate(source), absolute(source)
        if given != located:
            for link in filter(os.path.islink, (given, *parents(given))):
                kept = slashed(os.path.join(locate(os.path.dirname(link)), os.path.basename(link)))
                if any(self.folders(sql, kept)):
                    return kept + given[len(link) :]
        return located

    def lost(self, sql: sqlite3.Connection) -> list[str]:
        """The roots that have images in the index, and are not there."""
        return [
            root[:-1]
            for source, root in self.by_source.items()
            if source
            and not (is_url(root) or os.path.isdir(root))
            and sql.execute("SELECT 1 FROM files WHERE source = ? AND described", (source,)).fetchone()
        ]

    def cover(self, sql: sqlite3.Connection, sources: Iterable[str]) -> None:
        """Add a root for each source that none holds, and write down where all roots are now."""
        for number, source in enumerate(sources, max(self.by_source) + 1):
            if is_url(source):
                root = Address.of(source).service
            else:
                root = source if os.path.isdir(source) else os.path.dirname(source)
            root = root.rstrip("/") + "/"
            if not self.place(root)[0]:
                self.by_source[number], self._by_root[root] = root, number
        self._sorted = sorted(self._by_root)
        for number, root in self.by_source.items():
            if is_url(root) or os.path.isdir(root):
                way = None if is_url(root) else os.fsencode(relative(root, self._folder))
                sql.execute("REPLACE INTO sources VALUES (?, ?, ?)", (number, os.fsencode(root), way))

    def _find(self, sql: sqlite3.Connection, source: int, root: str, way: bytes | None) -> str:
        if way is None:
            return root
        moved = slashed(os.path.normpath(os.path.join(self._folder, os.fsdecode(way)))).rstrip("/") + "/"
        if moved == root:
            return root
        # The index is in a new place. Names do not tell whether its files came along, but pixels do.
        sample = sql.execute(
            """SELECT CAST(folder || name AS BLOB), frame, region, digest, lesion,
            (SELECT text FROM header WHERE id = items.header) FROM files CROSS JOIN items
            ON items.id = (SELECT (min(id) + max(id)) / 2 FROM items WHERE file = files.id)
            WHERE source = ? LIMIT 100""",
            (source,),
        )
        frames = tuple(
            (
                part_of(
                    Part(moved + os.fsdecode(inside), frame, box and Box(*json.loads(box))),
                    json.loads(header),
                    lesion and json.loads(lesion),
                ),
                digest,
            )
            for inside, frame, box, digest, lesion, header in sample
        )
        return moved if _are_there(frames, self._plane) else root


@lru_cache(64)
def _are_there(frames: tuple[tuple[Part, bytes], ...], plane: str | None) -> bool:
    """Whether most of these frames have their digests. It reads only until one side leads by two."""
    lead = 0
    for part, digest in frames:
        with suppress(LmepError):
            pixels = resolve(part, plane).frame
            if pixels.pixels.min() != pixels.pixels.max():  # any collection may have a blank image
                lead += 1 if digest_of(pixels) == digest else -1
        if abs(lead) == 2:
            break
    return lead > 0
