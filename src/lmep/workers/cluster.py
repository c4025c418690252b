"""Workers on a Dask cluster."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from distributed import Client, KilledWorker

from lmep import __version__
from lmep.errors import LmepError

T = TypeVar("T")
log = logging.getLogger("lmep")

CONNECT_SECONDS = 10
# These print pages of tracebacks about a lost scheduler, where one line of ours says it all.
_NOISY = [
    logging.getLogger(name) for name in ("distributed.batched", "distributed.client", "tornado.application")
]


def _no_alarm(record: logging.LogRecord) -> bool:
    return record.levelno < logging.ERROR and not record.exc_info


class ClusterWorkers:
    """The scheduler runs a lost worker's tasks again, and gives up on one that keeps killing them."""

    crash: type[Exception] = KilledWorker

    def __init__(self, address: str) -> None:
        self._address = address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise LmepError(
                f"no Dask scheduler answers at {address}: start one, or check the address"
            ) from error
        self._executor = self._client.get_executor(pure=False)
        self._counted, self.size = 0.0, 1
        try:
            self._check_versions()
        except BaseException:
            self._client.close()
            raise
        for logger in _NOISY:
            logger.addFilter(_no_alarm)
        self.relay_notes()

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        # A closure is opaque to Dask, which would otherwise search every task for futures.
        with self._connected():
            future: Future[T] = self._executor.submit(lambda: function(*arguments))
        return future

    def relay_notes(self) -> None:
        """Follow the cluster as it grows and shrinks, and say when it has no workers."""
        with self._connected():
            if time.monotonic() - self._counted < 5:
                return
            self._counted = time.monotonic()
            threads = sum(self._client.nthreads().values())
        if not threads:
            log.warning("Waiting for workers to join %s", self._address)
        self.size = max(threads, 1)

    def close(self, abandon: bool) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()
        for logger in _NOISY:
            logger.removeFilter(_no_alarm)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        gone = LmepError(f"the scheduler at {self._address} went away: start it, and run this again")
        if self._client.status != "running":
            raise gone
        try:
            yield
        except OSError as error:
            raise gone from error

    def _check_versions(self) -> None:
        def installed() -> str:  # sent by value, so that it runs where lmep is missing
            try:
                import lmep
            except ImportError:
                return "no lmep"
            return f"lmep {lmep.__version__}"

        for worker, found in self._client.run(installed).items():
            if found != f"lmep {__version__}":
                raise LmepError(f"the worker at {worker} has {found}: install lmep {__version__} on all")
