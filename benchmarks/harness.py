"""What every benchmark shares: the data, side-by-side timing and the row of results."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

SHARED = Path(os.environ.get("LMEP_TEST_DATA", Path(__file__).parents[2] / "shared")).resolve()
DATA = SHARED / "data"
RELEASE = "de4e095"


@dataclass
class Figure:
    """One row of the results, as it is printed."""

    work: str
    ours: str
    peer: str = ""
    result: str = ""


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(*works, rounds=5, seconds=0.03):
    """The median time of each work, after a warm-up. They take turns, so that noise hits all alike."""
    for work in works:
        work()
    times = [[] for _ in works]
    for _ in range(rounds):
        for work, taken in zip(works, times, strict=True):
            end = time.perf_counter() + seconds
            taken.append(once(work))
            while time.perf_counter() < end:
                taken.append(once(work))
    return [statistics.median(taken) for taken in times]


def speedup(work, ours, peer_name, peer):
    """The figure for our time against a peer's, both in seconds."""
    return Figure(
        work,
        duration(ours),
        f"{peer_name}, {duration(peer)}",
        f"{peer / ours:,.{1 if peer > ours else 2}f}x",
    )


@contextmanager
def one_core():
    """Keep this thread, and the threads and processes that it starts, on a single core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def command(*arguments, released=False):
    """Run `lmep ARGUMENT...` as a process of its own, start-up included; or as the last release does."""
    settings = os.environ | {"PYTHONPATH": f"{_release().name}/src"} if released else None
    line = [sys.executable, "-m", "lmep", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, env=settings)


@cache
def _release():
    folder = tempfile.TemporaryDirectory()
    packed = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=Path(__file__).parents[1])
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        archive.extractall(folder.name, filter="data")
    return folder
