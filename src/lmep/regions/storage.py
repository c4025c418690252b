"""What `--regions` keeps of each frame, in append-only files beside the vectors. It loads no Numba."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.collection import LazyItems
from lmep.descriptors import Recipe
from lmep.reading.frame import Box
from lmep.vectors.rowfile import RowFile

#: Raised whenever the same frame would give other windows or landmarks, or they are laid out anew.
VERSION = 1
SIZES = (32, 64, 128, 256)  #: the sides of the windows, in pixels after any resampling
CODE_BYTES = 64


class Layer(NamedTuple):
    """Codes and where they lie: the windows of one size, by their centres, or the landmarks."""

    codes: NDArray[Any]  #: (n, 64) bytes for windows, and (n, 1) uint64 for landmarks
    points: NDArray[np.int32]  #: (n, 2): x and y in the original pixels


class Extent(NamedTuple):
    """The part of a frame in which hits may lie."""

    area: Box  #: all of the frame, or its annotated part
    shape: tuple[int, int]  #: rows and columns of the frame
    resampled: tuple[int, int]


class RegionCodes(NamedTuple):
    """All that is kept for one row of vectors: a layer for each of `SIZES`, then the landmarks."""

    extent: Extent
    layers: Sequence[Layer]


LANDMARKS = len(SIZES)  #: the number of their layer
_KINDS = (*((f"windows-{size}", "u1", CODE_BYTES) for size in SIZES), ("landmarks", "<u8", 1))

#: Stands for a vector that came without an image.
NO_CODES = RegionCodes(
    Extent(Box(0, 0, 0, 0), (0, 0), (0, 0)),
    [Layer(np.empty((0, width), dtype), np.empty((0, 2), np.int32)) for _, dtype, width in _KINDS],
)


class RegionTable:
    """The codes of the first rows of a store, read from disk on demand."""

    def __init__(self, table: NDArray[np.int64], layers: Sequence[Layer]) -> None:
        self.layers = layers
        self._ends, self._extents = np.split(table, [len(layers)], axis=1)

    @classmethod
    def of(cls, rows: Sequence[RegionCodes]) -> "RegionTable":
        """A table in memory."""
        ends = np.cumsum([[len(layer.points) for layer in row.layers] for row in rows], axis=0)
        same = zip(*(row.layers for row in rows), strict=True)
        layers = [Layer(*map(np.concatenate, zip(*parts, strict=True))) for parts in same]
        return cls(np.hstack([ends, [np.concatenate(row.extent) for row in rows]]), layers)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, row: int) -> RegionCodes:
        return RegionCodes(self.extent(row), [self.layer(number, row) for number in range(len(self.layers))])

    def ends(self, number: int) -> NDArray[np.int64]:
        """Where each row's part of a layer ends, and the next row's starts."""
        return np.array(self._ends[:, number])

    def layer(self, number: int, row: int) -> Layer:
        part = slice(self._ends[row - 1, number] if row else 0, self._ends[row, number])
        return Layer(self.layers[number].codes[part], self.layers[number].points[part])

    def surroundings(self, rows: ArrayLike, points: ArrayLike) -> NDArray[np.float32]:
        """For a point (x, y) in each of `rows`, the codes of the nearest window of every size, in a row."""
        from lmep.kernels.cells import nearest_points

        rows, places = np.asarray(rows, np.intp), np.array(points, np.float32).reshape(-1, 2)
        found = np.zeros((len(rows), len(SIZES), CODE_BYTES), np.float32)
        nearest = np.empty(len(rows), np.int64)
        for number, (codes, centres) in enumerate(self.layers[: len(SIZES)]):
            centres = centres.view()
            centres.flags.writeable = False  # one compiled kernel then serves files and arrays
            starts = np.where(rows > 0, self._ends[rows - 1, number], 0)
            nearest_points(centres, starts, self._ends[rows, number], places, nearest)
            found[nearest >= 0, number] = codes[nearest[nearest >= 0]]
        return found.reshape(len(rows), len(SIZES) * CODE_BYTES)

    def extent(self, row: int) -> Extent:
        *area, rows, columns, new_rows, new_columns = self._extents[row].tolist()
        return Extent(Box(*area), (rows, columns), (new_rows, new_columns))

    def sizes(self) -> NDArray[np.int64]:
        """The width and height of each row's area."""
        return self._extents[:, 2:4]


class Regions(NamedTuple):
    """What a search by region looks through: an item and its codes for each row."""

    recipe: Recipe
    table: RegionTable
    items: LazyItems


class RegionStore:
    """The codes of each row of a `VectorStore`, under the same rules. Opening reads nothing.

    There is one writer. It first calls `truncate` with the number of rows that were committed, and `flush`
    before it commits more. Readers, in any thread or process, pass the committed number to `view`.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._layers = [
            (
                RowFile(Path(folder, f"{name}.codes"), dtype, width),
                RowFile(Path(folder, f"{name}.xy"), "<i4", 2),
            )
            for name, dtype, width in _KINDS
        ]
        self._table = RowFile(Path(folder, "surveys.i64"), "<i8", len(_KINDS) + 8)  # layers' ends, and extent

    def append(self, rows: Sequence[RegionCodes]) -> None:
        if not rows:
            return
        added = RegionTable.of(rows)
        ends = added._ends + np.array([len(points) for _, points in self._layers])
        for (codes, points), layer in zip(self._layers, added.layers, strict=True):
            codes.append(layer.codes)
            points.append(layer.points)
        self._table.append(np.hstack([ends, added._extents]))

    def flush(self) -> None:
        """Make the rows so far durable."""
        for codes, points in self._layers:
            codes.flush()
            points.flush()
        self._table.flush()

    def truncate(self, count: int) -> None:
        """Drop all but the first `count` rows."""
        self._table.truncate(count)
        for (codes, points), end in zip(self._layers, self._ends(count), strict=True):
            codes.truncate(end)
            points.truncate(end)

    def view(self, count: int) -> RegionTable:
        ends = zip(self._layers, self._ends(count), strict=True)
        layers = [Layer(codes.view(end), points.view(end)) for (codes, points), end in ends]
        return RegionTable(self._table.view(count), layers)

    def _ends(self, count: int) -> list[int]:
        return [
            int(self._table.view(count)[-1, number]) if count else 0 for number in range(len(self._layers))
        ]
