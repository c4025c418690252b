"""95% intervals by resampling whole groups. Every figure sees the same draws, so differences are paired."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from lmep.learning.items import Items

DRAWS = 2000
FEWEST_GROUPS = 5

Floats = NDArray[np.float64]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    """A figure, and what it came to in each resampled collection."""

    value: float
    draws: Floats
    groups: int  #: how many groups it rests on

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.draws - other.draws, min(self.groups, other.groups))

    @classmethod
    def average(cls, estimates: "list[Estimate]") -> "Estimate":
        value = float(np.mean([each.value for each in estimates]))
        draws = np.mean([each.draws for each in estimates], axis=0)
        return cls(value, draws, min(each.groups for each in estimates))

    @property
    def interval(self) -> Interval | None:
        """The 95% interval, or None if there are too few groups to give one."""
        if self.groups < FEWEST_GROUPS:
            return None
        # Plain percentiles are too narrow for few groups. These are widened as by Student's t.
        reach = np.sqrt(self.groups / (self.groups - 1)) * special.stdtrit(self.groups - 1, 0.975)
        low, high = np.quantile(self.draws, special.ndtr([-reach, reach]))
        return float(low), float(high)


class Bootstrap:
    """Seeded draws, with replacement, of as many groups as the collection has."""

    def __init__(self, items: Items, seed: int = 0) -> None:
        self.items = items
        random, groups = np.random.default_rng(seed), items.group_count
        self.times = np.empty((DRAWS, groups), np.uint8)
        for draw in self.times:
            draw[:] = np.bincount(random.integers(groups, size=groups), minlength=groups)

    def mean(self, scores: Floats, *, balanced: bool = False) -> Estimate:
        """The mean of the items' scores, NaN aside; if `balanced`, the mean of each label's mean."""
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

        def resampled(times: NDArray[np.uint8]) -> Floats:
            weights = times.T.astype(np.float64, order="C")
            drawn = counts @ weights
            # A label that a draw misses keeps its mean, so that every draw averages the same labels.
            each = np.divide(sums @ weights, drawn, out=np.tile(means[:, None], len(times)), where=drawn > 0)
            return np.asarray(each.mean(axis=0))

        step = max(1, 2**18 // shape[1])
        draws = np.concatenate([resampled(self.times[at : at + step]) for at in range(0, DRAWS, step)])
        return Estimate(float(means.mean()), draws, len(np.unique(groups)))
