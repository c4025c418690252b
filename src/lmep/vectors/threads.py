"""Share work that releases the GIL among the cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST = 8  # more would only queue for memory


def in_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """`map`, on the cores that this process may use."""
    if len(tasks) < 2:
        yield from map(work, tasks)
        return
    from loky import cpu_count

    with ThreadPoolExecutor(min(cpu_count(), _MOST)) as pool:
        yield from pool.map(work, tasks)
