"""Histograms of uniform codes of up to 8 bits, with no increment for each code. For use in blocks.

Eight vectors of codes are transposed into a plane for each bit. A uniform code is one run of ones, so those
of a slot are where the plane "a run starts here" meets the plane "a run ends there", and one population
count takes 512 codes at a time.
"""

from collections.abc import Iterator
from functools import reduce
from operator import and_

import numpy as np

from lmep.kernels.simd import Array, Variable, Vector, constant, loop, register_bytes, scratch, when, where

BITS = 8


class PlaneCounter:
    """Writes the code that counts codes of so many `points` for each of the `maps`, `lanes` at a time."""

    def __init__(self, points: int, maps: int, lanes: int) -> None:
        self.points, self.maps, self.lanes = points, maps, lanes
        self.slots, self.words = points * (points - 1) + 3, register_bytes() // 8
        self.queue = scratch(np.uint8, maps, BITS, lanes)
        self.totals = scratch(np.uint64, maps, self.slots, self.words)
        self.waiting, self.kept = (Variable(constant(0, np.intp)) for _ in range(2))
        for index in loop(0, maps):
            for slot in loop(0, self.slots):
                self.totals[index, slot, 0] = constant(0, np.uint64, self.words)

    def add(self, codes: list[Vector], kept: Vector) -> None:
        """Count the lanes `kept` of one vector of codes for each map."""
        for index, code in enumerate(codes):
            self.queue[index, self.waiting.value, 0] = where(kept, code.to(np.uint8), 0)
        self.kept.value += kept.bits().apply("ctpop").to(np.intp)
        self.waiting.value += 1
        with when(self.waiting.value == BITS):
            self._drain()

    def finish(self, bins: Array, counts: Array) -> None:
        """Add each slot's total to its bin of `counts`."""
        for row in loop(self.waiting.value, BITS):
            for index in loop(0, self.maps):
                self.queue[index, row, 0] = constant(0, np.uint8, self.lanes)
        self._drain()
        for index in loop(0, self.maps):
            zeros = Variable(self.kept.value)  # what is left out was given that code too
            for slot in loop(1, self.slots):
                total = self.totals.load((index, slot, 0), self.words).sum().to(np.intp)
                counts[index, bins[slot]] += total
                zeros.value -= total
            counts[index, bins[0]] += zeros.value

    def _drain(self) -> None:
        size = 8 * self.words
        for index in loop(0, self.maps):
            for at in loop(0, self.lanes, size):
                rows = [self.queue.load((index, row, at), size).view(np.uint64) for row in range(BITS)]
                for slot, members in _slots(_transposed(rows)[: self.points]):
                    total = self.totals.load((index, slot, 0), self.words)
                    self.totals[index, slot, 0] = total + members.apply("ctpop")
        self.waiting.value = constant(0, np.intp)


def _transposed(rows: list[Vector]) -> list[Vector]:
    """Bit r of each byte of result p is bit p of that byte of `rows[r]`."""
    for step, pattern in (1, 0x55), (2, 0x33), (4, 0x0F):
        for low in (row for row in range(BITS) if not row & step):
            swapped = (rows[low] >> step ^ rows[low + step]) & pattern * 0x0101010101010101
            rows[low], rows[low + step] = rows[low] ^ swapped << step, rows[low + step] ^ swapped
    return rows


def _slots(planes: list[Vector]) -> Iterator[tuple[int, Vector]]:
    """Each slot of `counting.slot_codes` but the first, with a bit for each code that falls in it."""
    points = len(planes)
    starts = [planes[p] & ~planes[p - 1] for p in range(points)]
    ends = [planes[p] & ~planes[(p + 1) % points] for p in range(points)]
    some, several = starts[0], constant(0, np.uint64, planes[0].lanes)
    for start in starts[1:]:
        some, several = some | start, several | some & start
    for first, start in enumerate(starts):
        for more in range(points - 1):
            yield 1 + more * points + first, start & ~several & ends[(first + more) % points]
    yield points * (points - 1) + 1, reduce(and_, planes)
    yield points * (points - 1) + 2, several
