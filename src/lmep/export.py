"""Tables of items and their vectors: in Arrow, and written in chunks as CSV, Parquet or NPZ."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep import output
from lmep.errors import BadOption
from lmep.records import csv_cell
from lmep.text import encodable

CHUNK_VALUES = 4_000_000

Chunk = tuple[dict[str, list[Any]], NDArray[np.float32]]  #: columns by name, and the vectors of those rows


def check(path: Path, force: bool, inputs: Iterable[object] = ()) -> None:
    """Raise unless a table may be written to `path`."""
    if path.suffix.lower() not in _WRITERS:
        raise BadOption(f"{path} names no known format: end it in .csv, .parquet or .npz")
    output.check(path, output.FEATURES, force=force, inputs=inputs)


def write(chunks: Iterable[Chunk], names: Sequence[str], path: str | os.PathLike[str], force: bool) -> None:
    """Write the columns, then the features called `names`, in the format that `path` ends in."""
    check(Path(path), force)
    with output.writing(path, output.FEATURES, force=force) as scratch:
        _WRITERS[scratch.suffix.lower()](chunks, names, scratch)


def _plain(value: object) -> object:
    return encodable(value) if isinstance(value, str) else value


def table(
    columns: dict[str, list[Any]],
    vectors: NDArray[np.float32],
    names: Sequence[str],
    text: Callable[[object], object] = _plain,
) -> Any:
    import pyarrow as pa

    arrays = [pa.array(map(text, values), from_pandas=True) for values in columns.values()]
    # Only measures can be missing, and every chunk of a file must give them one type.
    arrays = [each.cast(pa.float64()) if 0 < each.null_count == len(each) else each for each in arrays]
    arrays += map(pa.array, np.ascontiguousarray(vectors.T))
    return pa.table(arrays, names=[*map(text, columns), *names])


def _write_csv(chunks: Iterable[Chunk], names: Sequence[str], path: Path) -> None:
    from pyarrow import csv

    with path.open("wb") as file:
        for chunk in chunks:
            header = csv.WriteOptions(include_header=file.tell() == 0)
            csv.write_csv(table(*chunk, names, csv_cell), file, header)


def _write_parquet(chunks: Iterable[Chunk], names: Sequence[str], path: Path) -> None:
    from pyarrow import parquet

    tables = (table(*chunk, names) for chunk in chunks)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
        writer.write_table(first)
        for later in tables:
            writer.write_table(later)


def _write_npz(chunks: Iterable[Chunk], names: Sequence[str], path: Path) -> None:
    # An array's header holds its length, so the vectors wait on disk until that is known.
    columns: dict[str, list[Any]] = {}
    with tempfile.TemporaryFile(dir=os.path.dirname(path)) as waiting, zipfile.ZipFile(path, "w") as archive:
        for more, vectors in chunks:
            waiting.write(vectors.astype("<f4").data)
            for key, values in more.items():
                columns.setdefault(key, []).extend(values)
        shape = (len(columns.get("path", ())), len(names))
        with archive.open("features.npy", "w", force_zip64=True) as member:
            np.lib.format.write_array_header_1_0(
                member, {"descr": "<f4", "fortran_order": False, "shape": shape}
            )
            waiting.seek(0)
            shutil.copyfileobj(waiting, member)
        renamed = {f"table_{k}" if k in ("features", "columns") else k: v for k, v in columns.items()}
        for key, values in (renamed | {"columns": list(names)}).items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.array(values), allow_pickle=False)


_WRITERS = {".csv": _write_csv, ".parquet": _write_parquet, ".npz": _write_npz}
