"""The one process that changes an index.

Vectors reach the disk before the commit that names them, and nothing committed is overwritten. So a
crash at any moment leaves the last commit whole.
"""

import os
import shutil
import socket
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.batch import Progress
from lmep.errors import LmepError
from lmep.index import arrays, catalogue, identities, instances, labelling
from lmep.index.generation import Generation
from lmep.index.learned import load_metric, outdated
from lmep.index.roots import Roots
from lmep.index.snapshot import Reader
from lmep.learning import known_copies
from lmep.reading.identity import Identity
from lmep.regions.storage import RegionCodes

COMMIT_SECONDS = 1.0
WAIT_SECONDS = 3.0
CHEAP_BYTES = 256 << 20  # up to this size a file is checked, or compacted, whenever there is a reason
WASTE = 0.1  # a larger index is compacted when this share of its rows is dead, or a user removes one
_CHANGED, REMOVED = 1, 2  # of `state.untidy`

# Whatever changes an item, the next commit learns of it.
_WATCH = """
CREATE TEMP TABLE touched (id INTEGER PRIMARY KEY);
CREATE TEMP TRIGGER changed AFTER UPDATE ON items BEGIN INSERT OR IGNORE INTO touched VALUES (old.id); END;
CREATE TEMP TRIGGER deleted AFTER DELETE ON items BEGIN INSERT OR IGNORE INTO touched VALUES (old.id); END;
PRAGMA secure_delete = ON;
"""


@contextmanager
def writing(reader: Reader, *, checked: bool = True) -> Iterator["Writer"]:
    """Hold the index for writing. Leaving normally commits and tidies; an error keeps the last commit.

    A small change that a user waits for is not `checked`: it reads no whole catalogue, before or after.
    """
    folder = reader.folder
    reader.check_same()
    with catalogue.explained(folder), _lock(reader), closing(catalogue.connect(folder)) as sql:
        if checked and (folder / catalogue.CATALOGUE).stat().st_size <= CHEAP_BYTES:
            catalogue.verify(sql)
        writer = Writer(sql, reader)
        try:
            yield writer
            (writer.finish if checked else writer.commit)()
        except OSError as error:
            if error.errno not in catalogue.NO_SPACE:
                raise
            raise catalogue.unusable(folder, error.strerror or "") from error


def discard_if_empty(reader: Reader, with_folder: bool) -> None:
    folder = reader.folder
    with _lock(reader):
        rows, vectors = reader.read(lambda at: (at.rows, at.generation.folder))
        reader.close()
        if rows:
            return
        shutil.rmtree(vectors, ignore_errors=True)
        for name in ("-wal", "-shm", ""):
            (folder / (catalogue.CATALOGUE + name)).unlink(missing_ok=True)
    with suppress(OSError):
        (folder / "writer.lock").unlink(missing_ok=True)
        if with_folder:
            folder.rmdir()


@contextmanager
def _lock(reader: Reader) -> Iterator[None]:
    from filelock import FileLock, Timeout

    holder = reader.folder / "writer.txt"
    lock = FileLock(reader.folder / "writer.lock", timeout=WAIT_SECONDS, mode=0o600)
    try:
        lock.acquire()
    except Timeout:
        who = holder.read_text() if holder.exists() else "another process"
        raise LmepError(
            f"the index {reader.folder} is being written by {who}: try when it has ended"
        ) from None
    try:
        holder.touch(0o600)
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()} since {time.ctime()}")
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()


