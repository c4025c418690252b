"""Share work that releases the GIL among the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST = 8  # more would only queue for memory


def cores() -> int:
    """How many this process may use, within its affinity and its container's quota."""
    from loky import cpu_count

    return int(cpu_count())


@contextmanager
def thread_map(threads: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` whose threads last for the block."""
    if threads == 1:
        yield map
        return
    with ThreadPoolExecutor(threads) as pool:
        yield pool.map


def in_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> Iterator[Result]:
    """`map`, on so many `threads`: by default, on the cores that this process may use."""
    with thread_map(1 if len(tasks) < 2 else threads or min(cores(), _MOST)) as each:
        yield from each(work, tasks)
