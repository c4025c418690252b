"""A whole `lmep index` of a slide, beside OpenSlide. Every time is that of a process, start-up included."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Figure, command, duration, once, one_core, speedup
from benchmarks.slides import write_slide

SIDE = 28_000
SAMPLE = 10  # scikit-image describes one tile in so many
PEER = """
import sys, openslide
slide, step = openslide.OpenSlide(sys.argv[1]), int(sys.argv[2])
side = slide.dimensions[0] // 256
if step > 1:
    import numpy
    from skimage.feature import local_binary_pattern
for number in range(0, side * side, step):
    tile = slide.read_region((number % side * 256, number // side * 256), 0, (256, 256))
    if step > 1:
        codes = local_binary_pattern(numpy.asarray(tile.convert("L")), 8, 1, "nri_uniform")
        numpy.bincount(codes.astype(int).ravel(), minlength=59)
"""


def run():
    with tempfile.TemporaryDirectory() as scratch:
        slide, small, index = (Path(scratch, name) for name in ("large.svs", "small.svs", "index"))
        tiles = len(write_slide(slide, SIDE, 1))
        write_slide(small, 2048, 1)

        def ours(path, jobs):
            shutil.rmtree(index, ignore_errors=True)
            return once(lambda: command("index", path, "--index", index, "--jobs", jobs))

        def peer(step):
            return once(lambda: subprocess.run([sys.executable, "-c", PEER, slide, str(step)], check=True))

        ours(small, 1)  # compiles the kernels, if need be
        turns = []
        for _ in range(3):
            with one_core():
                times = ours(slide, 1), peer(1), peer(SAMPLE), peer(tiles)
            turns.append((*times, ours(slide, 2)))
    one, reading, patterns, start, two = map(statistics.median, zip(*turns, strict=True))
    work = f"`lmep index` of {tiles:,} JPEG tiles of 256 x 256"
    ratio = f"{one / reading:.2f}x as long"
    yield Figure(work, duration(one), f"OpenSlide only reading them, {duration(reading)}", ratio)
    scaled = start + (patterns - start) * SAMPLE
    yield speedup("The same", one, "OpenSlide with scikit-image's LBP (from a tenth of them)", scaled)
    yield speedup("The same on two cores", two, "one core", one)
