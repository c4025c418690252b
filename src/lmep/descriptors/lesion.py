"""The descriptor `lesion`: texture, margin, surroundings, intensity, shape and size. See docs/lesions.md."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors.base import Descriptor
from lmep.descriptors.grids import TINY, Floats, Grid, Section, length, slopes, smooth
from lmep.descriptors.patch import Patch
from lmep.descriptors.stack import Stack
from lmep.reading.frames import MICROSCOPY

NEAR, NEAR_CELLS = 3, 96  #: the side of the close view, in diameters and in cells
WIDE, WIDE_CELLS = 7, 48
REACH = WIDE / 2 + 0.2  #: in diameters, as far as any view reads
RADIUS = NEAR_CELLS / NEAR / 2  #: the lesion's, in cells of the close view
GRAIN, GRAIN_CELLS = 1.0, 256  #: mm to a cell for the texture inside, and the most cells to a diameter
SLICES = 3
KNOTS = 5
SHADES = 12
MIDDLING = 10  #: mm. Near this size, a few millimetres change what a lesion is likely to be

#: Each zone is centred on a height of the blurred outline, which is 1 at the core and falls away outside.
ZONES = {"far": 0.01, "near": 0.08, "outer_rim": 0.25, "edge": 0.52, "inner_rim": 0.78, "core": 0.95}
RINGS = "ring1", "ring2", "ring3"

_SLOPE_BY_BLOB = [f"slope{i}_blob{j}" for i, j in np.ndindex(KNOTS, KNOTS)]
#: The weight, zones and bins of each histogram.
HISTOGRAMS = {
    "texture": (0.5, ["inside"], [f"coherence{i}_blob{j}" for i, j in np.ndindex(KNOTS, KNOTS)]),
    "margin_fine": (0.8, list(ZONES), _SLOPE_BY_BLOB),
    "margin_coarse": (0.35, list(ZONES), _SLOPE_BY_BLOB),
    "surroundings": (0.55, list(RINGS), _SLOPE_BY_BLOB),
    "intensity": (0.25, list(ZONES), [f"shade{i}" for i in range(SHADES)]),
}
SINGLES = {"intensity_mean": 0.8, "shape_concavity": 0.48, "shape_roundness": 0.3}
SIZES = {"size_section": 2.5, "size_log": 0.2}


@dataclass(frozen=True)
class LesionDescriptor(Descriptor):
    """A lesion of any size, with what lies around it. Turning or mirroring the slices changes nothing."""

    name = "lesion"
    distance = "l2"
    histogram = False
    across_slices = True
    reach = REACH

    def columns(self) -> list[str]:
        bins = [
            f"{name}_{zone}_{label}"
            for name, (_, zones, labels) in HISTOGRAMS.items()
            for zone, label in product(zones, labels)
        ]
        return [*bins, *SINGLES, *SIZES]

    def compute(self, patch: Patch) -> NDArray[np.float64]:
        return self.pool(Stack.of(patch))

    def pool(self, stack: Stack) -> NDArray[np.float64]:
        described = [(_describe(patch), weight) for patch, weight in _samples(stack)]
        if not described:
            raise stack.patch(int(stack.areas.argmax())).nothing_to_count(self.spec)
        mean = sum(values * weight for values, weight in described) / sum(weight for _, weight in described)
        shares, singles = np.split(mean, [-len(SINGLES)])
        return np.asarray(np.r_[np.sqrt(np.maximum(shares, 0)), singles, _sizes(stack)] * _weights())


def _samples(stack: Stack) -> Iterator[tuple[Patch, int]]:
    """The slices at even steps through the lesion's bulk, which are the same from either end, with weights.

    The small slices graze the lesion, and show more of their own thickness than of it.
    """
    bulk = np.cumsum(np.maximum(2 * stack.areas - stack.areas.max(), 0))
    places = np.arange(1, 2 * SLICES, 2) * bulk[-1]
    levels = [np.searchsorted(2 * SLICES * bulk, places, side) for side in ("left", "right")]
    found = False
    for level, weight in Counter(np.concatenate(levels).tolist()).items():
        if _has_data(patch := stack.patch(level)):
            found = True
            yield patch, weight
    if not found:
        patches = map(stack.patch, np.flatnonzero(stack.areas).tolist())
        yield from ((patch, 1) for patch in patches if _has_data(patch))


def _has_data(patch: Patch) -> bool:
    return patch.chosen is None or bool(patch.chosen.any())


def _describe(patch: Patch) -> NDArray[np.float64]:
    """The histograms and the single values of one slice."""
    section = Section(patch, REACH)
    near, wide = section.around(NEAR, NEAR_CELLS), section.around(WIDE, WIDE_CELLS)
    height = np.add.reduce([smooth(near.inside, RADIUS / part) for part in (1, 3, 8)])
    height /= height.max() + TINY**2
    zones = np.asarray(np.interp(height, list(ZONES.values()), np.linspace(0, 1, len(ZONES))), np.float32)
    close = _Zones.of(near, zones, len(ZONES), -height)
    around = _Zones.of(wide, _radii(), len(RINGS) + 2, _radii())
    values, shade = near.standardised(), _shading(patch, section, near)
    shades, grain = shade(near.values), 0 if patch.frame.modality == MICROSCOPY else GRAIN
    histograms = [
        _texture(section.over(max(grain, section.diameter / GRAIN_CELLS), 6)),
        _slope_by_blob(values, close, RADIUS / 24, 0.2),
        _slope_by_blob(values, close, RADIUS / 6, 0.075),
        _slope_by_blob(wide.standardised(), around, 0.7, 0.17)[1:-1],  # without the lesion and the corners
        close.histograms(shades, shades, (SHADES, 2)).sum(axis=2),
    ]
    mean = shade((near.inside * near.values).sum() / (near.inside.sum() + TINY))
    singles = mean, _concavity(near.inside), section.roundness
    return np.concatenate([*(each.ravel() / len(each) for each in histograms), singles])


class _Zones(NamedTuple):
    """A grid's cells, each shared between two neighbouring zones."""

    weights: Floats
    places: Floats  #: from 0 in the first zone to 1 in the last
    number: int
    outwards: tuple[Floats, Floats]  #: the way from the lesion, of length 1

    @classmethod
    def of(cls, grid: Grid, places: Floats, number: int, distance: Floats) -> "_Zones":
        down, across = slopes(distance)
        steepness = length(down, across) + 1e-4  # level ground leads nowhere
        # What lies past the image's edge counts only as a last resort.
        return cls(grid.seen + 1e-3, places, number, (down / steepness, across / steepness))

    def histograms(self, first: Floats, second: Floats, bins: tuple[int, int]) -> NDArray[np.float64]:
        counts = _counts(self.weights, self.places, first, second, (self.number, *bins))
        return np.asarray(counts / (counts.sum(axis=(1, 2), keepdims=True) + 1e-3))


