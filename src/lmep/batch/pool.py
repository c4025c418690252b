"""Hand tasks to workers in batches, and take the outcomes back in order."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from itertools import chain, islice
from typing import Any, Protocol, TypeVar

from lmep import __version__
from lmep.batch.task import Job, Outcome, Skipped, Task, describe_file
from lmep.errors import LmepError, needs_extra
from lmep.reading import is_url

BATCH_SECONDS = 0.1  # long enough to hide the cost of sending it, short enough to commit on time
BATCH_BYTES = 64 << 20
BATCHES_PER_WORKER = 4

T = TypeVar("T")


class Workers(Protocol):
    """An executor that can be used again after one of its processes has died."""

    size: int
    crash: type[Exception]  #: what a future raises when its process died

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...
    def relay_notes(self) -> None: ...
    def close(self, abandon: bool) -> None: ...


def run(
    tasks: Iterable[Task],
    job: Job,
    jobs: int | None = None,
    scheduler: str | None = None,
    idle: Callable[[], None] = lambda: None,
) -> Generator[tuple[Task, Outcome], None, None]:
    """Yield each task with its outcome. Few are in flight, so memory does not grow with their number.

    `idle` is called a few times a second while an outcome is awaited.
    """
    tasks = iter(tasks)
    if (first := next(tasks, None)) is None:
        return
    workers = _workers(jobs, scheduler)
    finished = False
    try:
        head = [first, *islice(tasks, workers.size)]
        if scheduler is None:  # with fewer files than cores, the spare ones share a file's frames
            job = replace(job, threads=max(1, workers.size // len(head)))
        yield from _Run(workers, job, idle).outcomes(chain(head, tasks))
        finished = True
    finally:
        workers.close(abandon=not finished)


def _workers(jobs: int | None, scheduler: str | None) -> Workers:
    if scheduler is None:
        from lmep.batch.local import LocalWorkers

        return LocalWorkers(jobs)
    with needs_extra("cluster", "--scheduler"):
        from lmep.batch.cluster import ClusterWorkers
    return ClusterWorkers(scheduler)


def _describe_batch(batch: list[Task], job: Job, version: str) -> tuple[list[Outcome], list[str], float]:
    """In the worker: the outcomes, the files that it cannot see, and the time that it took."""
    if version != __version__:
        raise LmepError(f"a worker has lmep {__version__}, not {version}: install the same on all")
    start = time.perf_counter()
    outcomes = [describe_file(task, job) for task in batch]
    failed = (part.path for outcome in outcomes for part in outcome if isinstance(part, Skipped))
    unseen = [path for path in failed if not is_url(path) and not os.path.exists(path)]
    return outcomes, unseen, time.perf_counter() - start


class _Run:
    def __init__(self, workers: Workers, job: Job, idle: Callable[[], None]) -> None:
        self._workers, self._job, self._idle = workers, job, idle
        self._batch_length = 1

    def outcomes(self, tasks: Iterator[Task]) -> Iterator[tuple[Task, Outcome]]:
        flying: deque[tuple[list[Task], Future[Any]]] = deque()
        while True:
            while len(flying) < BATCHES_PER_WORKER * self._workers.size and (batch := self._batch(tasks)):
                flying.append((batch, self._submit(batch)))
            if not flying:
                return
            batch, future = flying.popleft()
            try:
                yield from zip(batch, self._await(future), strict=True)
            except self._workers.crash:
                # Any file in flight may be the cause. Only one that crashes when alone is blamed.
                wait([future for _, future in flying])
                flying.appendleft((batch, future))
                while flying:
                    yield from self._after_crash(*flying.popleft())

    def _after_crash(self, batch: list[Task], future: Future[Any]) -> Iterator[tuple[Task, Outcome]]:
        if not isinstance(future.exception(), self._workers.crash):
            yield from zip(batch, self._await(future), strict=True)
            return
        for task in batch:
            try:
                (outcome,) = self._await(self._submit([task]))
            except self._workers.crash:
                outcome = [Skipped(task.path, "the decoder crashed, or ran out of memory", passing=True)]
            yield task, outcome

    def _batch(self, tasks: Iterator[Task]) -> list[Task]:
        batch, size = [], 0
        for task in tasks:
            batch.append(task)
            size += task.size
            if len(batch) >= self._batch_length or size >= BATCH_BYTES:
                break
        return batch

    def _submit(self, batch: list[Task]) -> Future[Any]:
        return self._workers.submit(_describe_batch, batch, self._job, __version__)

    def _await(self, future: Future[tuple[list[Outcome], list[str], float]]) -> list[Outcome]:
        while not wait([future], timeout=0.2).done:
            self._workers.relay_notes()
            self._idle()
        self._workers.relay_notes()
        outcomes, unseen, seconds = future.result()
        for path in filter(os.path.exists, unseen):
            raise LmepError(f"a worker cannot see {path}: mount the files at the same path on every worker")
        fitting = int(len(outcomes) * BATCH_SECONDS / max(seconds, 1e-6))
        self._batch_length = max(1, min(fitting, 4 * len(outcomes), 256))
        return outcomes
