"""Judge the position of a box by its 3 x 3 parts. The code of the whole hardly changes as it moves."""

from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from lmep.regions.texture import Cells, Floats, encode

_GRID = np.arange(9).reshape(3, 3)
_TURNS = np.array([np.rot90(grid, turn).ravel() for grid in (_GRID, _GRID.T) for turn in range(4)])
_STRUCTURED = 140  # parts further than this from their mean show anatomy; nearer ones are one tissue
_NOISE = 3  # the least variance that is expected of a bin
_UNEVENNESS = 4  # how much more it counts than a difference of the means


def ninths(cells: Cells, weights: Floats, corners: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The codes of a 3 x 3 grid over `weights` at each corner, (corners, 9, bins), and the data in each."""
    down, across = (pairwise(round(side * third / 3) for third in range(4)) for side in weights.shape)
    parts = [
        cells.histograms(weights[top:bottom, left:right], np.add(corners, (left, top)))
        for (top, bottom), (left, right) in product(down, across)
    ]
    histograms, areas = (np.stack(arrays, axis=1) for arrays in zip(*parts, strict=True))
    return encode(histograms), areas


class Layout:
    """The ninths of a query, given as their codes less that of the whole, and their areas."""

    def __init__(self, parts: Floats, areas: Floats) -> None:
        self._shares = areas / np.maximum(areas.sum(), np.float32(1e-6))
        self._parts = parts * (areas[:, None] > 0)
        self._mean, self._variance = self._moments(parts)
        self.even = bool(self._variance.sum() <= _STRUCTURED**2)  #: the query is one tissue

    def misfit(self, parts: Floats) -> Floats:
        """How badly each box fits, given the codes of its ninths less the query's code."""
        if not self.even:
            # Each ninth should be like its counterpart, under the best turn or mirroring.
            turned = self._parts[_TURNS]
            weighted = turned * self._shares[:, None]
            products = parts.reshape(len(parts), -1) @ weighted.reshape(len(turned), -1).T
            nearest = ((turned * weighted).sum(axis=(1, 2)) - 2 * products).min(axis=1)
            misfit = np.square(parts).sum(axis=2) @ self._shares + nearest
        else:
            # The box should be as even as the query, not lie across two tissues whose mixture happens to fit.
            mean, variance = self._moments(parts)
            bins = np.square(mean - self._mean) + _UNEVENNESS * np.maximum(variance - self._variance, 0)
            misfit = bins @ (1 / (self._variance + _NOISE))
        return np.asarray(misfit, np.float32)

    def _moments(self, parts: Floats) -> tuple[Floats, Floats]:
        mean: Floats = self._shares @ parts
        variance: Floats = self._shares @ np.square(parts) - np.square(mean)
        return mean, variance
