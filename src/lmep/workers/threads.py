"""Share work that releases the GIL among the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST = 8  # more would only queue for memory


def in_threads(
    work: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> Iterator[Result]:
    """`map`, on so many `threads`: by default, on the cores that this process may use."""
    if threads == 1 or len(tasks) < 2:
        yield from map(work, tasks)
        return
    if threads is None:
        from loky import cpu_count

        threads = min(cpu_count(), _MOST)
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(work, tasks)
