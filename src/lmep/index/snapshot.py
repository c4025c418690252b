"""The index as one commit left it. A writer in any process may go on meanwhile."""

import json
import os
import sqlite3
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lmep.collection import LazyItems
from lmep.descriptors import Descriptor, Recipe, lookup
from lmep.errors import LmepError
from lmep.index import arrays, catalogue, identities, seek_rows, slide_rows
from lmep.index.annotations import absolute_mask
from lmep.index.generation import Generation
from lmep.index.learned import load_metric
from lmep.index.roots import Roots
from lmep.items import Item
from lmep.reading import Box, Part
from lmep.regions import storage

T = TypeVar("T")
REMEMBERED = 32  # filters and orderings, each about as long as the index


@dataclass
class Commit:
    """What all snapshots of one commit share."""

    revision: int
    rows: int
    generation: Generation
    roots: Roots
    arrays: dict[str, NDArray[np.int32]] = field(default_factory=dict)
    derived: dict[Hashable, Any] = field(default_factory=dict)


class Snapshot:
    def __init__(self, sql: sqlite3.Connection, commit: Commit, recipe: Recipe) -> None:
        self.sql, self._commit, self.recipe = sql, commit, recipe
        self.revision = commit.revision
        self.rows, self.generation, self.roots = commit.rows, commit.generation, commit.roots

    def array(self, name: str) -> NDArray[np.int32]:
        """One of `arrays.COLUMNS`, with a value for each row."""
        if name not in self._commit.arrays:
            self._commit.arrays[name] = arrays.load(self.sql, name, self.rows)
        return self._commit.arrays[name]

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What `compute` gives, kept until the next commit."""
        derived = self._commit.derived
        try:
            value: T = derived.pop(key)
        except KeyError:
            value = compute()
        derived[key] = value  # last, as the most recently used
        for stale in list(derived)[:-REMEMBERED]:
            derived.pop(stale, None)
        return value

    def ids(self, rows: Iterable[int] | NDArray[Any]) -> list[int]:
        ids: list[int] = self.generation.ids(self.rows)[np.asarray(rows, np.intp)].tolist()
        return ids

    def rows_of(self, ids: Sequence[int]) -> NDArray[np.intp]:
        """The rows of those items that have one."""
        every = self.generation.ids(self.rows)
        rows = np.searchsorted(every, np.asarray(ids, np.int64))
        inside = rows < self.rows
        return np.extract(every[rows[inside]] == np.asarray(ids)[inside], rows[inside])

    def number(self, name: str) -> int | None:
        """The number that stands for a series or a patient in the arrays."""
        found = self.sql.execute("SELECT id FROM names WHERE text = ?", (os.fsencode(name),)).fetchone()
        if found:
            return int(found[0])
        file = self.roots.file(self.sql, name)
        return None if file is None else -file

    def items(self, ids: Sequence[int]) -> list[Item]:
        """The items with these ids, in the same order, without those that are gone."""
        return [Item(**fields) for fields in self.fields(ids)]

    def stored(self, item: Item) -> tuple[Item, NDArray[np.float32]]:
        """An item as the index has it, and its vector."""
        for row, stored in zip(self.rows_of([item.id]), self.items([item.id]), strict=False):
            if stored.path == item.path:
                return stored, self.generation.vectors.view(self.rows)[row].copy()
        raise LmepError(f"{item.path} is not in this index as that item: search by its path")

    def vector_named(self, name: str) -> Item | None:
        """The item that `add_vectors` gave this name, unless there is an image of that name to describe."""
        if os.path.exists(name) and not self.recipe.descriptor.startswith("external"):
            return None
        found = self.sql.execute(
            """SELECT items.id FROM files JOIN items ON file = files.id
            WHERE (source, folder, name) = (0, x'', ?)""",
            (os.fsencode(name),),
        )
        return next(iter(self.items([id for (id,) in found])), None)

    def regions(self) -> storage.Regions:
        """The windows of an index that was built with regions."""
        assert self.generation.regions
        items = LazyItems(self.generation.ids(self.rows), self.items)
        return storage.Regions(self.recipe, self.generation.regions.view(self.rows), items)

    def fields(self, ids: Sequence[int]) -> list[dict[str, Any]]:
        found = self.sql.execute(
            """SELECT items.id, files.source, CAST(folder || name AS BLOB), frame, series.text, patient.text,
                   region, mask, segment, position, height, width, digest, header.text, tags.text, lesion,
                   identities.text, identities.source, mask_digest
            FROM json_each(?) AS wanted
            CROSS JOIN items ON items.id = wanted.value CROSS JOIN files ON files.id = file
            CROSS JOIN header ON header.id = header CROSS JOIN tags ON tags.id = tags
            LEFT JOIN names AS series ON series.id = series
            LEFT JOIN names AS patient ON patient.id = items.patient
            LEFT JOIN identities ON identities.id = identity""",
            (json.dumps(ids),),
        )
        by_id = {row[0]: self._fields(*row) for row in found}
        return [by_id[id] for id in ids if id in by_id]

    def _fields(self, *row: Any) -> dict[str, Any]:
        id, source, inside, frame, series, patient, region, mask, segment, *rest = row
        position, height, width, digest, header, tags, lesion, identity, origin, mask_digest = rest
        path = self.roots.path(source, inside)
        (header, described), tags = _header(header), dict(_parsed(tags))
        mask = mask and absolute_mask(os.fsdecode(mask), path)
        lesion = lesion and json.loads(lesion)
        part = Part(path, frame, region and Box(*json.loads(region)), mask, segment)
        return {
            **described,
            "id": id,
            "measures": lesion["measures"] if lesion else None,
            "part": slide_rows.part_of(part, header, lesion),
            "series": path if series is None else os.fsdecode(series),
            "patient": path if patient is None else os.fsdecode(patient),
            "label": tags.pop("label", None),
            "position": position,
            "shape": (height, width),
            "columns": tags,
            "digest": digest or b"",
            "mask_digest": mask_digest or b"",
            "patient_source": origin
            or ("group" if not digest and patient != series else "series"),  # as `add_vectors` gave it
            "identity": identities.parse(identity),
        }


_parsed = lru_cache(maxsize=1024)(json.loads)


@lru_cache(maxsize=1024)
def _header(text: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """A stored header, and the fields of an item that it gives."""
    header = json.loads(text)
    return header, {
        "spacing": tuple(header["spacing"]) if "spacing" in header else None,
        **{key: header.get(key, "") for key in ("modality", "body_part", "series_description", "study")},
        "eight_bit": header.get("eight_bit", False),
    }


def stored_recipe(sql: sqlite3.Connection) -> Recipe:
    return Recipe.from_json(json.loads(sql.execute("SELECT recipe FROM state").fetchone()[0]))


class Reader:
    """Hands out snapshots to any number of threads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        with catalogue.explained(folder):
            self._idle = [catalogue.connect(folder)]
            self.recipe = stored_recipe(self._idle[0])
            (regions,) = self._idle[0].execute("SELECT regions FROM state").fetchone()
        self._opened = (folder / catalogue.CATALOGUE).stat()
        self.regions = bool(regions)
        if regions not in (0, storage.VERSION):
            raise LmepError(
                f"the regions of {folder} follow version {regions}, not {storage.VERSION}: build it anew"
            )
        self.descriptor: Descriptor = lookup(self.recipe.descriptor)
        self._latest: Commit | None = None
        seek_rows.offer(folder)

    def read(self, work: Callable[[Snapshot], T]) -> T:
        """Do `work` on the latest commit, and again if a compaction takes its files away meanwhile."""
        self.check_same()
        with catalogue.explained(self.folder):
            try:
                sql = self._idle.pop()
            except IndexError:
                sql = catalogue.connect(self.folder)
            try:
                while True:
                    sql.execute("BEGIN")
                    state = sql.execute("SELECT revision, rows, generation, learned FROM state").fetchone()
                    try:
                        return work(Snapshot(sql, self._commit(sql, *state), self.recipe))
                    except (OSError, ValueError):
                        sql.rollback()
                        if sql.execute("SELECT generation, learned FROM state").fetchone() == state[2:]:
                            raise
            finally:
                sql.rollback()
                self._idle.append(sql)

    def items(self, ids: Sequence[int]) -> list[Item]:
        return self.read(lambda at: at.items(ids))

    def check_same(self) -> None:
        """An index built anew in this folder would mix its vectors with the catalogue that is still open."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self._opened, (self.folder / catalogue.CATALOGUE).stat()):
                return
        raise LmepError(f"the index {self.folder} was deleted or replaced while open: open it again")

    def close(self) -> None:
        self._latest = None
        while self._idle:
            self._idle.pop().close()

    def _commit(self, sql: sqlite3.Connection, revision: int, rows: int, number: int, learned: int) -> Commit:
        latest = self._latest
        if latest and latest.revision == revision:
            return latest
        self.recipe = stored_recipe(sql)  # the first run settles its scale, perhaps in another process
        same = latest and (latest.generation.number, latest.generation.learned) == (number, learned)
        generation = (
            latest.generation
            if latest and same
            else Generation(self.folder, number, self.descriptor, self.regions).use(learned, load_metric(sql))
        )
        generation.check(rows)
        self._latest = commit = Commit(revision, rows, generation, Roots(sql, self.folder, self.recipe.plane))
        return commit
