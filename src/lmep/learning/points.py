"""Rows of a descriptor's vectors, and the distances between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors import Descriptor
from lmep.distances import check_finite, pairwise
from lmep.learning.truth import Numbers
from lmep.workers.threads import in_threads

Vectors = NDArray[np.float32]

_BLOCK_VALUES = 1 << 22
_STRIP = 64


@dataclass(frozen=True, eq=False)
class Space:
    """All the vectors of a collection, and what kind they are."""

    vectors: Vectors
    distance: str = "d1"
    histogram: bool = True
    mixed: bool = False  #: its values differ in unit, so they must be standardised before they are compared
    components: int = 0  #: how many principal components classifiers take; 0 for the values themselves
    matrix: Vectors | None = None  #: all distances, if known. Each depends on its pair alone, so none leaks.

    @classmethod
    def of(cls, vectors: Vectors, descriptor: Descriptor, distance: str | None = None) -> Self:
        # d1 takes values as they come. A descriptor with a distance of its own has weighted them for it.
        mixed = not descriptor.histogram and descriptor.distance == "d1"
        return cls(
            vectors, distance or descriptor.distance, descriptor.histogram, mixed, descriptor.components
        )

    def with_matrix(self, threads: int = 1) -> "Space":
        """This space with all its distances worked out, each pair once."""
        vectors = check_finite(self.vectors)
        matrix = np.empty((len(vectors),) * 2, np.float32)

        def fill(start: int) -> None:
            strip = slice(start, start + _STRIP)
            matrix[strip, start:] = distances = pairwise(vectors[strip], vectors[start:], self.distance)
            matrix[start:, strip] = distances.T

        list(in_threads(fill, range(0, len(vectors), _STRIP), threads))
        return replace(self, matrix=matrix)

    def for_networks(self) -> "Space":
        """The same to a `Scaler`, with the work done that every split would repeat."""
        varies = np.ptp(self.vectors, axis=0) > 0
        vectors = self.vectors.compress(varies, axis=1) if 0 < varies.mean() < 0.9 else self.vectors
        return replace(self, vectors=np.sqrt(vectors) if self.histogram else vectors, histogram=False)


@dataclass(frozen=True, eq=False)
class Points:
    """Some rows of a space. A classifier is handed its training rows, and sees no others."""

    space: Space
    rows: Numbers

    @classmethod
    def of(cls, space: Space) -> Self:
        return cls(space, np.arange(len(space.vectors)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Numbers | slice) -> "Points":
        return Points(self.space, self.rows[which])

    @property
    def values(self) -> Vectors:
        """A copy of the vectors."""
        return self.space.vectors[self.rows]

    def blocks(self, width: int = 0) -> "Iterator[Points]":
        """These points in runs short enough to copy, and to give `width` results each."""
        step = max(1, _BLOCK_VALUES // max(width, self.space.vectors.shape[1]))
        return (self[start : start + step] for start in range(0, len(self), step))

    def distances(self, others: "Points") -> Iterator[Vectors]:
        """The distances from each block of these points to all `others`."""
        if others.space is self.space and self.space.matrix is not None:
            yield self.space.matrix[self.rows][:, others.rows]
        else:
            vectors = others.values
            yield from (
                pairwise(block.values, vectors, self.space.distance) for block in self.blocks(len(others))
            )