class Writer:
    def __init__(self, sql: sqlite3.Connection, reader: Reader) -> None:
        self.sql, self._reader = sql, reader
        number, learned, self._committed = sql.execute(
            "SELECT generation, learned, rows FROM state"
        ).fetchone()
        self._rows = self._committed
        self.generation = Generation(reader.folder, number, reader.descriptor, reader.regions)
        self.generation.use(learned, load_metric(sql)).check(self._rows)
        self.generation.truncate(self._rows)
        self.generation.delete_others()
        self.roots = Roots(sql, reader.folder, reader.recipe.plane)
        self.lesions = reader.recipe.lesions
        self._numbers: dict[tuple[str, str | bytes], int] = {}
        self._identities: dict[Identity, tuple[int | None, int | None]] = {}
        self._tagged = False  # whether this run has given any item its tags
        self._waiting: list[tuple[NDArray[Any], NDArray[Any]]] = []
        self._codes: list[RegionCodes] = []
        sql.executescript(_WATCH + instances.WATCH + labelling.WATCH)
        self._begin()
        self.newest_at_start = self._newest  #: later items are this writer's

    def number(self, table: str, text: str | bytes) -> int:
        """The id of `text` in `names`, `header` or `tags`, where it is added if new."""
        if (table, text) not in self._numbers:
            found = self.sql.execute(f"SELECT id FROM {table} WHERE text = ?", (text,)).fetchone()
            added = found or [self.sql.execute(f"INSERT INTO {table} (text) VALUES (?)", (text,)).lastrowid]
            self._numbers[table, text] = added[0]
            self._tagged |= table == "tags" and text != "{}"
        return self._numbers[table, text]

    def identify(self, identity: Identity) -> tuple[int | None, int | None]:
        """The numbers of an identity and of its patient so far. `finish` concludes who that is."""
        if identity not in self._identities:
            self._identities[identity] = identities.enter(self.sql, identity, self.number)
        return self._identities[identity]

    def append(self, ids: NDArray[Any], vectors: NDArray[Any], codes: list[RegionCodes]) -> None:
        """Give their vectors to items that were just inserted."""
        self._waiting.append((ids, vectors))
        self._codes += codes

    def delete_files(self, condition: str, parameters: tuple[object, ...]) -> int:
        """Drop the files that meet an SQL condition, and return how many of them had been described."""
        chosen = f"FROM files WHERE {condition}"
        (described,) = self.sql.execute(f"SELECT total(described) {chosen}", parameters).fetchone()
        self.sql.execute(f"DELETE FROM items WHERE file IN (SELECT id {chosen})", parameters)
        self.sql.execute(f"DELETE {chosen}", parameters)
        return int(described)

    def mark_untidy(self, level: int = _CHANGED) -> None:
        """Have `finish` clear away what has gone: that of this run or, after a crash, of the next."""
        self.sql.execute("UPDATE state SET untidy = max(untidy, ?)", (level,))

    def learn(self, metric: Any, progress: Progress = lambda done, total: None) -> None:
        """Commit, with each row's vector under `metric` in a new folder; with None, drop those vectors."""
        (number,) = self.sql.execute(
            "UPDATE state SET learned = (revision + 1) * ? RETURNING learned", (bool(metric),)
        ).fetchone()
        earlier = self.generation.learned, self.generation.metric
        self.generation.use(number, metric)
        try:
            if metric:
                self.generation.embed(self._rows, progress)
        except BaseException:
            self.generation.use(*earlier).delete_others()  # a full disk must not stay full
            raise
        self.commit()
        self.generation.delete_others()

    def commit_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.commit()

    def commit(self) -> None:
        if self.sql.total_changes != self._changes:
            self._write_vectors()
            labelling.keep(self.sql, self.number, self._newest)
            instances.elect(self.sql, self.roots)
            ids = self.generation.ids(self._rows)
            touched = np.searchsorted(ids, [id for (id,) in self.sql.execute("SELECT id FROM touched")])
            chunks = {*(touched // arrays.CHUNK).tolist(), *arrays.chunks_of(self._committed, self._rows)}
            arrays.refresh(self.sql, ids, chunks)
            self.sql.execute("DELETE FROM touched")
            self.sql.execute(
                "UPDATE state SET revision = revision + 1, generation = ?, rows = ?, untidy = max(untidy, ?)",
                (self.generation.number, self._rows, _CHANGED * bool(len(touched))),
            )
        self.sql.execute("COMMIT")
        self._committed = self._rows
        self._begin()

    def finish(self) -> None:
        if self._tagged:
            labelling.spell_alike(self.sql, self.number)
        if self.sql.execute("SELECT untidy OR EXISTS (SELECT 1 FROM touched) FROM state").fetchone()[0]:
            identities.forget_unused(self.sql)
        identities.resolve(self.sql, self.number)
        self.commit()
        if untidy := self.sql.execute("SELECT untidy FROM state").fetchone()[0]:
            for kind in outdated(self.sql):
                from lmep.index.lessons import learn_again

                learn_again(self, self._reader, kind)
            if untidy == REMOVED:
                (self._reader.folder / known_copies.FILE).unlink(missing_ok=True)
            self._forget_unused()
            self._compact(always=untidy == REMOVED)
            self.commit()
            self.generation.delete_others()
        self.sql.rollback()
        if untidy:  # the log still holds the pages that named what was removed
            self.sql.execute(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000:.0f}")
            self.sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.generation.tidy(self._rows)

    def _begin(self) -> None:
        self.sql.execute("BEGIN IMMEDIATE")
        self._changes, self._due = self.sql.total_changes, time.monotonic() + COMMIT_SECONDS
        self._numbers.clear()
        self._identities.clear()
        (self._newest,) = self.sql.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence").fetchone()

    def _write_vectors(self) -> None:
        if waiting := self._waiting:
            codes, self._waiting, self._codes = self._codes, [], []
            ids, vectors = (
                waiting[0] if len(waiting) == 1 else map(np.concatenate, zip(*waiting, strict=True))
            )
            self.generation.append(ids, vectors, codes)
            self.generation.flush()
            self._rows += len(ids)

    def _forget_unused(self) -> None:
        """Leave no name or label of what was removed."""
        names = " UNION ".join(f"SELECT {name} FROM items" for name in ("series", "patient"))
        self.sql.execute(f"DELETE FROM names WHERE id NOT IN ({names})")
        for table in ("header", "tags"):
            self.sql.execute(f"DELETE FROM {table} WHERE id NOT IN (SELECT DISTINCT {table} FROM items)")
        self.sql.execute(
            "DELETE FROM sources WHERE id > 0 AND NOT EXISTS (SELECT 1 FROM files WHERE source = sources.id)"
        )
        self.sql.execute("UPDATE state SET untidy = 0")

    def _compact(self, always: bool) -> None:
        (alive,) = self.sql.execute("SELECT count(*) FROM items").fetchone()
        now = always or self.generation.size() <= CHEAP_BYTES
        if self._rows - alive <= (0 if now else WASTE * self._rows):
            return
        old, ids = (
            self.generation,
            np.fromiter((id for (id,) in self.sql.execute("SELECT id FROM items")), np.int64),
        )
        new = Generation(self._reader.folder, old.number + 1, self._reader.descriptor, self._reader.regions)
        try:
            new.use(old.learned, old.metric).copy_from(
                old, self._rows, np.searchsorted(old.ids(self._rows), np.sort(ids))
            )
        except OSError:
            old.delete_others()  # a full disk must not stay full
            raise
        self.sql.execute("DELETE FROM arrays")
        self.generation, self._committed, self._rows = new, 0, alive
