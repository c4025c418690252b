"""The rates that size a cluster: one worker's, and the most that the one writer can take in."""

import shutil
import tempfile
import time
from pathlib import Path

from distributed import LocalCluster

import lmep
from benchmarks.bench_indexing import write_slices
from benchmarks.harness import Figure, duration, once

SLICES = 4000


def run():
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        series, folder = write_slices(Path(scratch, "slices"), SLICES), Path(scratch, "index")

        def timed(**where):
            """Wall-clock and this process's CPU seconds for each slice."""
            shutil.rmtree(folder, ignore_errors=True)
            with lmep.Index(folder) as index:
                start = time.process_time()
                wall = once(lambda: index.add(*series, **where))
                return wall / SLICES, (time.process_time() - start) / SLICES

        local, _ = min(timed(jobs=1) for _ in range(2))
        far, writer = min(timed(scheduler=cluster.scheduler_address) for _ in range(2))
        size = sum(path.stat().st_size for path in folder.rglob("*")) / SLICES
    peer = f"one local worker, {duration(local)}"
    yield Figure("One Dask worker, each 512 x 512 slice", duration(far), peer, f"{1 / far:,.0f} slices/s")
    yield Figure(
        "CPU of the writer and the scheduler, each slice",
        duration(writer),
        result=f"{1 / writer:,.0f} slices/s",
    )
    yield Figure("Index size, each slice", f"{size / 1000:.1f} kB")
