"""Bytes that can only be made in order: decompressed, or parsed from text."""

import bz2
import io
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
from isal import igzip_lib

from lmep.errors import Unreadable
from lmep.reading.content import CORRUPT, GZIP, HEAD, TRUNCATED, Content, read_array
from lmep.reading.pixels import Array

MOST_INFLATION = 1032  #: deflate packs no more bytes than this into one
BARE, _ZLIB, _GZIP = -15, 15, 31  # how zlib names what is wrapped round deflate
_FLAGS = {BARE: igzip_lib.DECOMP_DEFLATE, _ZLIB: igzip_lib.DECOMP_ZLIB, _GZIP: igzip_lib.DECOMP_GZIP}

_PIECE = 1 << 18
_READ = 8 * _PIECE  # each call to the system lets go of the GIL, and waits to get it back
_IN_MEMORY = 64 << 20


class Unpacked:
    """`size` bytes that `make` gives in order. Each is made when first needed, and then kept.

    A large one is kept in a nameless temporary file, which only this process can read.
    """

    def __init__(self, make: Callable[[], Iterator[bytes]], size: int) -> None:
        self._make, self._pieces, self._size, self._made = make, make(), size, 0
        self._passed = 0  # bytes that `blocks` gave
        self._failure: Exception | None = None
        self._lock, self._verified = threading.Lock(), False
        file = io.BytesIO() if size <= _IN_MEMORY else tempfile.TemporaryFile()  # noqa: SIM115
        self._file = cast(io.BufferedIOBase, file)
        weakref.finalize(self, file.close)

    def array(self, start: int, length: int) -> Array:
        with self._lock:
            self._advance(start + length, to_end=False)
            return read_array(self._file, start, length)

    def verify(self, keep: int | None = None) -> None:
        """Go on to the end, where the checksum is. What follows the first `keep` bytes is not kept."""
        with self._lock:
            self._advance(self._size if keep is None else keep, to_end=True)

    def blocks(self, length: int) -> Iterator[Array]:
        """All the bytes in new arrays of that `length`, up to the checksum. No more of them are kept."""
        pieces = chain([self.array(0, self._made)], (np.frombuffer(each, np.uint8) for each in self._pieces))
        self._pieces, block, filled = self._afresh(), np.empty(length, np.uint8), 0
        for piece in pieces:
            while taken := min(len(piece), length - filled):
                block[filled : filled + taken], piece = piece[:taken], piece[taken:]
                if not (filled := (filled + taken) % length):
                    yield block
                    block = np.empty(length, np.uint8)
        self._verified, self._passed = True, self._size

    def _afresh(self) -> Iterator[bytes]:
        return joined([self._make()], self._made, max(self._size - self._made, 0))

    def _advance(self, stop: int, to_end: bool) -> None:
        if not self._failure:
            try:
                self._fill(stop)
                if to_end and not self._verified:
                    if self._made + sum(map(len, self._pieces)) < self._size:
                        raise Unreadable(TRUNCATED)
                    self._pieces, self._verified = self._afresh(), True
            except Exception as error:
                self._failure = error
        if self._failure:
            raise self._failure.with_traceback(None)

    def _fill(self, stop: int) -> None:
        while self._made < stop:
            if not (piece := next(self._pieces, b"")):
                raise Unreadable(TRUNCATED)
            try:
                self._file.seek(self._made)
                self._made += self._file.write(piece)
            except OSError as error:
                raise Unreadable("no room to unpack it: free some space, or set TMPDIR") from error


def raw(content: Content, start: int = 0, at_once: int = _READ) -> Iterator[bytes]:
    for at in range(start, content.size, at_once):
        data = content.span(at, at_once)
        yield from (data[own : own + _PIECE] for own in range(0, len(data), _PIECE))


def inflated(content: Content, start: int = 0, *, bare: bool = False) -> Iterator[bytes]:
    """The content of gzip (of any number of members) or zlib data; or of `bare` deflate, with no checksum."""
    return inflate(raw(content, start), BARE if bare else wrapper_of(content, start))


def wrapper_of(content: Content, start: int) -> int:
    return _GZIP if content.span(start, 2) == GZIP else _ZLIB


def inflate(data: Iterable[bytes], bits: int, window: bytes = b"", most: int = 4 * _PIECE) -> Iterator[bytes]:
    """Pieces of at `most` so many bytes. `window` is what came out before, if `data` starts midway."""
    # Unlike `decompressobj`, it makes room for a whole piece at once, and so lets go of the GIL only once.
    inflater = igzip_lib.IgzipDecompressor(_FLAGS[bits], zdict=window)
    for rest in data:
        while True:
            if inflater.eof:
                if not (rest := rest.lstrip(b"\0\r\n")):
                    break
                if bits != _GZIP or not GZIP.startswith(rest[:2]):  # a trailer, which gzip ignores too
                    return
                inflater = igzip_lib.IgzipDecompressor(_FLAGS[bits])
            try:
                piece = inflater.decompress(rest, most)
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise Unreadable(CORRUPT) from error
            rest = inflater.unused_data if inflater.eof else b""
            if piece:
                yield piece
            if not (rest or inflater.eof or len(piece) == most):
                break
    if not (inflater.eof or bits == BARE):
        raise Unreadable(TRUNCATED)


def inflated_head(content: Content) -> bytes:
    """Enough of the start of a gzipped file to hold a header."""
    head, pieces = b"", inflate(raw(content, 0, HEAD), _GZIP, most=4096)
    while len(head) < 1024 and (piece := next(pieces, b"")):
        head += piece
    return head


def bunzipped(content: Content, start: int = 0) -> Iterator[bytes]:
    with content.open() as file:
        file.seek(start)
        with bz2.open(file) as unpacked:
            while piece := unpacked.read(_PIECE):
                yield piece


def parsed(content: Content, start: int, dtype: np.dtype[Any]) -> Iterator[bytes]:
    """Numbers written as text, as the bytes of `dtype`."""
    cut = b""
    for piece in raw(content, start):
        *words, cut = (cut + piece).replace(b",", b" ").translate(_SPACES).split(b" ")
        if numbers := [float(word) for word in words if word]:
            yield np.array(numbers).astype(dtype).tobytes()
    if cut:
        yield np.array([float(cut)]).astype(dtype).tobytes()


_SPACES = bytes.maketrans(b"\t\r\n", b"   ")


def joined(parts: Sequence[Iterator[bytes]], skip: int, size: int) -> Iterator[bytes]:
    """`size` bytes of each part, after its first `skip`. Each is read to its end, to reach its checksum."""
    for part in parts:
        at = 0
        for piece in part:
            if wanted := piece[max(skip - at, 0) : max(skip + size - at, 0)]:
                yield wanted
            at += len(piece)
        if at < skip + size:
            raise Unreadable(TRUNCATED)
