"""The query's own patient or series, which a search leaves out."""

import json
import os
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from lmep.errors import LmepError
from lmep.index import identities
from lmep.index.queries import Query
from lmep.index.snapshot import Snapshot
from lmep.items import Item, digest_of
from lmep.reading import Frame, Part, resolve
from lmep.reading.identity import UNKNOWN, Identity
from lmep.reading.patients import Patients


class _Match(NamedTuple):
    """An item that is the query, or has its pixels."""

    series: int
    patient: int
    file: int
    same_pixels: bool
    identity: str | None
    state: int | None


def own(snapshot: Snapshot, query: Query, key: str) -> set[int]:
    """The numbers of every 'series' or 'patient' that the query is, or may be."""
    item = query.part.image if isinstance(query.part.image, Item) else None
    frame = query.view.frame if query.view else None
    digest = item.digest if item else digest_of(frame) if frame else b""
    itself = (
        _matches(snapshot, digest, "items.id = ?", item.id) if item else _in_its_file(snapshot, frame, digest)
    )
    # What the index knows of a file goes before its header, as long as it is the same file.
    stranger = frame if not item and not any(match.same_pixels for match in itself) else None
    by_header: set[int] = set()
    if stranger and key == "series":
        by_header = _named(snapshot, stranger.series)
    elif stranger:
        by_header = _patients(snapshot, Identity.of(stranger))
    files = {match.file for match in itself}
    copies = [match for match in _matches(snapshot, digest, "digest = ?1") if match.file not in files]
    if stranger and not copies and (query.part.tile or snapshot.recipe.lesions):
        copies = _copied_files(snapshot, stranger.path)
    if by_header:  # its pixels make it no other patient that has an ID
        copies = [match for match in copies if not identities.parse(match.identity).patient_id]
    matches = itself + (copies if copies and not _is_blank(snapshot, frame or item) else [])
    numbers = by_header | {getattr(match, key) for match in matches}
    if key == "series":
        return numbers
    for text in {match.identity for match in matches if match.state != identities.INHERITED}:
        numbers |= _patients(snapshot, identities.parse(text))
    return numbers | _loose_copies(snapshot, numbers)


def _matches(snapshot: Snapshot, digest: bytes, condition: str, *values: object) -> list[_Match]:
    found = snapshot.sql.execute(
        f"""SELECT DISTINCT series, items.patient, file, digest = ?1, text, state
        FROM items LEFT JOIN identities ON identities.id = identity WHERE {condition}""",
        (digest, *values),
    )
    return list(map(_Match._make, found))


def _in_its_file(snapshot: Snapshot, frame: Frame | None, digest: bytes) -> list[_Match]:
    """The items of this frame; or else, of its file."""
    sql, roots = snapshot.sql, snapshot.roots
    if not (frame and frame.path and (file := roots.file(sql, roots.spell(sql, frame.path)))):
        return []
    found = _matches(snapshot, digest, "file = ? AND frame = ?", file, frame.frame)
    return found or _matches(snapshot, digest, "file = ?", file)


def _copied_files(snapshot: Snapshot, path: str) -> list[_Match]:
    """An item of each indexed file that `path` is a copy of.

    A query's own pixels on a slide, or in a scan with lesions, may be no item. So the first item of each file
    of the same size is sought in `path` instead.
    """
    if not os.path.isfile(path) or not (files := _files_of_size(snapshot, os.path.getsize(path))):
        return []
    query = "SELECT (SELECT min(id) FROM items WHERE file = value) FROM json_each(?)"
    ids = [id for (id,) in snapshot.sql.execute(query, (json.dumps(files),)) if id]
    digests: dict[object, bytes] = {}
    matches = []
    for item in snapshot.items(ids):
        part = Part(path, item.frame, item.part.tile and item.region, tile=item.part.tile)
        part = part._replace(vicinity=item.part.vicinity)
        if part not in digests:
            digests[part] = b""
            with suppress(LmepError):
                frame = resolve(part, snapshot.recipe.plane).frame
                digests[part] = b"" if _is_blank(snapshot, frame) else digest_of(frame)
        if digests[part] and digests[part] == item.digest:
            matches += _matches(snapshot, item.digest, "items.id = ?", item.id)
    return matches


def _files_of_size(snapshot: Snapshot, size: int) -> list[int]:
    if not snapshot.recipe.lesions:
        return [id for (id,) in snapshot.sql.execute("SELECT id FROM files WHERE size = ?", (size,))]

    def compute() -> dict[int, list[int]]:
        """The stored size of a scan counts its masks too."""
        found = defaultdict(list)
        query = "SELECT id, source, CAST(folder || name AS BLOB) FROM files WHERE described"
        for id, source, inside in snapshot.sql.execute(query):
            with suppress(OSError):
                found[os.path.getsize(snapshot.roots.path(source, inside))].append(id)
        return found

    return snapshot.remember("files by size", compute).get(size, [])


def _is_blank(snapshot: Snapshot, image: Frame | Item | None) -> bool:
    """A frame of one value is like those of any number of patients, and a copy of none."""
    with suppress(LmepError):
        frame = image.read(snapshot.recipe.plane) if isinstance(image, Item) else image
        return bool(frame and frame.pixels.min() == frame.pixels.max())
    return False


def _patients(snapshot: Snapshot, identity: Identity) -> set[int]:
    def compute() -> set[int]:
        stored = identities.connected(snapshot.sql, [identity])
        patients = Patients([*stored, identity])
        possible = {patients[identity], *patients.possible(identity)}
        ids = [id for other, id in stored.items() if patients[other] in possible]
        found = snapshot.sql.execute(
            "SELECT (SELECT patient FROM items WHERE identity = value) FROM json_each(?)", (json.dumps(ids),)
        )
        # The patients of `add_vectors` have only their names.
        named = set() if stored else _named(snapshot, patients[identity].name)
        return {number for (number,) in found if number} | named

    return set() if identity == UNKNOWN else snapshot.remember(identity, compute)


def _named(snapshot: Snapshot, name: str) -> set[int]:
    return {number} if name and (number := snapshot.number(name)) else set()


def _loose_copies(snapshot: Snapshot, patients: set[int]) -> set[int]:
    """The pictures that name no patient, and are copies of any image of these."""
    named = sorted(number for number in patients if number > 0)
    if not (named and snapshot.remember("some unnamed", lambda: snapshot.array("patient").min() < 0)):
        return set()

    def compute() -> set[int]:
        found = snapshot.sql.execute(
            """SELECT copy.patient FROM identities
            CROSS JOIN items AS own ON own.identity = identities.id CROSS JOIN items AS copy USING (digest)
            WHERE identities.patient IN (SELECT value FROM json_each(?)) AND copy.patient < 0
            AND NOT EXISTS (SELECT 1 FROM items WHERE file = copy.file AND frame != copy.frame)""",
            (json.dumps(named),),
        )
        return {number for (number,) in found}

    return snapshot.remember(("copies", *named), compute)
