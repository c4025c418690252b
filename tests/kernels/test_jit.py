"""The cache of compiled code, seen from fresh processes that run a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lmep

PROGRAM = """
import logging, sys, numpy, lmep
logging.basicConfig(level=logging.INFO, stream=sys.stdout)
for spec in sys.argv[1:]:
    print(lmep.codes(numpy.array([[4, 15, 2], [6, 16, 12], [19, 81, 27]], "u1"), spec).ravel())
print("scipy.linalg" in sys.modules)
"""


@pytest.fixture
def kernels(tmp_path):
    shutil.copytree(
        Path(lmep.__file__).parent, tmp_path / "lmep", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path / "lmep" / "kernels"


def start(kernels, *specs, **variables):
    root = str(kernels.parents[1])
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": root, "HOME": root, "XDG_CACHE_HOME": root, **variables}
    return subprocess.Popen(
        [sys.executable, "-c", PROGRAM, *specs], stdout=subprocess.PIPE, text=True, env=environment
    )


def run(*arguments, **variables):
    return start(*arguments, **variables).communicate()[0]


def test_processes_that_compile_at_once_leave_a_cache_that_loads_lightly(kernels):
    for process in [start(kernels, "lbp", "lmep"), start(kernels, "lmep", "lbp")]:
        assert process.communicate()[0].count("Compiling") == 1
    assert run(kernels, "lbp", "lmep") == "[224]\n[58 59 30]\nFalse\n"


def test_code_is_compiled_again_when_it_could_differ(kernels):
    assert "[224]" in run(kernels, "lbp")
    assert "Compiling" in run(kernels, "lbp", NUMBA_BOUNDSCHECK="1")
    rules = kernels / "rules.py"
    rules.write_text(rules.read_text().replace("neighbour >= c", "neighbour < c"))
    assert "[31]" in run(kernels, "lbp")
    for file in kernels.rglob("*.kernel"):
        file.write_bytes(file.read_bytes()[:500])
    assert "[31]" in run(kernels, "lbp")


def test_an_install_that_cannot_be_written_caches_in_the_users_folder(kernels):
    (kernels / "__pycache__").touch()  # stops even root, which permissions would not
    assert "Compiling" in run(kernels, "lbp")
    assert run(kernels, "lbp") == "[224]\nFalse\n"
