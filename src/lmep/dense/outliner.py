"""Apply a trained U-Net to a frame."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.dense.network_input import ACROSS, DOWN, Planes, grid
from lmep.dense.pyramid_grid import Flags
from lmep.dense.unet import MULTIPLE, SMALLEST, Floats, UNet, softmax
from lmep.dense.votes import paint
from lmep.descriptors.patch import Patch

THRESHOLD = 0.35  #: the least probability of an outline. A little under a half gives the best Dice.


@dataclass(frozen=True)
class Outliner:
    """A network, and the scale at which it sees."""

    net: UNet
    side: float  #: it sees a frame with the area of a square of this side
    pixels: float  #: the side of such a square in the pixels of a typical training frame
    fixed: bool  #: whether it sees every pixel at that scale, whatever the size of its frame
    mirror: bool  #: whether left and right may swap
    uniform: bool  #: whether each connected outline has one class throughout

    @property
    def zoom(self) -> float:
        return self.side / self.pixels * self.fixed

    @property
    def margin(self) -> int:
        return round(SMALLEST / 4 / self.zoom) if self.zoom else 0

    @property
    def block(self) -> int:
        return min(round(6 * SMALLEST / self.zoom), 2048) if self.zoom else 2**31

    def arrays(self) -> dict[str, dict[str, Any]]:
        return {"unet": vars(self) | {"net": self.net.values}}

    @classmethod
    def from_arrays(cls, parts: dict[str, dict[str, Any]], labels: int) -> "Outliner":
        fields = dict(parts["unet"])
        stored = cls(UNet(labels + 1, fields.pop("net")), **fields)
        if not (np.isfinite(stored.net.values).all() and 2 <= stored.side <= 1024 and stored.pixels >= 2):
            raise ValueError("the network is damaged")
        return stored

    def __call__(
        self, patch: Patch, inside: Flags | None, shape: tuple[int, int], within: str
    ) -> NDArray[np.uint8]:
        """The classes of the patch, in an array of `shape`. The background is 0."""
        from scipy import ndimage

        scores = self.probabilities(patch)
        outlined = 1 - scores[0]
        if self.uniform and len(scores) > 2:
            pieces, _ = ndimage.label(ndimage.maximum_filter(outlined > THRESHOLD, 3))
            best = np.argmax([np.bincount(pieces.ravel(), each.ravel()) for each in scores[1:]], axis=0)
            scores[1:] = best[pieces] == np.arange(len(scores) - 1)[:, None, None]
        # The likeliest class stands against the background with the probability of them all.
        scores[1:] *= outlined / scores[1:].max(axis=0)
        scores[0] = THRESHOLD
        return paint(np.moveaxis(scores, 0, 2), *shape)

    def probabilities(self, patch: Patch) -> Floats:
        """Classes by rows by columns, on the network's own grid."""
        rows, columns = grid(patch, self.side, self.zoom)
        planes = Planes.of(patch, rows, columns)
        (tops, tall), (lefts, wide) = _views(rows), _views(columns)
        weights = np.outer(*(np.hanning(side + 2)[1:-1] + 0.01 for side in (tall, wide))).astype(np.float32)
        classes, height, width = len(self.net.head), tops[-1] - tops[0] + tall, lefts[-1] - lefts[0] + wide
        sums = np.zeros((classes + 1, height, width), np.float32)
        for top, left in product(tops, lefts):
            own = sums[:, top - tops[0] :, left - lefts[0] :][:, :tall, :wide]
            own[:-1] += self._logits(planes, top, left, tall, wide) * weights
            own[-1] += weights
        sums = sums[:, -tops[0] :, -lefts[0] :][:, :rows, :columns]
        return softmax(sums[:-1] / sums[-1])

    def _logits(self, planes: Planes, top: int, left: int, tall: int, wide: int) -> Floats:
        """Of one view; the mean of it and its mirror image, if sides may swap."""
        gains = planes.gains(placed=not self.fixed)
        gains[1, DOWN] += top * gains[2, DOWN]
        found = []
        for flip in (1, -1) if self.mirror else (1,):
            own = gains.copy()
            start = left if flip > 0 else planes.labels.shape[1] // 2 - left - wide
            own[1, ACROSS] += start * own[3, ACROSS]
            matrix = np.array([[1, 0, 2 * top], [0, flip, 2 * left + (2 * wide - 1) * (flip < 0)]])
            found.append(self.net(planes.view(tall, wide, matrix, own)[0])[..., ::flip])
        logits: Floats = np.mean(found, axis=0)
        return logits


def _views(length: int) -> tuple[list[int], int]:
    """Where views start along a side, and their size. A network is best near the size that it knows."""
    if length <= 1.5 * SMALLEST:
        size = max(math.ceil(length / MULTIPLE) * MULTIPLE, SMALLEST)
        return [-((size - length) // 2)], size
    count = math.ceil((length - SMALLEST) / (0.75 * SMALLEST))
    return [number * (length - SMALLEST) // count for number in range(count + 1)], SMALLEST
