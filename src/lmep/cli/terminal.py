"""Results on standard output; notes and progress on standard error."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TextIO

from lmep.records import Record, cell, write_csv
from lmep.text import as_flags, printable

Format = Literal["table", "json", "csv"]


def note(text: str) -> None:
    """Say one line on standard error. The library names arguments, which here are options."""
    with _while_read(sys.stderr):
        print(printable(as_flags(text)), file=sys.stderr)


def say(*lines: object) -> None:
    """Print results on standard output."""
    with _while_read(sys.stdout):
        print(*lines, sep="\n")


@contextmanager
def _while_read(stream: TextIO) -> Iterator[None]:
    """A reader such as `head` may leave. The command still has its files to write, so it goes on unheard."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class NoteHandler(logging.Handler):
    """Says what the library logs, each thing once: several processes may have the same to say."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self._said:
            self._said.add(text)
            note(text)


def show_json(value: object) -> None:
    say(json.dumps(value, indent=2))


def show(records: Sequence[Record], columns: Sequence[str], format: Format) -> None:
    """Print records: whole as JSON, else their `columns`."""
    if format == "json":
        show_json(records)
    elif format == "csv":
        with _while_read(sys.stdout):
            write_csv(records, columns, sys.stdout)
    else:
        _show_table(records, columns)


def _show_table(records: Sequence[Record], columns: Sequence[str]) -> None:
    # Cells are never cut or folded, so that a path can be copied whole.
    aligned = []
    for name in columns:
        values = [record.get(name) for record in records]
        texts = [printable(name), *(f"{v:.4g}" if isinstance(v, float) else str(cell(v)) for v in values)]
        pad = str.rjust if any(isinstance(value, int | float) for value in values) else str.ljust
        width = max(map(len, texts))
        aligned.append([pad(text, width) for text in texts])
    say(*("  ".join(line).rstrip() for line in zip(*aligned, strict=True)))


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """A bar, on a terminal only, and the function that moves it to (done, total)."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def short(path: str) -> str:
    """`path` from the working folder, if it lies inside it."""
    return path.removeprefix(Path.cwd().as_posix() + "/")
