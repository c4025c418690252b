"""Any table as lines of text cells: CSV, a workbook, or a table in memory."""

import csv
import datetime
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from lmep.errors import BadOption, LmepError

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BLANKS = " \0\u200b\ufeff"  # what exports and pasting leave around a cell, unseen

Lines = Iterator[tuple[int, list[str]]]


class Sheet(NamedTuple):
    """One way to read a table: a sheet of a workbook, or text under one delimiter."""

    lines: Lines  #: each with its number
    sheet: str = ""
    delimiter: str = ""


def grids_of_file(path: str, errors: str = "strict") -> list[Sheet]:
    """`errors` says what becomes of bytes that are not UTF-8, as for `open`."""
    try:
        with open(path, "rb") as file:
            data = file.read()
        if data.startswith(_WORKBOOK):
            return _sheets(path, data)
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors).readlines()
    except OSError as error:
        raise LmepError(f"cannot read the label table {path}: {str(error.strerror).lower()}") from error
    except UnicodeDecodeError as error:
        raise LmepError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8', or as a workbook") from error
    return [Sheet(_text_lines(path, text, delimiter), delimiter=delimiter) for delimiter in ",;\t|"]


def grid_in_memory(table: Any) -> Sheet:
    """A pandas or Arrow table, a mapping of columns, or labels alone. Its rows count from 0."""
    columns: Iterable[tuple[Any, Any]]
    if hasattr(table, "iloc") and table.ndim == 2:
        index = [name for name in table.index.names if name and name not in table.columns]
        columns = [*((name, table.index.get_level_values(name)) for name in index), *table.items()]
    elif isinstance(table, Mapping):
        columns = table.items()
    elif hasattr(table, "__arrow_c_stream__") and hasattr(table, "schema"):
        import pyarrow as pa

        table = pa.table(table)
        columns = zip(table.column_names, (column.to_pylist() for column in table.columns), strict=True)
    else:
        columns = [("label", table.to_pylist() if hasattr(table, "to_pylist") else table)]
    try:
        lines = zip(*([name, *_column(cells)] for name, cells in columns), strict=True)
        return Sheet(enumerate([list(map(_as_text, line)) for line in lines], -1))
    except (TypeError, ValueError):
        raise BadOption(
            "`labels` takes a path, a pandas or Arrow table, or a mapping of equally long columns of "
            f"text and numbers, not this {type(table).__name__}"
        ) from None


def _column(cells: Any) -> Iterable[Any]:
    if isinstance(cells, str | bytes):
        raise TypeError
    # pandas has several kinds of missing value.
    return cells.to_numpy(object, na_value=None) if hasattr(cells, "isna") else cells  # type: ignore[no-any-return]


def _text_lines(path: str, text: list[str], delimiter: str) -> Lines:
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip(_BLANKS).strip() for cell in cells]
    except csv.Error as error:
        raise LmepError(f"{path}, line {reader.line_num}: {error}") from error


def _sheets(path: str, data: bytes) -> list[Sheet]:
    from lmep.reading.labels.workbooks import sheets

    return [
        Sheet(enumerate((list(map(_as_text, row)) for row in rows), 1), name)
        for name, rows in sheets(path, data)
    ]


def _as_text(value: Any) -> str:
    """A cell as it would be typed: the number 7.0 is '7'."""
    if isinstance(value, str | bytes | os.PathLike):
        return os.fsdecode(value).strip(_BLANKS).strip()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | tuple | np.ndarray):  # such as a region
        if np.ndim(value) != 1:
            raise TypeError
        return ",".join(map(_as_text, value))
    return "" if value is None else str(value)
