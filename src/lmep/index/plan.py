"""Compare the sources with the catalogue: what must be read, relabelled or dropped. Nothing is written."""

import json
import logging
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lmep.batch import Selection, Task
from lmep.batch.lesion_selection import ScanTask
from lmep.index import annotations, lesion_rows, slide_rows
from lmep.index.roots import Roots
from lmep.items import Skipped
from lmep.reading import SKIPPED, Entry, Listing, locate
from lmep.reading.locations import lies_in, parents, relative
from lmep.text import count

log = logging.getLogger("lmep")

RETRY = "retry"  # stands in for a choice, after a failure that may pass


@dataclass
class Report:
    """What a run did, or in a dry run would do. The numbers count files, except for `frames`."""

    added: int = 0
    changed: int = 0  #: read again
    relabelled: int = 0
    unchanged: int = 0
    removed: int = 0
    unlisted: int = 0  #: not in the label table
    frames: int = 0  #: described in this run
    copies: int = 0  #: added, but the same instance as another file, so that they give no hit of their own
    hounsfield: int = 0  #: files that were read as CT because of their values
    clashes: list[str] = field(default_factory=list)  #: files whose SOP instance UID is also on other pixels
    disagreeing: list[str] = field(default_factory=list)  #: images that keep their label against the table
    skipped: list[Skipped] = field(default_factory=list)  #: also those that an earlier run skipped

    @property
    def found_images(self) -> bool:
        return bool(self.added or self.changed or self.relabelled or self.unchanged)


class Known(NamedTuple):
    """A row of the table `files`."""

    name: bytes
    size: int
    modified: int
    inode: int | None
    settled: int
    described: int
    skips: str | None
    id: int
    annotations: str | None
    choice: str | None


class Relabel(NamedTuple):
    file: int
    task: Task


class Gone(NamedTuple):
    file: int


Step = Task | Relabel | Gone


def choice(task: Task, selection: Selection) -> str:
    """The options that decide which frames of a file are left out."""
    return json.dumps([task.everything, task.aside, selection.where], sort_keys=True)


