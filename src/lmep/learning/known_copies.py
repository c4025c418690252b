"""What the last full search for copies found in an index or a `Collection`, so that it is decoded once."""

import json
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from lmep import __version__
from lmep.collection import Collection
from lmep.items import Item

FILE = "copies.json"  #: in the folder of an index

_of_collections = weakref.WeakKeyDictionary[Collection, str]()


class KnownCopies:
    """It holds numbers only, under a hash of the items that were compared. Other sources keep nothing."""

    def __init__(self, source: object, items: Sequence[Item]) -> None:
        folder = getattr(source, "folder", None)
        self._file = folder / FILE if isinstance(folder, Path) else None
        self._collection = source if isinstance(source, Collection) else None
        facts = [__version__, *((item.id, item.digest, item.patient) for item in items)]
        self._key = xxh3_128_hexdigest(ascii(facts).encode())

    def recall(self) -> tuple[list[int], list[bool]] | None:
        """Each item's group, and whether it has a near copy."""
        with suppress(OSError, ValueError, LookupError, TypeError):  # none yet, other items, or half written
            groups, near = json.loads(self._text())[self._key]
            return groups, near
        return None

    def _text(self) -> str:
        if self._collection is not None:
            return _of_collections[self._collection]
        return self._file.read_text() if self._file else ""

    def keep(self, groups: list[int], near: list[bool]) -> None:
        text = json.dumps({self._key: [groups, near]})
        if self._collection is not None:
            _of_collections[self._collection] = text
        elif self._file:
            with suppress(OSError):  # a read-only index is searched each time
                self._file.touch(0o600)
                self._file.write_text(text)
