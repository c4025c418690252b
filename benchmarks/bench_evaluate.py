"""All-pairs retrieval against SciPy, classification on long and on many vectors, and a whole evaluation."""

import threading
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import psutil
from scipy.spatial.distance import cdist

import lmep
from benchmarks.harness import DATA, RELEASE, Figure, command, duration, once, one_core, race, speedup
from lmep.learning.experiment import Experiment
from lmep.learning.points import Space
from lmep.learning.retrieval import search
from lmep.learning.truth import GroundTruth

HISTOLOGY = DATA / "histology"
# SciPy takes minutes, and its time is the same for every query. It gets this share of them.
PEER_SHARE = 20


def crops(descriptor, each, side):
    """Vectors of `each` random crops of every histology tile, with the tile's label and slide."""
    random, vectors, labels, slides = np.random.default_rng(0), [], [], []
    for row in (HISTOLOGY / "labels.csv").read_text("utf-8").splitlines()[1:]:
        path, label, slide = row.split(",")
        pixels = lmep.read(HISTOLOGY / path)[0].pixels
        for y, x in random.integers(len(pixels) - side + 1, size=(each, 2)):
            vectors.append(lmep.describe(pixels[y : y + side, x : x + side], descriptor))
        labels += [label] * each
        slides += [slide] * each
    return Space(np.array(vectors)), GroundTruth.of(labels, slides)


def all_pairs(space, truth):
    """The time for every query's full ranking, scored under both protocols."""
    search(Space(space.vectors[:2]), GroundTruth.of("ab"))
    with one_core():
        return once(lambda: search(space, truth))


def scipy_all_pairs(space):
    shifted = space.vectors.astype(np.float64) + 0.5
    blocks = np.array_split(shifted[::PEER_SHARE], 10)
    with one_core():
        return PEER_SHARE * once(lambda: [cdist(block, shifted, "canberra").argsort() for block in blocks])


def classification(space, truth, repeats):
    return once(lambda: Experiment(truth, repeats=repeats).classify(space, "kernel", "75/25", "grouped"))


def watched(work, *arguments):
    """The work's time and its process's largest size, sampled every 10 ms."""
    sizes, done, process = [], threading.Event(), psutil.Process()

    def watch():
        while not done.wait(0.01):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    seconds = work(*arguments)
    done.set()
    return seconds, f"{max(sizes) / 1e6:,.0f} MB"


def alone(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(watched, work, *arguments).result()


def run():
    many = crops("lmep", 20, 96)
    seconds, memory = alone(all_pairs, *many)
    peer = f"SciPy `cdist` and `argsort`, from 1/{PEER_SHARE} of the queries"
    yield speedup(
        "All pairs of 20,000 `lmep` vectors, ranked and scored, one core",
        seconds,
        peer,
        scipy_all_pairs(many[0]),
    )
    yield Figure("The same: peak memory of the process", memory)
    for title, data in ("20,000 x 177", many), ("1,000 x 44,400", crops("dbwp:points=24,radius=3", 1, 150)):
        seconds, memory = alone(classification, *data, 1)
        yield Figure(
            f"Cross-validate `kernel` (4 fits, tuned) on {title}, one thread",
            f"{duration(seconds)}, {memory}",
        )
    for name in "histology", "mednist":
        arguments = "evaluate", DATA / name, "--labels", DATA / name / "labels.csv"
        ours, released = race(
            *(partial(command, *arguments, released=old) for old in (False, True)), rounds=3
        )
        yield speedup(f"`lmep evaluate` on `{name}`: 4 descriptors, whole process", ours, RELEASE, released)
