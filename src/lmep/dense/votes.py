"""Turn the scores of overlapping windows into those of small cells, with borders where the image has them.

A window that straddles a border is of neither class, and often looks like a third. So the windows compete for
the cells under them, like the parts of a Gaussian mixture: a cell listens to those that are even and that
look like it, and a window that wins most of its cells has more say in the next round. Disease of the lung is
uneven by nature, and has no borders, so there only likeness counts.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.dense.network_input import Planes
from lmep.dense.pyramid_grid import Flags, Floats, Spans
from lmep.descriptors.geometry import resize
from lmep.descriptors.patch import Patch

CELLS, FINEST = 18, 8  #: cells along a window's side, unless they would have fewer pixels along theirs


class Voting(NamedTuple):
    """The power of each consideration in a window's vote."""

    likeness: float
    evenness: float = 0
    winnings: float = 0
    rounds: int = 1


BORDERED, DIFFUSE = Voting(0.3, 2, 2, 6), Voting(1)


def cell_scores(
    patch: Patch,
    down: Spans,
    across: Spans,
    scores: Floats,
    trust: Floats,
    inside: Flags | None,
    voting: Voting,
) -> Floats:
    """Rows by columns by classes, over the patch. `trust` is 0 for the windows that have no `scores`."""
    from lmep.kernels.voting import REACH, likeness, vote

    height, width = patch.box.height, patch.box.width
    rows = math.ceil(height / max(down.side / CELLS, FINEST))
    columns = math.ceil(width / max(across.side / CELLS, FINEST))
    share = np.ones((rows, columns), np.float32)
    if inside is not None:
        share = resize(inside.view(np.uint8), rows, columns, np.float32)
    looks = _looks(patch, share > 0)

    # Of windows that are very close, a cell hears only the nearest.
    (tall, above), (wide, beside) = _over(down, height, rows), _over(across, width, columns)
    planes, area = np.moveaxis(looks, 2, 0), tall @ share @ wide.T + 1e-9
    means, squares = (tall @ (each * share) @ wide.T / area for each in (planes, planes**2))
    variances = np.maximum(squares - means**2, 0) + 0.05

    def padded(values: NDArray[Any]) -> Floats:
        out = np.zeros((*values.shape[:-2], len(area) + REACH, area.shape[1] + REACH), np.float32)
        out[..., :-REACH, :-REACH] = values
        return out

    alike = np.empty((rows, columns, int(np.count_nonzero(above[1], axis=1).max()), REACH), np.float32)
    likeness(looks, padded(means), padded(voting.likeness / variances), above[0], beside[0], alike)
    spread = variances.sum(axis=0)
    merit = trust * np.maximum((spread.min() / spread) ** voting.evenness, 1e-20)
    classes = padded(np.moveaxis(scores, 2, 0))
    won: NDArray[Any] = area
    for left in range(voting.rounds - 1, -1, -1):
        priors, tally = padded(1e15 * merit * (won / area + 1e-3) ** voting.winnings), padded(0 * area)
        votes = np.empty((rows, columns, 0 if left else len(classes)), np.float32)
        vote(alike, priors, classes, above, beside, share, votes, tally)
        won = tally[:-REACH, :-REACH]
    return _blurred(votes, 0.8)


def paint(scores: Floats, rows: int, columns: int) -> NDArray[np.uint8]:
    """The best class at each of `rows` by `columns` pixels, over which `scores` are stretched."""
    from lmep.kernels.voting import paint

    def between(old: int, new: int) -> tuple[NDArray[np.uintp], NDArray[np.uintp], Floats]:
        before, part = np.divmod(((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1), 1)
        after = np.minimum(before + 1, old - 1)
        return before.astype(np.uintp), after.astype(np.uintp), part.astype(np.float32)

    labels = np.empty((rows, columns), np.uint8)
    paint(np.ascontiguousarray(scores), between(len(scores), rows), between(scores.shape[1], columns), labels)
    return labels


def _looks(patch: Patch, wanted: Flags) -> Floats:
    """Grey, texture and colour of each cell, in units of how much they differ between neighbours."""
    values = Planes.of(patch, *wanted.shape).values.astype(np.float32)
    values = values[::2] + values[1::2]
    values = values[:, ::2] + values[:, 1::2]
    looks = _blurred(values, 0.7)
    looks -= looks[wanted].mean(axis=0)
    looks /= np.sqrt(np.square(values - _blurred(values, 1.2))[wanted].mean(axis=0)) + 1
    return looks


def _over(spans: Spans, length: int, count: int) -> tuple[Floats, tuple[NDArray[np.intp], Floats]]:
    """How much of each cell each window covers; and for each cell, its first window and those shares."""
    from lmep.kernels.voting import REACH

    cover = spans.cover(length / count, count)
    first = (cover > 0).argmax(axis=0) + np.maximum((cover > 0).sum(axis=0) - REACH, 0) // 2
    windows, cells = first[:, None] + np.arange(REACH), np.arange(count)[:, None]
    return cover, (first, np.pad(cover, ((0, REACH), (0, 0)))[windows, cells])


def _blurred(cells: Floats, sigma: float) -> Floats:
    from scipy import ndimage

    blurred: Floats = ndimage.gaussian_filter(cells, sigma, truncate=2.5, axes=(0, 1))
    return blurred
