"""Histograms of vectors of codes. For use in blocks.

Counting takes longer than making the codes, if it goes one increment at a time. Short uniform codes need
none: see `bit_planes`. Others first become *slots*, of which there are few; a vector of equal slots takes a
single increment; and each table has several copies, so that a common slot does not wait on one counter.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.kernels.bit_planes import BITS, PlaneCounter
from lmep.kernels.simd import Array, Variable, Vector, constant, loop, minimum, scratch, when, where

QUEUE = 1024  #: entries of each map that wait to be counted together


def slot_codes(form: str, points: int) -> NDArray[np.int64]:
    """A code that falls in each slot.

    Under the form 'raw' every code has a slot of its own. Under 'uniform' those with at most two transitions
    do, and all others share the last. 'halves' is 'uniform' for each half of the code.
    """
    if form == "raw":
        return np.arange(2**points)
    points //= 2 if form == "halves" else 1
    full = 2**points - 1
    runs = [(2**ones - 1) << start for ones in range(1, points) for start in range(points)]
    return np.array([0, *((run | run >> points) & full for run in runs), full, 0b0101])


class Tally(NamedTuple):
    """The layout of the tables that count `maps` codes of `points` bits."""

    form: str
    points: int  #: under 'halves', of each half
    maps: int
    slots: int  #: with a last one for the centres that are left out
    size: int  #: of one copy of one table
    copies: int  #: none, if bit planes do the counting

    @classmethod
    def of(cls, form: str, points: int, maps: int) -> "Tally":
        slots = len(slot_codes(form, points)) + 1
        points //= 2 if form == "halves" else 1
        copies = 0 if form != "raw" and points <= BITS else 8 if slots <= 1024 else 4 if slots <= 4096 else 1
        # The spare cache line keeps the same slot of different copies out of one cache set.
        return cls(form, points, maps, slots, slots // 16 * 16 + 16, copies)

    def workspace(self) -> NDArray[np.uint32]:
        return np.zeros(self.maps * self.copies * self.size, np.uint32)

    def counter(self, tables: Array, lanes: int) -> "PlaneCounter | SlotCounter":
        return SlotCounter(self, tables) if self.copies else PlaneCounter(self.points, self.maps, lanes)

    def parts(self, codes: list[Vector]) -> list[list[Vector]]:
        """What is counted of each map's codes: themselves, or their two halves."""
        if self.form != "halves":
            return [codes]
        return [[code & (2**self.points - 1) for code in codes], [code >> self.points for code in codes]]


class SlotCounter:
    """Writes the code that counts into the zeroed `tables` of a `Tally`."""

    def __init__(self, tally: Tally, tables: Array) -> None:
        self.tally, self.tables = tally, tables
        self.queue = scratch(np.uint16 if tally.slots <= 2**16 else np.uint32, tally.maps, QUEUE)
        self.waiting = scratch(np.intp, tally.maps)
        self.waiting[0] = constant(0, np.intp, tally.maps)
        self.offered = Variable(constant(0, np.intp))

    def add(self, codes: list[Vector], kept: Vector) -> None:
        """Count the lanes `kept` of one vector of codes for each map."""
        form, points, _, slots, size, copies = self.tally
        number = constant(kept.lanes or 1, np.intp)
        for index, code in enumerate(codes):
            slot = code if form == "raw" else _uniform_slot(code, points)
            entries = where(kept, slot.to(self.queue.dtype), slots - 1)
            # Equal entries are counted here in one step, and overwritten in the queue. No branch: it
            # would be mispredicted at the edge of every flat area.
            at_once = where((entries != entries.lane(0)).bits() == 0, number, 0)
            self.tables[index * copies * size + entries.lane(0).to(np.intp)] += at_once
            self.queue[index, self.waiting[index]] = entries
            self.waiting[index] += number - at_once
        self.offered.value += number
        with when(self.offered.value == QUEUE):
            self._drain()

    def finish(self, bins: Array, counts: Array) -> None:
        """Add each slot's total to its bin of `counts`."""
        self._drain()
        _, _, maps, slots, size, copies = self.tally
        for index in loop(0, maps):
            for slot in loop(0, slots - 1):
                tables = ((index * copies + copy) * size for copy in range(copies))
                counts[index, bins[slot]] += sum(self.tables[table + slot] for table in tables)

    def _drain(self) -> None:
        _, _, maps, _, size, copies = self.tally
        for index in loop(0, maps):
            for at in loop(0, self.waiting[index], copies):
                for copy in range(copies):
                    entry = self.queue[index, at + copy].to(np.intp)
                    self.tables[(index * copies + copy) * size + entry] += 1
            self.waiting[index] = 0
        self.offered.value = constant(0, np.intp)


def _uniform_slot(code: Vector, points: int) -> Vector:
    """A uniform code is one run of ones, so its length and its first bit name it."""
    code = code.to(np.min_scalar_type(2**points - 1))
    starts = code & ~(code << 1 | code >> (points - 1))
    below = starts - 1
    slot = code.apply("ctpop") * points + (below & (2 ** (points - 1) - 1)).apply("ctpop") - (points - 1)
    runs = points * (points - 1)
    return where(starts & below == 0, minimum(slot, runs + 1), runs + 2)
