"""Read from the middle of a compressed volume, by seek points that were noted when it was indexed.

Deflate can be taken up again at the start of any block, given the 32 KB that came out before it: its
window. No inflater for Python tells where blocks start, but one in eight starts on a whole byte, and
those can be told by their header.
"""

import threading
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from isal import isal_zlib
from xxhash import xxh3_64, xxh3_64_intdigest, xxh3_128_digest

from lmep.errors import Unreadable
from lmep.reading.content import CORRUPT, Content
from lmep.reading.pixels import Array
from lmep.reading.seek_tables import SeekPoint, SeekStore, SeekTable, stores
from lmep.reading.streams import BARE, Unpacked, inflate, inflated, joined, raw, wrapper_of

WINDOW = 32_768
_LONGEST_SPAN = 32 << 20  # a span is checked in memory
_TRIAL = 4096  # bytes that a new point must give rightly
_SHORTEST_HEADER = 8
_STEP = 1 << 16
_NO_WINDOW = bytes(WINDOW)
# For four 3-bit lengths of codes, the share of all codes that they take, in 128ths.
_SHARES = np.array([0, 64, 32, 16, 8, 4, 2, 1])[np.arange(4096)[:, None] >> np.arange(0, 12, 3) & 7].sum(1)
_BY_FOUR = np.arange(0, 60, 12)[:, None]


class Deflated(Unpacked):
    """The `size` bytes that follow the first `skip` in the gzip or zlib data at `start` of a file."""

    def __init__(self, content: Content, start: int, skip: int, size: int) -> None:
        self._content, self._start, self._skip = content, start, skip
        self._recorder: _Recorder | None = None
        self._seeker: _Seeker | None = None
        super().__init__(lambda: joined([inflated(content, start)], skip, size), size)

    def record(self, spacing: int) -> None:
        """Note a seek point every `spacing` bytes or more. Call it before the first byte is read."""
        if self._size > 4 * spacing:
            self._recorder = _Recorder(self._content, self._start, spacing)
            self._pieces = joined([self._recorder.inflated()], self._skip, self._size)

    def table(self, header: str, hounsfield: bool) -> SeekTable | None:
        """The points in what was read, once the checksum has held; None if they would be of no use."""
        if not (self._verified and self._recorder):
            return None
        end = self._skip + max(self._made, self._passed)
        points = [point for point in self._recorder.points if point.position < end]
        if len(points) < 2 or max(point.length for point in points) > _LONGEST_SPAN:
            return None
        return SeekTable(self._key(header), hounsfield, points, self._recorder.windows[: len(points)])

    def find_table(self, header: str) -> SeekTable | None:
        """Read by seek points from now on, if an index has some for this content."""
        key = self._key(header)
        for store in reversed(list(stores.values())):
            if table := store.table(key):
                self._seeker = _Seeker(self._content, table, store)
                return table
        return None

    def array(self, start: int, length: int) -> Array:
        if self._seeker:
            with suppress(LookupError):
                return self._seeker.array(self._skip + start, length)
            self._seeker = None
            self.verify(start + length)
        return super().array(start, length)

    def _key(self, header: str) -> bytes:
        """The file's end holds the checksum of all its content."""
        content = self._content
        ends = content.span(0, 1024) + content.span(max(content.size - 64, 0), 64)
        return xxh3_128_digest(f"{header} {content.size} {self._start} {self._skip}".encode() + ends)


class _Recorder:
    """Inflates a file from its start, and notes seek points on the way."""

    def __init__(self, content: Content, start: int, spacing: int) -> None:
        self._content, self._start, self._spacing = content, start, spacing
        self._places = [(0, start)]  # of each point: in what comes out, and in the file
        self._position, self._window, self._promised = 0, b"", b""
        self.windows = [b""]
        self.points: list[SeekPoint] = []  #: each is complete when the next is found

    def inflated(self) -> Iterator[bytes]:
        misled = False
        for piece in inflate(self._cut_at_blocks(), wrapper_of(self._content, self._start)):
            misled |= not piece.startswith(self._promised[: len(piece)])
            self._position, self._promised = self._position + len(piece), self._promised[len(piece) :]
            self._window = (piece if len(piece) >= WINDOW else self._window + piece)[-WINDOW:]
            yield piece
        if misled:  # by something that only looked like a block
            self.points = []

    def _cut_at_blocks(self) -> Iterator[bytes]:
        """The inflater gives out all that it can before it asks for more, so a cut shows a position."""
        offset, digest = self._start, xxh3_64()
        for data in raw(self._content, self._start):
            due = self._position >= self._places[-1][0] + self._spacing
            if cut := due and block_start(data):
                yield data[: cut + _SHORTEST_HEADER]
                digest.update(data[:cut])
                self._complete(offset + cut, digest.intdigest())
                self._begin(offset + cut, data[cut : cut + 2 * _TRIAL])
                digest = xxh3_64(data[cut:])
                yield data[cut + _SHORTEST_HEADER :]
            else:
                digest.update(data)
                yield data
            offset += len(data)
        self._complete(offset, digest.intdigest())

    def _begin(self, offset: int, data: bytes) -> None:
        self._places.append((self._position, offset))
        self.windows.append(isal_zlib.compress(self._window, 1))
        self._promised = _trial(data, self._window) or b"nothing came out"

    def _complete(self, end: int, digest: int) -> None:
        position, offset = self._places[-1]
        self.points.append(SeekPoint(position, offset, end - offset, digest))


