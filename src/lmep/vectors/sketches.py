"""A compact copy of the vectors, from which a lower bound on each distance can be read."""

from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.vectors.lower_bounds import GEOMETRIES, Floats
from lmep.vectors.rowfile import RowFile
from lmep.workers.threads import in_threads

VERSION = 1
SEGMENT = 1 << 15  # rows that are sketched together, on axes of their own

_TILE = 64  # rows whose codes are interleaved for the kernel
_SAMPLE = 1024  # rows that the axes are fitted to
_CHUNK_BYTES = 1 << 19  # vectors that are encoded at once, within the cache
_UNDERFLOW = 1e-15  # more than squares that underflow can take from a norm
_PAYBACK = 64  # sketching rows takes about as long as scanning them this often
_FEWEST_VALUES = 1 << 20  # a shorter tail is scanned in less time than bounds take to set up


class Sketches:
    """One record for each whole segment of `vectors`, which never changes once it is written.

    A row's codes are its place on the segment's axes, rounded to bytes. Its slack is how far that moved it.
    The rows after the last record, the tail, get one in memory once they have been searched often.
    """

    def __init__(self, folder: Path, vectors: RowFile, distance: str) -> None:
        self._vectors, self._geometry, self._segment = vectors, GEOMETRIES[distance], SEGMENT
        self._width = width = min(vectors.width, 64 if vectors.width <= 512 else 128)
        # Twice the worst relative error of any single-precision sum that a bound or a distance rests on.
        self._rounding = (vectors.width + 64) * 2**-23 * width ** (1 - 1 / self._geometry.norm)
        self._file = RowFile(folder / f"sketches-{distance}.v{VERSION}", self._layout(SEGMENT), 1)
        self._tail: tuple[range, NDArray[Any]] | None = None
        self._scanned, self._sketching = 0, Lock()

    def extend(self, count: int) -> None:
        """Sketch the whole segments among the first `count` rows that have no record yet."""
        if starts := range(len(self._file) * self._segment, count - self._segment + 1, self._segment):
            with _one_blas_thread():
                for record in in_threads(self._sketch, [range(at, at + self._segment) for at in starts]):
                    self._file.append_whole(record)

    def truncate(self, count: int) -> None:
        """Drop for good the records that reach past `count` rows, so that these may be written anew."""
        self._tail = None
        if len(self._file) > count // self._segment:
            self._file.truncate(count // self._segment)
            self._file.flush()

    def _layout(self, rows: int) -> np.dtype[Any]:
        length, width = self._vectors.width, self._width
        fields = [
            ("codes", "u1", (rows // _TILE, width, _TILE)),
            ("slack", "<f4", (rows,)),
            ("centre", "<f4", (length,)),
            ("axes", "<f4", (length, width)),
            ("low", "<f4", (width,)),
            ("step", "<f4", (width,)),
            ("peak", "<f4", ()),
        ]
        return np.dtype([*fields, ("padding", "u1", (64 - np.dtype(fields).itemsize % 64,))])

    def _sketch(self, rows: range) -> NDArray[Any]:
        geometry, record = self._geometry, np.zeros((), self._layout(len(rows)))
        sample = geometry.embed(self._vectors.read(rows[:: max(1, len(rows) // _SAMPLE)]))
        record["centre"] = centre = np.median(sample[::16], axis=0).astype(np.float32)
        sample -= centre
        record["axes"] = axes = geometry.fit_axes(sample, self._width)
        record["low"], record["step"] = low, step = _scale(geometry.project(sample, axes))
        shared = self._rounding * (255 * geometry.lengths(step) + 2 * geometry.lengths(centre)) + _UNDERFLOW

        chunk = max(1, _CHUNK_BYTES // (4 * self._vectors.width * _TILE)) * _TILE
        for first in range(0, len(rows), chunk):
            points = geometry.embed(self._vectors.read(rows[first : first + chunk]))
            places = (geometry.project(points - centre, axes) - low) / step
            codes = np.rint(places).clip(0, 255)
            moved = geometry.lengths((places - codes) * step)
            slack = moved + self._rounding * (moved + geometry.lengths(points)) + shared
            tiles = codes.astype(np.uint8).reshape(-1, _TILE, self._width).transpose(0, 2, 1)
            record["codes"][first // _TILE : (first + chunk) // _TILE] = tiles
            record["slack"][first : first + chunk] = slack
            record["peak"] = max(record["peak"], points.max())
        return record

    def bound(
        self, queries: Floats, start: int, allowed: NDArray[np.bool_], lower: Floats, floors: Floats
    ) -> int:
        """Bound the distances from each query to the rows from `start` on, as far as records cover them.

        Parameters
        ----------
        queries : array, (queries, length)
        start : int
            The first row of a segment.
        allowed : bool array
            One for each row in question. A row that is not allowed gets the bound NaN.
        lower, floors : arrays, (queries, blocks, rows in a block) and (queries, blocks)
            Take the bounds, and the least of each block.

        Returns
        -------
        int
            The number of rows that were bounded.
        """
        size, block, covered = self._segment, lower.shape[2], 0
        if len(allowed) >= size:
            records = self._file.view(min(len(self._file), (start + len(allowed)) // size))
            covered = self._fill(records[start // size :, 0], queries, allowed, lower, floors)
        rest = range(start + covered, start + len(allowed) // block * block)
        if len(rest) < size and (tail := self._tail_record(rest, len(queries))) is not None:
            done = covered // block
            covered += self._fill(tail, queries, allowed[covered:], lower[:, done:], floors[:, done:])
        return covered

    def _tail_record(self, rows: range, queries: int) -> NDArray[Any] | None:
        """A record of `rows`, or of the first of them. It is made once scans have cost as much."""
        if len(rows) * self._vectors.width < _FEWEST_VALUES:
            return None
        held, record = self._tail or (range(0), None)
        if held.start != rows.start or held.stop > rows.stop:
            held, record = range(0), None
        self._scanned += queries * (len(rows) - len(held))
        if self._scanned > _PAYBACK * len(rows) and self._sketching.acquire(blocking=False):
            try:
                with _one_blas_thread():
                    record = self._sketch(rows)[None]
                self._tail, self._scanned = (rows, record), 0
            finally:
                self._sketching.release()
        return record

    def _fill(
        self,
        records: NDArray[Any],
        queries: Floats,
        allowed: NDArray[np.bool_],
        lower: Floats,
        floors: Floats,
    ) -> int:
        """`bound`, for the rows of some records that follow one another."""
        from lmep.kernels.bounds import lower_bounds

        geometry, size = self._geometry, int(records["slack"].shape[1])
        points = geometry.embed(queries)
        targets = (
            geometry.project(points - records["centre"][:, None], records["axes"]) - records["low"][:, None]
        )
        peaks = np.maximum(records["peak"][:, None], points.max(axis=1))
        terms = np.empty((*peaks.shape, 3), np.float32)
        terms[..., 0] = self._rounding * geometry.lengths(points)
        terms[..., 1] = geometry.slope(peaks) * (1 - self._rounding) ** 2
        terms[..., 2] = self._rounding if geometry.squared else 0

        fill, blocks = lower_bounds(geometry.norm, geometry.squared), size // lower.shape[2]
        for i, sketch in enumerate(zip(records["codes"], records["slack"], records["step"], strict=True)):
            wanted, part = allowed[i * size : (i + 1) * size], slice(i * blocks, (i + 1) * blocks)
            for q in range(len(queries)):  # all but the first find the record in the cache
                fill(*sketch, targets[i, q], terms[i, q], wanted, lower[q, part], floors[q, part])
        return len(records) * size


def _one_blas_thread() -> Any:
    """On busy cores, the threads of BLAS make the small products of sketching ten times slower."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def _scale(places: Floats) -> tuple[Floats, Floats]:
    """For each axis, the place of code 0 and the step between codes, to cover a sample with room to spare.

    Outliers must not coarsen the steps of all rows: they are clipped, and pay with their own slack.
    """
    least, low, high, most = np.sort(places, axis=0)[[0, 10, -11, -1]]
    low, high = np.maximum(least, low - 2 * (high - low)), np.minimum(most, high + 2 * (high - low))
    spare = (high - low) / 5
    return low - spare, np.maximum((high - low + 2 * spare) / 255, 1e-20)
