"""Whole commands on small inputs, where start-up is all there is: the first run after install, and later."""

import contextlib
import os
import tempfile
from functools import partial
from unittest.mock import patch

from benchmarks.harness import Figure, command, duration, once, race

QUERY = "lmep-demo/query.dcm --index lmep-demo/index"
LABELLED = "lmep-demo/images --labels lmep-demo/labels.csv"
COMMANDS = {
    "--help": "--help",
    "demo": "demo",
    "search": f"search {QUERY}",
    "search --region --sheet": f"search {QUERY} --region 20,30,64,64 --sheet hits.png",
    "info": "info --index lmep-demo/index",
    "features --descriptor hybrid": "features lmep-demo/images --descriptor hybrid -o features.csv",
    "maps --descriptor lmep": "maps lmep-demo/query.dcm --descriptor lmep -o maps.png",
    "evaluate --report": f"evaluate {LABELLED} --report report.html",
    "train": f"train {LABELLED} -o model.lmep",
    "predict": "predict model.lmep lmep-demo/query.dcm",
}


def run():
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        patch.dict(os.environ, NUMBA_CACHE_DIR=f"{scratch}/kernels"),
    ):
        for name, arguments in COMMANDS.items():
            work = partial(command, *arguments.split())
            first = once(work)
            (later,) = race(work, rounds=3)
            yield Figure(f"`lmep {name}`", duration(later), result=f"{duration(first)} the first time")
