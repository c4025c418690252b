"""Write feature tables as they are computed: CSV, Parquet or NPZ."""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.batch.task import Described, tags_of
from lmep.errors import BadOption
from lmep.output import replacing
from lmep.records import cell, csv_cell
from lmep.text import encodable

CHUNK_VALUES = 4_000_000

Chunk = tuple[dict[str, list[Any]], NDArray[np.float32]]


def write_features(
    rows: Iterable[Described], names: Sequence[str], path: Path, tags: Sequence[str] = ()
) -> None:
    """Write a row for each frame: path, frame, patient, series, `tags`, then the features called `names`."""
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".npz": _write_npz}
    if path.suffix.lower() not in writers:
        raise BadOption(f"{path} names no known format: end it in .csv, .parquet or .npz")
    with replacing(path) as partial:
        writers[path.suffix.lower()](_chunks(iter(rows), len(names), tags), names, partial)


def _chunks(rows: Iterator[Described], length: int, tags: Sequence[str]) -> Iterator[Chunk]:
    while chunk := list(islice(rows, min(8192, max(1, CHUNK_VALUES // length)))):
        columns: dict[str, list[Any]] = {
            key: [getattr(row.info, key) for row in chunk] for key in ("path", "frame", "patient", "series")
        }
        told = [
            tags_of(row.annotation)
            | {"region": cell(row.annotation.region), "mask": row.annotation.mask or ""}
            for row in chunk
        ]
        for key in tags:
            columns[f"table_{key}" if key in columns else key] = [row.get(key, "") for row in told]
        yield columns, np.array([row.vectors[0] for row in chunk], np.float32)


def _tables(chunks: Iterable[Chunk], names: Sequence[str], for_spreadsheet: bool) -> Iterator[Any]:
    import pyarrow as pa

    def text(value: object) -> object:
        if for_spreadsheet:
            return csv_cell(value)
        return encodable(value) if isinstance(value, str) else value

    for columns, vectors in chunks:
        arrays = [pa.array(map(text, values)) for values in columns.values()]
        arrays += map(pa.array, np.ascontiguousarray(vectors.T))
        yield pa.table(arrays, names=[*map(text, columns), *names])


def _write_csv(chunks: Iterable[Chunk], names: Sequence[str], path: Path) -> None:
    from pyarrow import csv

    with path.open("wb") as file:
        for table in _tables(chunks, names, for_spreadsheet=True):
            csv.write_csv(table, file, csv.WriteOptions(include_header=file.tell() == 0))


def _write_parquet(chunks: Iterable[Chunk], names: Sequence[str], path: Path) -> None:
    from pyarrow import parquet

    tables = _tables(chunks, names, for_spreadsheet=False)
    for first in tables:
        with parquet.ParquetWriter(path, first.schema, use_dictionary=False) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)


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
