"""95% intervals by resampling whole groups. Every figure sees the same draws, so differences are paired."""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy  # its special functions load on first use
from numpy.typing import NDArray

from lmep.learning.truth import Numbers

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
        value, t = self.value, float(scipy.special.stdtrit(self.groups - 1, 0.975))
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

    def __init__(self, groups: Numbers, seed: int = 0) -> None:
        self._groups = np.unique(groups, return_inverse=True)[1]
        random, size = np.random.default_rng(seed), self._groups.max() + 1
        self._times = np.empty((DRAWS, size), np.uint8)
        for draw in self._times:
            draw[:] = np.bincount(random.integers(size, size=size), minlength=size)

    def mean(self, scores: Floats, pull: Floats | None = None, weights: Floats | None = None) -> Estimate:
        """The mean of the items' scores from 0 to 1, NaN aside. An item keeps its weight in every draw.

        `pull` is how much the sum of the scores grows with each item's weight, beside its own score.
        """
        known = ~np.isnan(scores)
        weights = known * (1.0 if weights is None else weights)
        sums = np.nan_to_num(scores) * weights
        value = sums.sum() / weights.sum()
        pulls = np.zeros(len(known)) if pull is None else pull / known.sum()
        totals, sizes, pulled = self._resampled(sums, weights, pulls)
        means = np.divide(totals, sizes, out=np.full(DRAWS, value), where=sizes > 0)
        return Estimate(float(value), means + pulled - pulls.sum(), len(np.unique(self._groups[known])))

    def auc(self, probabilities: Floats, labels: Numbers) -> Estimate | None:
        """The area under the ROC curve of each label against the rest, averaged. Rows of NaN do not count.

        Draws follow each item's effect to first order, as in DeLong's method. None for one label.
        """
        known = np.flatnonzero(~np.isnan(probabilities[:, 0]))
        if len(present := np.unique(labels[known])) < 2:
            return None
        areas, effects = [], np.zeros(len(labels))
        for label in present:
            yes, no = known[labels[known] == label], known[labels[known] != label]
            scores = probabilities[:, label]
            above, below = _share_below(scores[yes], scores[no]), 1 - _share_below(scores[no], scores[yes])
            areas.append(area := above.mean())
            effects[yes] += (above - area) / len(yes)
            effects[no] += (below - area) / len(no)
        value, [drawn] = float(np.mean(areas)), self._resampled(effects / len(present))
        return Estimate(value, value + drawn, len(np.unique(self._groups[known])))

    def _resampled(self, *columns: Floats) -> Floats:
        """The sum of each column in each draw."""
        sums = np.array([np.bincount(self._groups, column) for column in columns])
        step = max(1, 2**18 // sums.shape[1])
        # Not by BLAS, whose idle threads would spin while the next fits need their cores.
        draws = (self._times[at : at + step] for at in range(0, DRAWS, step))
        return np.hstack([np.vecdot(sums[:, None], times.astype(float)) for times in draws])


def _share_below(scores: Floats, others: Floats) -> Floats:
    """For each score, the share of `others` below it. A tie counts half."""
    ranked = np.sort(others)
    return (ranked.searchsorted(scores, "left") + ranked.searchsorted(scores, "right")) / (2 * len(ranked))
