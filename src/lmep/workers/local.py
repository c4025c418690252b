"""Worker processes on this machine. They stay for a while after a run, ready for the next."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module
from multiprocessing import Pipe, current_process
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import loky

from lmep.workers import own_process
from lmep.workers.threads import cores

T = TypeVar("T")
log = logging.getLogger("lmep")

# The workers fill the cores already; threads inside each would only compete.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
NO_STACK_DUMP = {"PYTHONFAULTHANDLER": ""}  # the parent names the file that crashed
# Otherwise glibc gives each image's memory back to the system, and faults it in again for the next.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
_relaying = threading.Lock()


def may_start_processes() -> bool:
    """A worker of multiprocessing.Pool is a daemon, which may not."""
    return not current_process().daemon


class LocalWorkers:
    crash: type[Exception] = BrokenExecutor

    def __init__(self, jobs: int | None) -> None:
        self.size: int = jobs or cores()
        self._said: set[str] = set()
        # Workers that are kept must see settings that have changed since they started.
        self._settings = {name: value for name, value in os.environ.items() if name.startswith("LMEP_")}

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        future: Future[T]
        try:
            future = self._executor().submit(function, *arguments)
        except BrokenExecutor as error:  # a worker died this very moment
            future = Future()
            future.set_exception(error)
        return future

    def start(self) -> None:
        """Have the workers start and import what they need, while this process gets their work ready."""
        # One stays free for the first task, which often needs no kernel: a slide's survey, or a sample.
        for module in ["lmep.batch"] * self.size + ["lmep.kernels.levels"] * (self.size - 1):
            self.submit(_load, module)

    def relay_notes(self) -> None:
        """Say what the workers have logged, each thing once."""
        notes, _ = _notes()
        with _relaying:
            while notes.poll():
                level, note = notes.recv()
                if note not in self._said:
                    self._said.add(note)
                    log.log(level, "%s", note)

    def close(self, abandon: bool) -> None:
        if abandon:
            self._executor().shutdown(kill_workers=True)

    def _executor(self) -> Any:
        return loky.get_reusable_executor(
            self.size,
            timeout=60,
            initializer=_start_worker,
            initargs=(os.getpid(), _notes()[1]),
            env=ONE_THREAD | NO_STACK_DUMP | KEEP_MEMORY | self._settings,
        )


class ThreadWorkers:
    """Threads of this process, for images that are in its memory already. The kernels release the GIL."""

    crash: type[Exception] = BrokenExecutor

    def __init__(self, jobs: int | None) -> None:
        self.size: int = jobs or cores()
        self._threads = ThreadPoolExecutor(self.size)

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        return self._threads.submit(function, *arguments)

    def relay_notes(self) -> None:
        """Threads log for themselves."""

    def close(self, abandon: bool) -> None:
        self._threads.shutdown(cancel_futures=True)


@cache
def _notes() -> tuple[Connection, Connection]:
    return Pipe(duplex=False)


class _SendNotes(logging.Handler):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self._pipe.send((record.levelno, record.getMessage()[:500]))  # short writes never interleave


def _load(module: str) -> None:
    import_module(module)


def _start_worker(parent: int, notes: Connection) -> None:
    own_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    log.setLevel(logging.INFO)
    log.addHandler(_SendNotes(notes))
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