class Plan:
    def __init__(self, sql: sqlite3.Connection, roots: Roots, selection: Selection, report: Report) -> None:
        self._sql, self._roots, self._selection, self._report = sql, roots, selection, report

    def __iter__(self) -> Iterator[Step]:
        for source in self._selection.sources:
            # A server's listing may be partial, so only a folder's run drops anything.
            yield from self._folder(source) if os.path.isdir(source) else self._file_or_server(source)

    def _folder(self, source: str) -> Iterator[Step]:
        unseen = {path for path, _, _ in self._roots.folders(self._sql, source)}
        missing: list[tuple[str, int, int]] = []
        empty = True
        for listing in self._selection.listings(source):
            unseen.discard(listing.folder)
            listing, known = self._as_known(listing)
            yield from self._compare(listing, known)
            missing += _files(listing.folder, known)
            empty = empty and all(entry.name.startswith(".") for entry in listing.entries)
        missing += (file for folder in unseen for file in _files(folder, self._known(folder)))
        if missing:
            yield from self._gone(source, missing, empty)

    def _as_known(self, listing: Listing) -> tuple[Listing, dict[str, tuple[object, ...]]]:
        """A linked folder goes by its real name if it was first indexed as a source of its own."""
        if known := self._known(listing.folder):
            return listing, known
        known = self._known(real := locate(listing.folder))
        return listing._replace(folder=real) if known else listing, known

    def _file_or_server(self, source: str) -> Iterator[Step]:
        for listing in self._selection.listings(source):
            only = listing.entries[0].name if len(listing.entries) == 1 else None
            yield from self._compare(listing, self._known(listing.folder, only))

    def _known(self, folder: str, only: str | None = None) -> dict[str, tuple[object, ...]]:
        """The files of a folder by name, or `only` one, which then does not pay for its neighbours."""
        source, inside, _ = self._roots.place(folder + "/")
        query = f"SELECT {', '.join(Known._fields)} FROM files WHERE source = ? AND folder = ?"
        if only:
            found = self._sql.execute(f"{query} AND name = ?", (source, inside, os.fsencode(only)))
        else:
            found = self._sql.execute(query, (source, inside))
        rows = found.fetchall()
        names = os.fsdecode(b"\0".join([row[0] for row in rows])).split("\0")  # one call, not one a file
        return dict(zip(names, rows, strict=False))

    def _compare(self, listing: Listing, known: dict[str, tuple[object, ...]]) -> Iterator[Step]:
        """Take the listed files out of `known`."""
        if listing.error:
            self._report.skipped.append(Skipped(listing.folder, listing.error, temporary=True))
        plain = self._selection.labels is None
        for entry in listing.entries:
            row = known.pop(entry.name, None)
            if plain and row and row[1:7] == (entry.size, entry.modified, entry.inode, 1, 1, None):
                self._report.unchanged += 1  # nearly every file of a second run, so nothing is built for it
            elif step := self._step(
                f"{listing.folder}/{entry.name}", entry, Known._make(row) if row else None
            ):
                yield step

    def _step(self, path: str, entry: Entry, old: Known | None) -> Step | None:
        task = self._selection.task(path, entry)
        if task is None:
            self._report.unlisted += not (entry.aside or self._selection.is_listed_mask(path))
            return None
        if task.aside == SKIPPED:
            self._report.skipped.append(Skipped(path, SKIPPED, "left out"))
            return None
        if old is None:
            return task
        listed = task.annotations if self._selection.labels else None
        stored = annotations.decode(old.annotations, path) if old.described or old.annotations else ()
        if isinstance(task, ScanTask):
            stored = lesion_rows.with_moved_masks(self._sql, old.id, task, stored)
        task = replace(task, annotations=annotations.merged(stored, listed))
        encoded = annotations.encode(task.annotations, path)
        if listed is None and stored and isinstance(task, ScanTask):
            as_stored = annotations.encode(stored, path)
            if _same_pixels(task, encoded, as_stored):  # a table has named all its masks
                task, encoded = replace(task, annotations=stored), as_stored
        found = self._sql.execute(
            "SELECT DISTINCT frame, digest, instance FROM items WHERE file = ?", (old.id,)
        )
        frames = tuple(found)
        task = replace(task, keep=frozenset(frame for frame, *_ in frames))
        if old.choice == RETRY and (task.size, task.modified, task.inode) == old[1:4]:
            return replace(task, resume=slide_rows.resume_of(self._sql, old.id))
        if self._must_read(task, encoded, old):
            return task
        if task.inode != old.inode:  # a copy of the file, or another that has taken its name
            return replace(task, expected=frames) if encoded == old.annotations and not old.skips else task
        self._report.skipped += (Skipped(path, *skip) for skip in json.loads(old.skips or "[]"))
        if old.described and encoded != old.annotations:
            return Relabel(old.id, task)
        self._report.unchanged += old.described
        return None

    def _must_read(self, task: Task, encoded: str | None, old: Known) -> bool:
        if (task.size, task.modified) != (old.size, old.modified):
            return True
        if old.choice not in (None, choice(task, self._selection)):
            return True
        if encoded == old.annotations:
            return False
        # A new label, or a row for one frame, may take in what was left out.
        return (
            not _same_pixels(task, encoded, old.annotations)
            or any(note.frame is not None and note.frame not in task.keep for note in task.annotations)
            or (old.choice is not None and bool(self._selection.where))
        )

    def _gone(self, source: str, missing: list[tuple[str, int, int]], empty: bool) -> Iterator[Gone]:
        mounts = [os.fsdecode(path) for (path,) in self._sql.execute("SELECT path FROM mounts")]
        links = filter(os.path.islink, {folder for path, _, _ in missing for folder in parents(path)})
        away = [source] if empty else list(filter(_unmounted, [*mounts, *sorted(links)]))
        kept = dict.fromkeys(away, 0)
        for path, file, described in missing:
            if drive := next((drive for drive in away if lies_in(path, drive)), None):
                kept[drive] += described
            elif surely_gone(path):
                self._report.removed += described
                yield Gone(file)
        for drive, number in kept.items():
            if number:
                log.warning(
                    "%s is empty or not mounted, so the index keeps its %s. lmep remove drops them.",
                    drive,
                    count(number, "file"),
                )


def _same_pixels(task: Task, encoded: str | None, other: str | None) -> bool:
    if encoded == other:
        return True
    folder = os.path.dirname(task.path)
    paired = {relative(pair.mask, folder) for pair in task.pairs} if isinstance(task, ScanTask) else None
    return annotations.pixels_needed(encoded, paired) == annotations.pixels_needed(other, paired)


def _files(folder: str, known: dict[str, tuple[object, ...]]) -> Iterator[tuple[str, int, int]]:
    for name, row in known.items():
        file = Known._make(row)
        yield f"{folder}/{name}", file.id, file.described


def _unmounted(path: str) -> bool:
    try:
        return not os.path.ismount(path) and all(name.startswith(".") for name in os.listdir(path))
    except OSError:
        return not os.path.isfile(path)


def surely_gone(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
