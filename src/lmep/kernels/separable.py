"""Correlate an image with kernels that are short sums of separable terms, each even or odd along both axes.

Every pixel gets the same arithmetic wherever it lies, so a flat area stays exactly flat. The two pixels that
share a weight are added first, which halves the multiplications.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.kernels.jit import kernel
from lmep.kernels.simd import Array, Variable, Vector, block, constant, loop, register_bytes, when

PRECISION = 2e-6  #: terms below this share of the largest are lost in single precision anyway
STRIP = 64  #: columns that are filtered together, so that the rows between the two passes stay in cache
GROUP = 4  #: terms that share each load of the pass across
ROWS, TAPS = 8, 3  #: the most rows, and the weights, that share each load of the pass down

Fold = Callable[[Vector, Vector], Vector]


class Terms(NamedTuple):
    """A bank of kernels. Each is the sum of an even and an odd *part*, which its mirror image shares.

    The fields are NumPy arrays, or inside a block `simd` arrays.
    """

    across: Any  #: (groups, GROUP, reach + 1): the weights from the middle outwards
    down: Any  #: the same, with zeros up to a multiple of TAPS
    roles: Any  #: (groups, GROUP, 3): odd across, odd down, and the part (-1 for a filler)
    parts: Any  #: (kernels, 2)
    signs: Any  #: (kernels, 2)


def separate(kernels: Sequence[NDArray[np.float64]]) -> Terms:
    """The terms of square kernels that a half turn leaves as they are, or negates."""
    halves, parts, signs = _parts(kernels)
    reach = len(kernels[0]) // 2
    once = np.r_[0.5, np.ones(reach)]  # the middle pixel is added to itself
    by_parity: list[list[Any]] = [[], []]
    for index, half in enumerate(halves):
        odd_across, odd_down = int(np.vdot(half, half[:, ::-1]) < 0), int(np.vdot(half, half[::-1]) < 0)
        down, weights, across = np.linalg.svd(half[reach:, reach:] * np.outer(once, once))
        for n in np.flatnonzero(weights > PRECISION * np.linalg.norm(half) / 2):
            by_parity[odd_across].append((across[n], down[:, n] * weights[n], (odd_across, odd_down, index)))
    filler = 0 * once, 0 * once, (0, 0, -1)
    terms = [term for alike in by_parity for term in alike + [filler] * (-len(alike) % GROUP)]
    across, down, roles = (
        np.reshape(column, (len(terms) // GROUP, GROUP, -1)) for column in zip(*terms, strict=True)
    )
    down = np.pad(down, ((0, 0), (0, 0), (0, -len(once) % TAPS)))
    return Terms(across.astype(np.float32), down.astype(np.float32), roles, parts, signs)


def workspace(rows: int, margin: int, planes: int) -> NDArray[np.float32]:
    """Room for a strip of a group's terms after the pass across, and of up to `planes` parts."""
    shape = GROUP + planes, rows + 2 * (margin + TAPS), STRIP
    memory = np.zeros(shape[0] * shape[1] * STRIP + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][: memory.size - 16].reshape(shape)  # on a cache line


def _parts(kernels: Sequence[NDArray[np.float64]]) -> tuple[list[Any], NDArray[np.intp], NDArray[np.float32]]:
    halves: list[Any] = []
    parts, signs = np.zeros((len(kernels), 2), np.intp), np.zeros((len(kernels), 2), np.float32)
    for index, odd in np.ndindex(parts.shape):
        whole = kernels[index]
        half, slack = (whole + (-1) ** odd * whole[:, ::-1]) / 2, 1e-9 * np.abs(whole).max()
        if np.abs(half).max() > slack:
            known = (
                (n, s)
                for n, other in enumerate(halves)
                for s in (1, -1)
                if np.abs(half - s * other).max() < slack
            )
            parts[index, odd], signs[index, odd] = next(known, (len(halves), 1))
            if parts[index, odd] == len(halves):
                halves.append(half)
    return halves, parts, signs


@block
def _filter_strips(source: Array, margin: Vector, work: Array, out: Array, bank: tuple[Array, ...]) -> None:
    terms = Terms(*bank)
    planes, rows, columns = out.shape
    lanes = STRIP if register_bytes() == 64 else 16  # a group's sums must fit the registers
    reach = terms.across.shape[2] - 1
    for left in loop(0, columns, STRIP):
        for part in loop(GROUP, GROUP + planes):
            for row in loop(0, rows):
                work[part, row, 0] = constant(0, np.float32, STRIP)
        for group in loop(0, terms.across.shape[0]):
            for fold in _folds(terms.roles[group, 0, 0]):
                for row in loop(margin - reach, margin + reach + rows):
                    for column in loop(0, STRIP, lanes):
                        sums = _across(source, row, margin + left + column, lanes, fold, terms, group)
                        for n, total in enumerate(sums):
                            work[n, TAPS + row, column] = total
            for term in loop(0, GROUP):
                with when(terms.roles[group, term, 2] >= 0):
                    for fold in _folds(terms.roles[group, term, 1]):
                        _down(work, rows, TAPS + margin, fold, terms, group, term)
        for plane in loop(0, planes):
            for row in loop(0, rows):
                even, odd = (work.load((GROUP + terms.parts[plane, n], row, 0), STRIP) for n in (0, 1))
                total = even * terms.signs[plane, 0] + odd * terms.signs[plane, 1]
                out[plane, row, left] = total if out.dtype.kind == "f" else total.apply("rint").to(np.int32)


def _folds(odd: Vector) -> Iterator[Fold]:
    """Write what follows twice, to run with the fold that suits."""
    for parity, fold in enumerate((operator.add, operator.sub)):
        with when(odd == parity):
            yield fold


def _across(
    source: Array, row: Vector, column: Vector, lanes: int, fold: Fold, terms: Terms, group: Vector
) -> list[Vector]:
    """One row of a strip under each term of a group."""
    sums = [Variable(constant(0, np.float32, lanes)) for _ in range(GROUP)]
    for k in loop(0, terms.across.shape[2]):
        both = fold(source.load((row, column + k), lanes), source.load((row, column - k), lanes))
        for term, total in enumerate(sums):
            total.value = both.apply("fmuladd", terms.across[group, term, k], total.value)
    return [total.value for total in sums]


def _down(
    work: Array, rows: Vector, top: Vector, fold: Fold, terms: Terms, group: Vector, term: Vector
) -> None:
    """Add one term of a strip to its part."""
    lanes, part = register_bytes() // 4, GROUP + terms.roles[group, term, 2]
    tall = ROWS if register_bytes() == 64 else ROWS // 2  # narrower registers are fewer too
    for column in loop(0, STRIP, lanes):
        for row in loop(0, rows, tall):
            sums = [Variable(work.load((part, row + n, column), lanes)) for n in range(tall)]
            for k in loop(0, terms.down.shape[2], TAPS):
                below, above = (
                    [work.load((term, first + n, column), lanes) for n in range(tall + TAPS - 1)]
                    for first in (top + row + k, top + row - k - (TAPS - 1))
                )
                for step, n in np.ndindex(TAPS, tall):
                    both = fold(below[n + step], above[n + TAPS - 1 - step])
                    sums[n].value = both.apply("fmuladd", terms.down[group, term, k + step], sums[n].value)
            for n, total in enumerate(sums):
                work[part, row + n, column] = total.value


@kernel
def correlate(source: Any, margin: int, work: Any, out: Any, bank: Any) -> None:
    """Fill `out`, of whole strips and blocks of rows, from `source`, which has `margin` more on each side."""
    _filter_strips(source, margin, work, out, bank)
