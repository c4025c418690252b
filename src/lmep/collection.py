"""Items beside their vectors: what everything that learns or reports takes."""

import html
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep import export
from lmep.copies.thumbnails import Thumbnails
from lmep.descriptors import Recipe, lookup
from lmep.errors import LmepError
from lmep.items import Item, Skipped
from lmep.reading import View
from lmep.reading.lesions.measures import MEASURES
from lmep.records import cell, html_table
from lmep.text import count
from lmep.vectors import spool

LEADING = ("path", "frame", "patient", "series")
TABLE_COLUMNS = ("label", "split", "region", "mask")
_CHUNK = 4096


@dataclass(frozen=True, eq=False, repr=False)
class Collection:
    """Described images: a sequence of `items`, and a matrix of `vectors` with a row for each.

    `lmep.features` and `Index.collection` make one. `evaluate`, `train` and `audit` take one.

    Parameters
    ----------
    recipe : Recipe
        How the images were read and described.
    items : sequence of Item
    matrix, rows : arrays
        The vectors are these `rows` of `matrix`; by default, all.
    columns : tuple of str
        What a table of the items shows beside the vectors.
    sources : tuple of str
        The files and folders that the items came from.
    skipped : tuple of Skipped
        What gave no vector, and why.
    seconds : float, optional
        The usual time that describing an image took.
    thumbnails : optional
        What the search for copies needs, if that was kept while describing.

    Returns
    -------
    Collection

    Examples
    --------
    >>> found = lmep.features("lmep-demo/images/cell", "lmep")
    >>> found.vectors.shape == (len(found), 177)
    True
    """

    recipe: Recipe
    items: Sequence[Item]
    matrix: NDArray[np.float32]
    rows: NDArray[np.intp] | None = None
    columns: tuple[str, ...] = field(default=LEADING, kw_only=True)
    sources: tuple[str, ...] = field(default=(), kw_only=True)
    skipped: tuple[Skipped, ...] = field(default=(), kw_only=True)
    seconds: float | None = field(default=None, kw_only=True)
    thumbnails: Thumbnails | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def vectors(self) -> NDArray[np.float32]:
        """Items x length, float32. A large matrix is mapped from disk, not held in memory."""
        if self.rows is None or np.array_equal(self.rows, np.arange(len(self.matrix))):
            return self.matrix
        if self.rows.size * self.matrix[:1].nbytes <= spool.IN_MEMORY_BYTES:
            return np.asarray(self.matrix[self.rows])
        gathered = spool.Spool(self.matrix.shape[1])
        for start in range(0, len(self.rows), _CHUNK):
            gathered.append(self.matrix[self.rows[start : start + _CHUNK]])
        return gathered.matrix()

    def take(self, rows: ArrayLike | slice) -> "Collection":
        """The collection of some rows. Nothing is copied.

        Parameters
        ----------
        rows : numbers, a slice, or a boolean for each row

        Returns
        -------
        Collection

        Examples
        --------
        >>> found = lmep.features("lmep-demo/images", "lbp")
        >>> len(found.take([item.modality == "CT" for item in found.items]))
        16
        """
        chosen = np.arange(len(self))[rows if isinstance(rows, slice) else _as_index(rows)]
        items = self.items
        return replace(
            self,
            items=items.take(chosen) if isinstance(items, LazyItems) else [items[row] for row in chosen],
            rows=chosen if self.rows is None else self.rows[chosen],
        )

    def view(self, row: int) -> View:
        """The pixels of one item, from its source, which must not have changed.

        Parameters
        ----------
        row : int

        Returns
        -------
        View
            The whole `frame`, and the `mask` and `region` that were taken of it.

        Examples
        --------
        >>> lmep.features("lmep-demo/query.dcm").view(0).frame.modality
        'CT'
        """
        return self.items[row].view(self.recipe.plane)

    def to_arrow(self) -> Any:
        """An Arrow table of the items' `columns`, then a named column for each value of the vectors.

        Returns
        -------
        pyarrow.Table

        Examples
        --------
        >>> lmep.features("lmep-demo/query.dcm", "lbp").to_arrow().column_names[:4]
        ['path', 'frame', 'patient', 'series']
        """
        return export.table(self._columns(self.items), self.vectors, self._names)

    def to_pandas(self) -> Any:
        """The table of `to_arrow`, for pandas, which must be installed.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> lmep.features("lmep-demo/images/cell", "lbp").to_pandas().shape
        (16, 63)
        """
        return self.to_arrow().to_pandas()

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write the table of `to_arrow`.

        Parameters
        ----------
        path : path
            Ending in .csv, .parquet or .npz.
        force : bool
            Replace a file that is no such table.

        Examples
        --------
        >>> lmep.features("lmep-demo/images/cell", "lbp").save("cells.csv")
        """
        step = max(1, min(8192, export.CHUNK_VALUES // self.matrix.shape[1]))
        parts = (self.take(slice(start, start + step)) for start in range(0, max(len(self), 1), step))
        export.write(((self._columns(part.items), part.vectors) for part in parts), self._names, path, force)

    def __repr__(self) -> str:
        length = self.matrix.shape[1]
        return f"<Collection: {count(len(self), 'item')} x {length:,} values of {self.recipe.descriptor}>"

    def _repr_html_(self) -> str:
        shown = self._columns(self.items[:10])
        rows = [list(shown), *zip(*shown.values(), strict=True), *[["…"]] * (len(self) > 10)]
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{html_table(rows)}"

    @property
    def _names(self) -> list[str]:
        return lookup(self.recipe.descriptor).columns()

    def _columns(self, items: Sequence[Item]) -> dict[str, list[Any]]:
        """A column of the label table that has the name of one of ours becomes `table_NAME`."""
        items, columns = list(items), dict[str, list[Any]]()
        for name in self.columns:
            if self.recipe.lesions and name in MEASURES and name not in columns:
                values: list[Any] = [_number((item.measures or {}).get(name)) for item in items]
            elif name in columns or name not in (*LEADING, "label", "region", "mask", "segment"):
                values = [item.columns.get(name, "") for item in items]
            elif name in LEADING:
                values = [getattr(item, name) for item in items]
            else:
                values = [_text((item.part.record() | {"label": item.label})[name]) for item in items]
            columns[f"table_{name}" if name in columns else name] = values
        return columns


class LazyItems(Sequence[Item]):
    """Items that are loaded by their ids only when asked for, so that a million cost nothing to open."""

    def __init__(self, ids: NDArray[np.int64], load: Callable[[list[int]], list[Item]]) -> None:
        self.ids, self._load = ids, load

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Item]:
        for start in range(0, len(self), _CHUNK):
            ids = self.ids[start : start + _CHUNK].tolist()
            if len(items := self._load(ids)) < len(ids):
                raise LmepError("items have left the index since this collection was taken: take it again")
            yield from items

    @overload
    def __getitem__(self, row: int) -> Item: ...
    @overload
    def __getitem__(self, row: slice) -> "LazyItems": ...
    def __getitem__(self, row: int | slice) -> "Item | LazyItems":
        return self.take(row) if isinstance(row, slice) else next(iter(self.take([row])))

    def take(self, rows: Any) -> "LazyItems":
        return LazyItems(self.ids[rows], self._load)


def columns_of(
    recipe: Recipe, table: Sequence[str] | None, segments: bool = False, tiles: bool = False
) -> tuple[str, ...]:
    """What a table of items shows. `table` names a label table's other columns, if there is one."""
    own = [*(() if table is None else TABLE_COLUMNS), *["region"] * tiles, *["segment"] * segments]
    own += ["mask", "segment", *MEASURES] if recipe.lesions else []
    return (*LEADING, *dict.fromkeys(own), *(table or ()))


def _number(value: float | None) -> float:
    return np.nan if value is None else value


def _as_index(rows: ArrayLike) -> NDArray[Any]:
    return np.atleast_1d(rows) if np.size(rows) else np.empty(0, np.intp)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else str(cell(value))
