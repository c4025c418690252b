"""95% intervals by resampling whole groups. Every figure sees the same draws, so differences are paired."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from lmep.learning.items import Items
from lmep.learning.results import Interval

DRAWS = 2000
FEWEST_GROUPS = 5

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A figure, and what it came to in each resampled collection."""

    value: float
    draws: Floats
    groups: int  #: how many groups it rests on
    bounded: bool = True  #: a share from 0 to 1, and not a difference

    def __sub__(self, other: "Estimate") -> "Estimate":
        groups = min(self.groups, other.groups)
        return Estimate(self.value - other.value, self.draws - other.draws, groups, bounded=False)

    def widened(self, factor: float) -> "Estimate":
        return replace(self, draws=self.value + factor * (self.draws - self.value))

    @classmethod
    def average(cls, estimates: "list[Estimate]") -> "Estimate":
        value = float(np.mean([each.value for each in estimates]))
        draws = np.mean([each.draws for each in estimates], axis=0)
        return cls(value, draws, min(each.groups for each in estimates))

    @property
    def interval(self) -> Interval | None:
        """The 95% interval from the draws' spread and Student's t; None if there are too few groups."""
        if self.groups < FEWEST_GROUPS:
            return None
        value, t = self.value, float(special.stdtrit(self.groups - 1, 0.975))
        reach = t * math.sqrt(self.draws.var() * self.groups / (self.groups - 1))
        if not self.bounded:
            return max(value - reach, -1), min(value + reach, 1)
        # Wilson's interval for as many trials as would give this spread. A perfect score shows no spread,
        # and then each group counts as one trial.
        variance = value * (1 - value)
        k = reach**2 / variance if variance > 1e-12 else t**2 / self.groups
        middle, half = (value + k / 2) / (1 + k), math.sqrt(k * max(variance, 0) + k**2 / 4) / (1 + k)
        return max(middle - half, 0), min(middle + half, 1)


class Bootstrap:
    """Seeded draws, with replacement, of as many groups as the collection has."""

    def __init__(self, items: Items, seed: int = 0) -> None:
        self.items = items
        random, groups = np.random.default_rng(seed), items.group_count
        self.times = np.empty((DRAWS, groups), np.uint8)
        for draw in self.times:
            draw[:] = np.bincount(random.integers(groups, size=groups), minlength=groups)

    def mean(self, scores: Floats, pull: Floats | None = None, *, balanced: bool = False) -> Estimate:
        """The mean of the items' scores from 0 to 1, NaN aside; if `balanced`, the mean of each label's mean.

        `pull` is how much the sum of the scores grows with each item's weight, beside its own score.
        """
        known = ~np.isnan(scores)
        groups = self.items.groups[known]
        strata = self.items.labels[known] if balanced else np.zeros_like(groups)
        shape = (strata.max() + 1, self.items.group_count)
        sums, counts = (
            sparse.csr_array((values, (strata, groups)), shape)
            for values in (scores[known], np.ones(len(groups)))
        )

        present = counts.sum(axis=1) > 0
        sums, counts = sums[present], counts[present]
        means = sums.sum(axis=1) / counts.sum(axis=1)

        pulls = np.zeros(shape[1]) if pull is None else np.bincount(self.items.groups, pull) / len(groups)

        def resampled(times: NDArray[np.uint8]) -> Floats:
            weights = times.T.astype(np.float64, order="C")
            drawn = counts @ weights
            # A label that a draw misses keeps its mean, so that every draw averages the same labels.
            each = np.divide(sums @ weights, drawn, out=np.tile(means[:, None], len(times)), where=drawn > 0)
            return np.asarray(each.mean(axis=0) + pulls @ weights - pulls.sum())

        step = max(1, 2**18 // shape[1])
        draws = np.concatenate([resampled(self.times[at : at + step]) for at in range(0, DRAWS, step)])
        return Estimate(float(means.mean()), draws, len(np.unique(groups)))
