"""What every descriptor is: a frozen dataclass whose fields are its options."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors.patch import Patch
from lmep.descriptors.stack import Stack
from lmep.errors import BadOption

LONGEST = 2**20  #: the most values in one vector


def option(default: int | str | Callable[[Any], int | str], allowed: range | Sequence[str]) -> Any:
    """Declare an option. Its default may be a function of the options declared before it."""
    return field(default=None, metadata={"default": default, "allowed": allowed})


@dataclass(frozen=True)
class Descriptor(ABC):
    """A way to turn an image into a vector. Get one from `lookup`."""

    name: ClassVar[str]
    version: ClassVar[int] = 1  #: raised whenever the same image would give another vector
    distance: ClassVar[str] = "d1"
    histogram: ClassVar[bool] = True  #: whether the vector is made of histograms
    components: ClassVar[int] = 0  #: how many principal components classifiers take; 0 for the values
    colour: ClassVar[bool] = False  #: whether it reads colour
    across_slices: ClassVar[bool] = False  #: whether it takes all slices of a mask together
    #: How many diameters it reads around a lesion. If any, a series is first resliced as a volume would be.
    reach: ClassVar[float] = 0
    windowed: ClassVar[bool] = True  #: whether it reads levels from 0 to 255, which a window gives

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, allowed = getattr(self, entry.name), entry.metadata["allowed"]
            if value is None:
                object.__setattr__(self, entry.name, self._default(entry.metadata["default"]))
            elif value not in allowed:
                raise BadOption(f"{self.name}: {entry.name} must be {_in_words(allowed)}, not '{value}'")
        self.check()
        if self.length > LONGEST:
            raise BadOption(
                f"{self.spec} has {self.length:,} values, past the limit of {LONGEST:,}: ask for fewer"
            )

    @cached_property
    def spec(self) -> str:
        """The shortest text that names this descriptor."""
        changed = [
            f"{entry.name}={getattr(self, entry.name)}"
            for entry in fields(self)
            if getattr(self, entry.name) != self._default(entry.metadata["default"])
        ]
        return f"{self.name}:{','.join(changed)}" if changed else self.name

    @property
    def length(self) -> int:
        return len(self.columns())

    @property
    def smallest(self) -> int:
        """The shortest side of an image that it can describe."""
        return 1

    def check(self) -> None:  # noqa: B027
        """Raise BadOption if the options do not go together."""

    @abstractmethod
    def columns(self) -> list[str]:
        """A name for each value of the vector."""

    @abstractmethod
    def compute(self, patch: Patch) -> NDArray[np.floating[Any]]:
        """The vector of the chosen pixels, or TooSmall. The frame is at least `smallest` on each side."""

    def compute_all(self, patches: Sequence[Patch]) -> Sequence[NDArray[np.floating[Any]]]:
        """What `compute` gives for each, but for rounding. A descriptor may share work among them."""
        return [self.compute(patch) for patch in patches]

    def pool(self, stack: Stack) -> NDArray[np.floating[Any]]:
        """The vector of a lesion across its slices."""
        return stack.mean(self.compute)

    def titles(self) -> list[str]:
        """A title for each pattern map; none if it has no maps."""
        return []

    def maps(self, patch: Patch) -> Sequence[NDArray[Any]]:
        """The pattern maps of a whole frame, which cover its centres."""
        return []

    def _default(self, default: Any) -> Any:
        return default(self) if callable(default) else default


def _in_words(allowed: range | Sequence[str]) -> str:
    if isinstance(allowed, range):
        return f"{'an even' if allowed.step == 2 else 'a whole'} number from {allowed[0]} to {allowed[-1]}"
    return f"{', '.join(allowed[:-1])} or {allowed[-1]}" if len(allowed) > 1 else allowed[0]
