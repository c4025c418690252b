"""Several descriptors as one, such as `pyramid+dinov2`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors.base import Descriptor
from lmep.descriptors.patch import Patch
from lmep.descriptors.stack import Stack

Floats = NDArray[np.floating[Any]]

#: The median distance between two images of a collection, in the form of `euclidean`, over five sets.
SPREADS = {
    "pyramid": 0.9, "dinov2": 0.7, "lesion": 0.45, "glmep": 0.1, "dynamic-lmeterp": 0.1, "directions": 0.06,
    "inth": 0.55, "glcm1": 0.4, "glcm2": 0.05, "gfb": 1.7, "hit": 0.9,
}  # fmt: skip
USUAL_SPREAD = 0.2  #: that of the others


@dataclass(frozen=True)
class Joined(Descriptor):
    """The parts end to end, each in a form that suits Euclidean distance and with about an equal say."""

    name = "joined"
    distance = "l2"
    histogram = False

    parts: tuple[Descriptor, ...] = ()

    def __post_init__(self) -> None:
        # Each part's version is a digit, so that a change to any shows.
        facts: dict[str, Any] = {"version": int("".join(str(part.version) for part in self.parts))}
        for name in "colour", "across_slices", "reach", "windowed":
            facts[name] = max(getattr(part, name) for part in self.parts)
        vars(self).update(facts)

    @cached_property
    def spec(self) -> str:
        return "+".join(part.spec for part in self.parts)

    @property
    def length(self) -> int:
        return sum(part.length for part in self.parts)

    @property
    def smallest(self) -> int:
        return max(part.smallest for part in self.parts)

    def columns(self) -> list[str]:
        names = [part.name for part in self.parts]
        stems = [name + (str(at + 1) if names.count(name) > 1 else "") for at, name in enumerate(names)]
        return [
            f"{stem}_{column}"
            for stem, part in zip(stems, self.parts, strict=True)
            for column in part.columns()
        ]

    def compute(self, patch: Patch) -> Floats:
        return self.join(part.compute(patch) for part in self.parts)

    def pool(self, stack: Stack) -> Floats:
        return self.join(part.pool(stack) for part in self.parts)

    def join(self, vectors: Iterable[Floats]) -> Floats:
        """One vector from those of the parts."""
        pairs = zip(self.parts, vectors, strict=True)
        return np.concatenate(
            [euclidean(part, vector) / SPREADS.get(part.name, USUAL_SPREAD) for part, vector in pairs]
        )


def euclidean(descriptor: Descriptor, vector: Floats) -> Floats:
    """Histograms by their roots, and statistics of mixed units by a logarithm that keeps their sign."""
    if descriptor.histogram:
        return np.asarray(np.sqrt(vector / vector.sum()))
    return np.arcsinh(vector) / np.sqrt(len(vector)) if descriptor.distance == "d1" else vector
