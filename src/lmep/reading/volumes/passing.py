"""The slices of a compressed volume as they come out, so that it is never unpacked as a whole."""

import threading
from collections import deque
from collections.abc import Container, Iterator

from lmep.reading.pixels import Array

_AHEAD = 6  # blocks; the inflater gives them in bursts


class Passing:
    """Blocks of one size that go by. A thread can read the one that it took last, and any that is `kept`."""

    def __init__(self, blocks: Iterator[Array], kept: Container[int]) -> None:
        self._blocks, self._wanted = enumerate(blocks), kept
        self._kept: dict[int, Array] = {}
        self._ready: deque[tuple[int, Array]] = deque()
        self._lock, self._own, self._ended = threading.Lock(), threading.local(), False

    def __iter__(self) -> Iterator[int]:
        """The numbers of the blocks that this thread takes. Whoever is free unpacks ahead for all."""
        while self._ready or not self._ended:
            while len(self._ready) < _AHEAD and not self._ended and self._lock.acquire(not self._ready):
                try:
                    self._unpack()
                finally:
                    self._lock.release()
            try:
                number, self._own.block = self._ready.popleft()
            except IndexError:
                continue
            yield number

    def _unpack(self) -> None:
        if not (taken := next(self._blocks, None)):
            self._ended = True
            return
        number, block = taken
        if number in self._wanted:
            self._kept[number] = block.copy()
        self._ready.append(taken)

    def array(self, start: int, length: int) -> Array:
        """A whole block."""
        kept = self._kept.get(start // length)
        block: Array = self._own.block if kept is None else kept.copy()
        return block
