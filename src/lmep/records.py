"""Rows of results as CSV or HTML, for the command line, the report, the viewer and notebooks alike."""

import csv
import html
import importlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

from lmep.text import printable, spreadsheet_cell

Record = Mapping[str, object]


def cell(value: object) -> object:
    """`value` as one harmless cell: a box becomes 'x,y,width,height', and None is empty."""
    if isinstance(value, tuple | list):
        value = ",".join(map(str, value))
    if isinstance(value, str):
        return printable(value)
    return "" if value is None else value


def csv_cell(value: object) -> object:
    """`cell`, in a form that a spreadsheet does not run."""
    return spreadsheet_cell(cell(value))


def write_csv(records: Iterable[Record], columns: Sequence[str], stream: TextIO) -> None:
    """Write a header and `columns` of each record, so that a spreadsheet runs none of it."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([csv_cell(name) for name in columns])
    writer.writerows([csv_cell(record.get(name)) for name in columns] for record in records)


def data_frame(records: Iterable[Record], columns: Sequence[str]) -> Any:
    """The table of `write_csv` for pandas, where an empty cell is a missing value."""
    rows = ([record.get(name) for name in columns] for record in records)
    cells = [[cell(value) if isinstance(value, tuple | list) else value for value in row] for row in rows]
    return importlib.import_module("pandas").DataFrame(cells, columns=list(columns))


def html_table(rows: Iterable[Iterable[object]]) -> str:
    cells = ("".join(f"<td>{html.escape(str(cell(value)))}</td>" for value in row) for row in rows)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
