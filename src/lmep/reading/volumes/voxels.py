"""An array in a file, raw or compressed, of which only the part asked for is held in memory."""

import bz2
import io
import math
import tempfile
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, cast

import numpy as np
from isal import isal_zlib

from lmep.errors import Unreadable
from lmep.reading.pixels import Array
from lmep.reading.stored import GZIP, TRUNCATED, Stored, read_array

_PIECE = 1 << 18
_CHUNK = 8 << 20
_IN_MEMORY = 64 << 20


class Bytes(Protocol):
    def array(self, start: int, length: int) -> Array: ...


class Spool:
    """`size` bytes that can only be made in order. Each is made once, when first needed, and then kept.

    A large spool is kept in a nameless temporary file, which only this process can read.
    """

    def __init__(self, pieces: Iterator[bytes], size: int) -> None:
        self._pieces, self._size, self._made = pieces, size, 0
        self._failure: Exception | None = None
        self._lock = threading.Lock()
        file = io.BytesIO() if size <= _IN_MEMORY else tempfile.TemporaryFile()  # noqa: SIM115
        self._file = cast(io.BufferedIOBase, file)
        weakref.finalize(self, file.close)

    def array(self, start: int, length: int) -> Array:
        with self._lock:
            if self._made < start + length and not self._failure:
                try:
                    self._fill(start + length)
                except Exception as error:
                    self._failure = error
            if self._failure and (self._made < start + length or self._made >= self._size):
                raise self._failure
            return read_array(self._file, start, length)

    def _fill(self, stop: int) -> None:
        self._file.seek(self._made)
        while self._made < stop:
            if not (piece := next(self._pieces, b"")):
                raise Unreadable(TRUNCATED)
            try:
                self._made += self._file.write(piece)
            except OSError as error:
                raise Unreadable("no room to unpack it: free some space, or set TMPDIR") from error
        if self._made >= self._size:
            next(self._pieces, None)  # lets the decompressor reach its checksum


def raw(stored: Stored, start: int = 0) -> Iterator[bytes]:
    for at in range(start, stored.size, _PIECE):
        yield stored.span(at, _PIECE)


def inflated(stored: Stored, start: int = 0) -> Iterator[bytes]:
    """The content of gzip (of any number of members) or zlib data."""
    bits = 31 if stored.span(start, 2) == GZIP else 15
    inflater = isal_zlib.decompressobj(bits)
    for rest in raw(stored, start):
        while True:
            if inflater.eof:
                if not (rest := rest.lstrip(b"\0\r\n")):
                    break
                inflater = isal_zlib.decompressobj(bits)
            piece = inflater.decompress(rest, _PIECE)
            rest = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if piece:
                yield piece
            elif not rest:
                break


def bunzipped(stored: Stored, start: int = 0) -> Iterator[bytes]:
    with stored.open() as file:
        file.seek(start)
        with bz2.open(file) as content:
            while piece := content.read(_PIECE):
                yield piece


def parsed(stored: Stored, start: int, dtype: np.dtype[Any]) -> Iterator[bytes]:
    """Numbers written as text, as the bytes of `dtype`."""
    cut = b""
    for piece in raw(stored, start):
        *words, cut = (cut + piece).replace(b",", b" ").translate(_SPACES).split(b" ")
        if numbers := [float(word) for word in words if word]:
            yield np.array(numbers).astype(dtype).tobytes()
    if cut:
        yield np.array([float(cut)]).astype(dtype).tobytes()


_SPACES = bytes.maketrans(b"\t\r\n", b"   ")


def joined(parts: Sequence[Iterator[bytes]], skip: int, size: int) -> Iterator[bytes]:
    """`size` bytes of each part, after its first `skip`."""
    for part in parts:
        at = 0
        for piece in part:
            if wanted := piece[max(skip - at, 0) : max(skip + size - at, 0)]:
                yield wanted
            if (at := at + len(piece)) > skip + size:
                break
        if at < skip + size:
            raise Unreadable(TRUNCATED)


class Voxels:
    """An array whose last axis runs fastest, starting at `offset` in `source`."""

    def __init__(self, source: Bytes, offset: int, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self._source, self._offset = source, offset
        self.shape, self.dtype = tuple(shape), dtype
        self._strides = [math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))]

    def check_complete(self) -> None:
        end = self._offset + self._strides[0] * self.shape[0]
        if self._offset < 0 or (isinstance(self._source, Stored) and end > self._source.size):
            raise Unreadable(TRUNCATED)

    def is_one_span(self, axis: int, within: Sequence[int]) -> bool:
        """Whether one step along `axis` covers all of the axes `within`."""
        return all(other > axis or self.shape[other] == 1 for other in within)

    def section(self, ranges: Sequence[range]) -> Array:
        """The part that `ranges` select, one for each axis, as a new array."""
        sizes = [len(wanted) for wanted in ranges]
        start, last = (int(np.dot([wanted[end] for wanted in ranges], self._strides)) for end in (0, -1))
        if (length := last - start + self.dtype.itemsize) == math.prod(sizes) * self.dtype.itemsize:
            return self._source.array(self._offset + start, length).view(self.dtype).reshape(sizes)
        out = np.empty(sizes, self.dtype)
        self._copy(out, ranges, 0, self._offset)
        return out

    def _copy(self, out: Array, ranges: Sequence[range], axis: int, offset: int) -> None:
        wanted, stride = ranges[axis], self._strides[axis]
        inner = ranges[axis + 1 :]
        # Going one axis deeper costs a read for each step, and pays if it leaves most bytes unread.
        if inner and (stride > _CHUNK or (stride > 1 << 16 and 2 * len(inner[0]) < self.shape[axis + 1])):
            for number, step in enumerate(wanted):
                self._copy(out[number], ranges, axis + 1, offset + step * stride)
            return
        steps = max(_CHUNK // stride, 1)
        for first in range(0, len(wanted), steps):
            count = min(steps, len(wanted) - first)
            chunk = self._source.array(offset + wanted[first] * stride, count * stride).view(self.dtype)
            chunk = chunk.reshape(count, *self.shape[axis + 1 :])
            out[first : first + count] = chunk[:, *(slice(part.start, part.stop) for part in inner)]
