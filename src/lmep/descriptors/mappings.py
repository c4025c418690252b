"""Which bin of a histogram each code falls in."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

NAMES = "u2", "riu2", "ri", "none", "halves"
MOST_RAW_POINTS = 16  #: 'ri' and 'none' keep a counter for every code


class Bins(NamedTuple):
    form: str  #: how the kernel sorts codes into slots
    of_slot: NDArray[np.intp]


@cache
def labels(mapping: str, points: int) -> list[str]:
    """A name for each bin, in order: its code, or under 'riu2' its number of ones."""
    if mapping == "halves":
        return labels("u2", points // 2)
    if mapping == "riu2":
        return [*(f"ones{n}" for n in range(points + 1)), "other"]
    if mapping == "u2":
        return [*(f"code{code}" for code in _uniform_codes(points)), "other"]
    codes = np.arange(2**points)
    return [
        f"code{code}" for code in (codes if mapping == "none" else np.unique(_least(codes, points))).tolist()
    ]


@cache
def bins(mapping: str, points: int) -> Bins:
    from lmep.kernels.counting import slot_codes

    form = {"u2": "uniform", "riu2": "uniform", "halves": "halves"}.get(mapping, "raw")
    codes = slot_codes(form, points)
    if mapping == "none":
        of_slot = codes
    elif mapping == "ri":
        of_slot = np.unique(_least(codes, points), return_inverse=True)[1]
    else:
        uniform = _uniform_codes(points // 2 if mapping == "halves" else points)
        of_slot = np.bitwise_count(codes) if mapping == "riu2" else np.searchsorted(uniform, codes)
        of_slot[-1] = len(labels(mapping, points)) - 1
    return Bins(form, of_slot.astype(np.intp))


def _uniform_codes(points: int) -> list[int]:
    """The codes with at most two circular transitions, ascending."""
    full = 2**points - 1
    runs = {(2**ones - 1) << start for ones in range(points + 1) for start in range(points - ones + 1)}
    return sorted(runs | {full ^ run for run in runs})


def _least(codes: NDArray[np.int64], points: int) -> NDArray[np.int64]:
    """The smallest rotation of each code."""
    twice = codes | codes << points
    least: NDArray[np.int64] = np.min([twice >> turn & (2**points - 1) for turn in range(points)], axis=0)
    return least