def block_start(data: bytes) -> int:
    """The first byte after the first at which a block with its own codes starts (RFC 1951, 3.2.7), or 0."""
    values, end = np.frombuffer(data, np.uint8), len(data) - 2 * _TRIAL
    for first in range(1, end, _STEP):
        last = min(first + _STEP, end)
        # Not the last block, of type 2, and with 29 or 30 codes for distances, as most of an image's have.
        likely = (values[first:last] & 7 == 4) & (values[first + 1 : last + 1] & 30 == 28)
        starts = likely.nonzero()[0] + first
        words = np.ndarray(last + 2, "<i8", data, strides=1)
        # Then come 4 to 19 lengths of codes, which must leave no code unused.
        lengths = words[starts + 2] >> 1 & (1 << 3 * (4 + (words[starts] >> 13 & 15))) - 1
        complete = _SHARES.take(lengths >> _BY_FOUR & 4095).sum(axis=0) == 128
        for start in starts[complete].tolist():
            if _trial(data[start : start + 2 * _TRIAL], _NO_WINDOW):
                return int(start)
    return 0


def _trial(data: bytes, window: bytes) -> bytes:
    """The first bytes that come out, if `data` starts with a block. zlib is stricter than ISA-L."""
    try:
        return zlib.decompressobj(BARE, window).decompress(data, _TRIAL)
    except zlib.error:
        return b""


class _Seeker:
    """Inflates from the nearest point, or goes on from the last read. Raises LookupError where it cannot."""

    def __init__(self, content: Content, table: SeekTable, store: SeekStore) -> None:
        self._content, self._table, self._store = content, table, store
        self._positions = [point.position for point in table.points]
        self._pieces: Iterator[bytes] = iter(())
        self._position, self._piece = -1, b""  # the last piece, and where it starts
        self._lock = threading.Lock()

    def array(self, start: int, length: int) -> Array:
        number, out, done = bisect_right(self._positions, start) - 1, np.empty(length, np.uint8), 0
        with self._lock:
            if (
                not 0 <= self._position <= start
                or self._position + len(self._piece) < self._positions[number]
            ):
                self._pieces = self._from(number)
                self._position, self._piece = self._positions[number], b""
            while True:
                part = np.frombuffer(self._piece, np.uint8)[start + done - self._position :][: length - done]
                out[done : done + len(part)] = part
                if (done := done + len(part)) == length:
                    return out
                position, self._position = self._position + len(self._piece), -1  # a failure starts afresh
                if not (piece := next(self._pieces, b"")):
                    raise LookupError("no seek point leads there")
                self._position, self._piece = position, piece

    def _from(self, number: int) -> Iterator[bytes]:
        points = self._table.points[number:]
        if not number:
            return inflate(_checked(self._content, points), wrapper_of(self._content, points[0].offset))
        try:
            packed = self._store.window(self._table.key, number)
            window = zlib.decompressobj().decompress(packed, WINDOW + 1)
        except zlib.error:
            window = b""
        if len(window) != WINDOW:
            raise LookupError("the index has lost the window")
        return inflate(_checked(self._content, points), BARE, window)


def _checked(content: Content, points: list[SeekPoint]) -> Iterator[bytes]:
    """These are the very bytes whose checksum held, so the rest of the file need not be read."""
    for point in points:
        data = content.span(point.offset, min(point.length, _LONGEST_SPAN))
        if xxh3_64_intdigest(data) != point.digest:
            raise Unreadable(CORRUPT)
        yield from (data[at : at + _STEP] for at in range(0, len(data), _STEP))
    if point.offset + point.length < content.size:
        raise LookupError("no seek point leads there")
