"""For the commands that take sources, or an index in their place."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lmep.errors import BadOption


@contextmanager
def source_or_index(source: Any, folder: Path | None) -> Iterator[Any]:
    """Whichever was given, the index opened."""
    if bool(source) == bool(folder):
        raise BadOption("give a SOURCE, or an index with --index DIR" + ", not both" * bool(source))
    if not folder:
        yield source
        return
    from lmep.index import Index

    with Index(folder, create=False) as index:
        yield index


def start_workers(given: dict[str, Any], if_needed: object = True) -> None:
    """Call it before a command's heavy imports: the workers' own then take no further time."""
    if if_needed and "scheduler" not in given:
        from lmep.workers.local import LocalWorkers, may_start_processes

        if may_start_processes():
            LocalWorkers(given.get("jobs")).start()