def _texture(grid: Grid) -> NDArray[np.float64]:
    """Inside the lesion, how well the finest slopes line up, against how much a cell stands out."""
    values = grid.standardised()
    fine = smooth(values, 0.7)
    down, across = slopes(fine)
    straight, slanted, energy = (
        smooth(term, 1.4) for term in (down**2 - across**2, 2 * down * across, down**2 + across**2)
    )
    coherence = length(straight, slanted) / (energy + 1e-4)
    blob = _squashed(fine - smooth(values, 1.4), 0.1)
    counts = _counts(grid.inside, grid.inside, coherence, blob, (2, KNOTS, KNOTS)).sum(axis=0, keepdims=True)
    return np.asarray(counts / counts.sum())


def _slope_by_blob(values: Floats, zones: _Zones, sigma: float, steep: float) -> NDArray[np.float64]:
    """For each zone, the slope away from the lesion against how much a cell stands out from those around."""
    fine = smooth(values, sigma)
    down, across = slopes(fine)
    slope, blob = down * zones.outwards[0] + across * zones.outwards[1], fine - smooth(values, 2 * sigma)
    return zones.histograms(_squashed(slope, steep), _squashed(blob, 0.15), (KNOTS, KNOTS))


def _shading(patch: Patch, section: Section, grid: Grid) -> Callable[[Any], Floats]:
    """Turns a grid's values into intensities from 0 to 1: in a fixed window, or else round their mean."""
    scale = max(abs(section.low), abs(section.high)) or 1
    low, span = section.low / scale, section.high / scale - section.low / scale
    if (window := patch.fixed_window) is None:
        middle = low + span * float(grid.values.mean())
        half = float(np.abs(low + span * grid.values).mean()) / 2
    else:
        start, stop = (min(max(end / scale, -1e9), 1e9) for end in window)
        middle, half = (start + stop) / 2, (stop - start) / 8
    return lambda values: _squashed(span * values + (low - middle), half + TINY)


def _concavity(inside: Floats) -> float:
    """How sharply the outline bends inwards, on average along it: 0 if it is convex."""
    blurred = smooth(inside, RADIUS / 24)
    down, across = slopes(blurred)
    steepness = length(down, across)
    bend = slopes(down / steepness)[0] + slopes(across / steepness)[1]
    outline = steepness * np.maximum(blurred * (1 - blurred), 0)
    return math.sqrt(RADIUS * (outline * np.maximum(bend, 0)).sum() / (outline.sum() + TINY))


def _sizes(stack: Stack) -> tuple[float, float]:
    """From the diameters of the disc of the largest slice's area, and of the ball of the lesion's volume."""
    disc = 2 * math.sqrt(stack.areas.max() * math.prod(stack.spacing or (1, 1)) / math.pi)
    ball = math.cbrt(6 * stack.volume / math.pi) if stack.volume else disc
    return 0.5 - 1 / (1 + (disc / MIDDLING) ** 2) if stack.spacing else 0, math.log(ball)


def _counts(
    weights: Floats, zones: Floats, first: Floats, second: Floats, shape: tuple[int, int, int]
) -> NDArray[np.float64]:
    from lmep.kernels.histograms import count_softly

    count_softly(weights.ravel(), zones.ravel(), first.ravel(), second.ravel(), counts := np.zeros(shape))
    return counts


def _squashed(values: Floats, half: float) -> Floats:
    """From 0 to 1, with -`half` at a quarter and `half` at three quarters."""
    return np.asarray(0.5 + 0.5 * values / (np.abs(values) + half), np.float32)


@cache
def _radii() -> Floats:
    """How far each cell of the wide view lies from its middle: 1 at the sides."""
    middles = np.linspace(-1, 1, 2 * WIDE_CELLS + 1, dtype=np.float32)[1::2]
    return np.asarray(np.hypot(middles[:, None], middles), np.float32)


@cache
def _weights() -> NDArray[np.float64]:
    bins = [np.full(len(zones) * len(labels), weight) for weight, zones, labels in HISTOGRAMS.values()]
    return np.concatenate([*bins, list(SINGLES.values()), list(SIZES.values())])
