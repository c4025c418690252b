"""An audit against CleanVision's search for copies, and what that search adds to `evaluate` and `train`."""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from unittest import mock

import numpy as np
import psutil

import lmep
from benchmarks.harness import DATA, Figure, command, duration
from lmep.learning import collecting, known_copies, labelled

CLEANVISION = """
import sys
from cleanvision import Imagelab
Imagelab(data_path=sys.argv[1]).find_issues({"exact_duplicates": {}, "near_duplicates": {}}, n_jobs=2)
"""


def folders():
    yield from ((name, DATA / name / "images") for name in ("breast-us", "brain-mr"))
    yield "mednist", DATA / "mednist"
    with tempfile.TemporaryDirectory() as folder:
        for path in (DATA / "histology").glob("*/*.tif"):
            shutil.copy(path, f"{folder}/{path.name}f")  # CleanVision knows only the ending .tiff
        yield "histology", folder


def clock():
    """Seconds on the wall, and of CPU time in this process and all that it started."""
    workers = [sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True)]
    return np.array([time.perf_counter(), sum(os.times()[:4]) + sum(workers)])


def take_turns(*works, rounds=2):
    """The least wall and CPU time of each work."""
    times = np.full((len(works), 2), np.inf)
    for _ in range(rounds):
        for least, work in zip(times, works, strict=True):
            start = clock()
            work()
            np.minimum(least, clock() - start, out=least)
    return times


def without_copies(work):
    """`work`, with the search for near copies taken out."""
    describe = collecting.describe_sources

    def exact_only(collection, *rest):
        return {item.id: item.digest for item in collection.items}, set()

    with (
        mock.patch.object(collecting, "describe_sources", lambda *given, **keep: describe(*given)),
        mock.patch.object(labelled, "copies_in", exact_only),
    ):
        work()


def first_evaluation(index):
    (index.folder / known_copies.FILE).unlink(missing_ok=True)
    lmep.evaluate(index)


def added(name, work, rounds=2):
    both, plain = take_turns(work, partial(without_copies, work), rounds=rounds)
    wall, cpu = both / plain - 1
    peer = f"Without the search, {duration(plain[0])}"
    return Figure(name, duration(both[0]), peer, f"{wall:+.0%} ({cpu:+.0%} CPU time)")


def run():
    logging.getLogger("lmep").setLevel(logging.ERROR)
    command("audit", DATA / "blood-cells/images")  # compiles the kernels
    for name, folder in folders():
        ours, peer = take_turns(
            partial(command, "audit", folder, "--format", "json"),
            partial(
                subprocess.run, [sys.executable, "-c", CLEANVISION, folder], check=True, capture_output=True
            ),
        )
        result = "{:.1f}x ({:.1f}x in CPU time)".format(*peer / ours)
        work = f"A whole `lmep audit` of {name}"
        yield Figure(work, duration(ours[0]), f"CleanVision's copies, {duration(peer[0])}", result)
    for name in "breast-us", "brain-mr", "histology":
        source, table = DATA / name, DATA / name / "labels.csv"
        yield added(f"`evaluate` of {name}", partial(lmep.evaluate, source, table), rounds=1)
        yield added(f"`train` on {name}", partial(lmep.train, source, table))
        with tempfile.TemporaryDirectory() as folder, lmep.Index(folder) as index:
            index.add(source, labels=table)
            yield added(f"The first `evaluate` of its index, {name}", partial(first_evaluation, index))
            lmep.evaluate(index)
            yield added(f"A later `evaluate` of its index, {name}", partial(lmep.evaluate, index))
