"""Hand tasks to workers in batches, and take the outcomes back in order."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence, Sized
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, Protocol, TypeVar

from lmep import __version__
from lmep.batch.keywords import Progress, RunOptions, pick
from lmep.batch.pieces import Subtasks
from lmep.batch.shares import WHOLE, shares_of
from lmep.batch.task import Task
from lmep.errors import BadOption, LmepError, needs_extra
from lmep.reading import is_url, servers
from lmep.workers.threads import cores

BATCH_SECONDS = 0.1  # long enough to hide the cost of sending it, short enough to commit on time
BATCH_BYTES = 64 << 20
BATCHES_PER_WORKER = 4

T = TypeVar("T")
AnyTask = TypeVar("AnyTask", bound=Task)


class Workers(Protocol):
    """An executor that can be used again after one of its processes has died."""

    size: int
    crash: type[Exception]  #: what a future raises when its process died

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]: ...
    def relay_notes(self) -> None: ...
    def close(self, abandon: bool) -> None: ...


@dataclass(frozen=True)
class Run:
    """Where work is done: the `RunOptions` as one value."""

    jobs: int | None = None
    scheduler: str | None = None
    progress: Progress | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Run":
        run = cls(**pick(options, RunOptions))
        if run.jobs is not None and run.jobs < 1:
            raise BadOption(f"`jobs` must be 1 or more, not {run.jobs}")
        return run

    @property
    def threads(self) -> int:
        """For work that stays in this process."""
        return self.jobs or cores()

    def report(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)

    def map(
        self,
        work: Callable[[AnyTask, int], T | Subtasks],
        tasks: Iterable[AnyTask],
        crashed: Callable[[AnyTask], T | Subtasks],
        *,
        total: int = 0,
        idle: Callable[[], None] = lambda: None,
        join: Callable[[AnyTask, Sequence[T | Subtasks]], T | Subtasks] | None = None,
    ) -> Generator[tuple[AnyTask, T], None, None]:
        """Yield each task with its outcome. Few are in flight, so memory does not grow with their number.

        `work` is pickled, and called in a worker with a task and the number of threads that it may use.
        `crashed` gives the outcome of a task that kills its worker. `total` counts tasks that have no length,
        and `idle` is called a few times a second while an outcome is awaited. A task that gives `Subtasks`
        is replaced by its pieces, which all workers share. If `work` heeds a task's `share`, `join` makes one
        outcome of those of all the shares.
        """
        total = len(tasks) if isinstance(tasks, Sized) else total
        self.report(0, total)
        tasks = iter(tasks)
        if (first := next(tasks, None)) is None:
            return
        workers, finished = self._workers(in_memory=first.image is not None), False
        try:
            head = [first, *islice(tasks, workers.size)]
            # With fewer files than cores, the spare ones take shares of a large file, or are threads.
            threads = 1 if self.scheduler else max(1, workers.size // len(head))
            if join:
                head = [share for task in head for share in _shares(task, threads)]
            each_batch = partial(
                _work_through, work, threads, __version__, bool(self.scheduler), set(servers.named)
            )
            batches: _Batches[AnyTask, T] = _Batches(workers, each_batch, crashed, idle, join)
            for done, pair in enumerate(batches.split_outcomes(chain(head, tasks)), 1):
                yield pair
                self.report(done, total + batches.added)
            finished = True
        finally:
            workers.close(abandon=not finished)

    def release(self) -> None:
        """End the local workers that wait for another run, so that what follows has their memory."""
        if self.scheduler is None:
            self._workers(in_memory=False).close(abandon=True)

    def _workers(self, in_memory: bool) -> Workers:
        if self.scheduler is None:
            from lmep.workers.local import LocalWorkers, ThreadWorkers, may_start_processes

            return (LocalWorkers if may_start_processes() and not in_memory else ThreadWorkers)(self.jobs)
        with needs_extra("cluster", "`scheduler`"):
            from lmep.workers.cluster import ClusterWorkers
        return ClusterWorkers(self.scheduler)


def _shares(task: AnyTask, workers: int) -> list[AnyTask]:
    if task.expected:  # it is first compared, as a whole
        return [task]
    return [replace(task, share=share) for share in shares_of(task.path, task.size, workers)]


def _work_through(
    work: Callable[[Any, int], T],
    threads: int,
    version: str,
    remote: bool,
    named: set[str],
    batch: list[Task],
) -> tuple[list[T], list[str], float]:
    """In the worker: the outcomes, the files that it cannot see, and the time that it took."""
    if version != __version__:
        raise LmepError(f"a worker has lmep {__version__}, not {version}: install the same on all")
    servers.named |= named
    start = time.perf_counter()
    outcomes = [work(task, threads) for task in batch]
    unseen = [task.path for task in batch if remote and not (is_url(task.path) or os.path.exists(task.path))]
    return outcomes, unseen, time.perf_counter() - start


@dataclass
class _Batches(Generic[AnyTask, T]):
    workers: Workers
    work: Callable[[list[Task]], tuple[list[Any], list[str], float]]
    crashed: Callable[[AnyTask], Any]
    idle: Callable[[], None]
    join: Callable[[AnyTask, Sequence[Any]], Any] | None
    length: int = 1
    added: int = 0  #: tasks, by splitting

    def split_outcomes(self, tasks: Iterator[AnyTask]) -> Iterator[tuple[AnyTask, T]]:
        shares: list[T] = []
        for task, outcome in self.outcomes(tasks):
            if self.join and task.share != WHOLE:
                shares.append(outcome)
                if len(shares) < task.share.among:
                    continue
                task = replace(task, share=WHOLE)
                outcome, shares = self.join(task, shares), []
            if isinstance(outcome, Subtasks):
                self.length, self.added = 1, self.added + len(outcome.tasks) - 1
                yield from self.split_outcomes(iter(outcome.tasks))
            else:
                yield task, outcome

    def outcomes(self, tasks: Iterator[AnyTask]) -> Iterator[tuple[AnyTask, T]]:
        flying: deque[tuple[list[AnyTask], Future[Any]]] = deque()
        while True:
            while len(flying) < BATCHES_PER_WORKER * self.workers.size and (batch := self._batch(tasks)):
                flying.append((batch, self.workers.submit(self.work, batch)))
            if not flying:
                return
            batch, future = flying.popleft()
            try:
                yield from zip(batch, self._await(future), strict=True)
            except self.workers.crash:
                # Any file in flight may be the cause. Only one that crashes when alone is blamed.
                wait([future for _, future in flying])
                flying.appendleft((batch, future))
                while flying:
                    yield from self._after_crash(*flying.popleft())

    def _after_crash(self, batch: list[AnyTask], future: Future[Any]) -> Iterator[tuple[AnyTask, T]]:
        if not isinstance(future.exception(), self.workers.crash):
            yield from zip(batch, self._await(future), strict=True)
            return
        for task in batch:
            try:
                (outcome,) = self._await(self.workers.submit(self.work, [task]))
            except self.workers.crash:
                outcome = self.crashed(task)
            yield task, outcome

    def _batch(self, tasks: Iterator[AnyTask]) -> list[AnyTask]:
        batch, size = [], 0
        for task in tasks:
            batch.append(task)
            size += task.size
            if len(batch) >= self.length or size >= BATCH_BYTES:
                break
        return batch

    def _await(self, future: Future[tuple[list[T], list[str], float]]) -> list[T]:
        while not wait([future], timeout=0.2).done:
            self.workers.relay_notes()
            self.idle()
        self.workers.relay_notes()
        outcomes, unseen, seconds = future.result()
        for path in filter(os.path.exists, unseen):
            raise LmepError(f"a worker cannot see {path}: mount the files at the same path on every worker")
        fitting = int(len(outcomes) * BATCH_SECONDS / max(seconds, 1e-6))
        self.length = max(1, min(fitting, 4 * len(outcomes), 256))
        return outcomes
