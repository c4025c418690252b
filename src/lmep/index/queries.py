"""Turn what a user searches by into frames and one vector."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors import Recipe, as_frame, lookup
from lmep.errors import BadOption, LmepError
from lmep.index.items import Example, Item, Query
from lmep.reading import Box, Frame, Frames, Mask, locate, read_mask, reopen

Stored = Callable[[Item], tuple[NDArray[np.float32], Box | None]]  #: the vector of an item, and its region
PUSH = 0.5  # how far counter-examples push the query, as a share of their distance from it


class Part(NamedTuple):
    """What an example stands for, if that is a part of an image: a region, a mask, or a crop saved alone."""

    frame: Frame
    mask: NDArray[Any] | None = None
    region: Box | None = None
    note: str = ""


@dataclass
class Sample:
    """An example that has been read and described."""

    example: Example  #: with its frame number decided, and its mask as an array
    vector: NDArray[np.float32]
    frame: Frame | None  #: None for a whole indexed item, which needs no decoding
    part: Part | None = None


class Sampler:
    """Treats examples as the indexed images were, and keeps notes of what it assumed."""

    def __init__(
        self,
        recipe: Recipe,
        read_item: Callable[[Item], Frame],
        vector_of: Stored,
        as_part: Callable[[Frame], Part | None],
    ) -> None:
        self._recipe, self._read_item, self._vector_of = recipe, read_item, vector_of
        self._as_part = as_part
        self.notes: list[str] = []

    def sample(self, query: Query) -> Sample:
        example = query if isinstance(query, Example) else Example(query)
        image, number, region, mask = example
        if isinstance(image, Item) and mask is None and region is None:
            vector, own_region = self._vector_of(image)
            if image.region == own_region:
                return Sample(Example(image, image.frame, image.region), vector, None)
            region = image.region  # a hit that marks a place in its frame
        if isinstance(image, str):
            locate(image)  # refuses a URL with a password, which the messages below would repeat
        try:
            if isinstance(mask, str | os.PathLike):
                opened = read_mask(mask, self._recipe.plane)
                frame, frames = self._frame(image, number, opened)
                mask = opened.of(frame, frames)
            else:
                frame, _ = self._frame(image, number, None)
            box = None if region is None else _inside(region, frame)
            whole = mask is None and box is None
            part = self._as_part(frame) if whole else Part(frame, mask, box)
            vector = self._recipe.describe(*part[:3] if part else [frame])
        except LmepError as error:
            if not isinstance(image, str | os.PathLike):
                raise
            raise type(error)(f"{image}: {error}") from error
        self.notes += [part.note] if part and part.note else []
        return Sample(Example(image, frame.frame, box, mask), vector, frame, part)

    def _frame(self, image: Any, number: int | None, mask: Mask | None) -> tuple[Frame, int]:
        """The frame to search by, and how many its file has."""
        if isinstance(image, Item):
            return self._read_item(image), 1
        frames = (
            reopen(image, self._recipe.plane) if isinstance(image, str | os.PathLike) else [as_frame(image)]
        )
        if number is None:
            number = (
                self._choose(image, frames, mask) if isinstance(frames, Frames) and len(frames) > 1 else 0
            )
        if not 0 <= number < len(frames):
            raise BadOption(f"there is no frame {number}: choose from 0 to {len(frames) - 1}")
        return frames[number], len(frames)

    def _choose(self, image: Any, frames: Frames, mask: Mask | None) -> int:
        """The middle frame; or, if the mask misses that, the one where it is largest."""

        def area(number: int) -> int:
            return int(mask.of(frames.info(number), len(frames)).sum()) if mask else 1

        number, which = len(frames) // 2, "the middle one"
        if not area(number):
            number, which = max(range(len(frames)), key=area), "the one where the mask is largest"
        self.notes.append(
            f"{image} has {len(frames)} frames: the query is {which}, {number}; --frame picks another."
        )
        return number


def listed(queries: Any) -> list[Query]:
    """One query, or several, as a list. An array or an `Example` is one."""
    one = isinstance(queries, str | np.ndarray | Example) or not isinstance(queries, Iterable)
    return [queries] if one else list(queries)


def _inside(region: Sequence[int], frame: Frame) -> Box:
    rows, columns = frame.shape
    if len(region) != 4 or any(side != int(side) for side in region):
        raise BadOption(f"a region is four whole numbers (x, y, width, height), not {region}")
    if min(region[:2]) < 0 or region[0] + region[2] > columns or region[1] + region[3] > rows:
        raise LmepError(
            f"the region {region[2]} x {region[3]} at {region[0]},{region[1]} reaches outside the "
            f"{columns} x {rows} image: move it, or make it smaller"
        )
    return Box(*map(int, region))


def combine(like: Sequence[Sample], unlike: Sequence[Sample], recipe: Recipe) -> NDArray[np.float32]:
    """One vector for several examples: their mean, moved away from that of the counter-examples (Rocchio)."""
    vector: NDArray[np.float32] = np.mean([sample.vector for sample in like], axis=0)
    if unlike:
        vector += PUSH * (vector - np.mean([sample.vector for sample in unlike], axis=0))
        if lookup(recipe.descriptor).histogram:
            vector = vector.clip(min=0)
    return vector
