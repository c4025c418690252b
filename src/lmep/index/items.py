"""What goes into a search, and what comes out."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from lmep.reading import Box, Frame

HIT_COLUMNS = ("query", "rank", "distance", "path", "frame", "series", "patient", "label", "region")


@dataclass(frozen=True, kw_only=True)
class Item:
    """An indexed frame, or an annotated part of one. `lmep.read(path)[frame]` opens it."""

    id: int  #: never used again for another item
    path: str
    frame: int
    series: str
    patient: str
    label: str | None
    region: Box | None
    mask: str | None
    position: float | None  #: in its series: mm along the normal, where known
    shape: tuple[int, int]
    spacing: tuple[float, float] | None
    modality: str
    body_part: str
    series_description: str
    study: str
    columns: dict[str, str]  #: the rest of its row in the label table

    def __hash__(self) -> int:
        return hash((self.id, self.region))

    @property
    def known_patient(self) -> str | None:
        """The patient, unless a study, a series or the file stands in for one."""
        return None if self.patient in (self.path, self.series, self.study) else self.patient

    def record(self) -> dict[str, Any]:
        """The fields as a dictionary that JSON can hold."""
        return asdict(self) | {"region": list(self.region) if self.region else None}


@dataclass(frozen=True, kw_only=True)
class Hit(Item):
    """An item that a search found. `region` says where in it, if not the whole."""

    distance: float
    rank: int  #: from 1

    __hash__ = Item.__hash__


Image: TypeAlias = str | os.PathLike[str] | NDArray[Any] | Frame | Item


class Example(NamedTuple):
    """An image to search by, or a part of one."""

    image: Image
    frame: int | None = None
    region: tuple[int, int, int, int] | None = None
    mask: str | os.PathLike[str] | NDArray[Any] | None = None


Query: TypeAlias = Image | Example


class Hits(list[Hit]):
    """Hits, the nearest first, with the `examples` that were searched by.

    `warnings` say what was assumed about the query; `notes` add how the hits were limited.
    """

    def __init__(
        self, hits: Iterable[Hit], examples: list[Example], warnings: Iterable[str], limits: Iterable[str]
    ) -> None:
        super().__init__(hits)
        self.examples, self.warnings = examples, list(dict.fromkeys(warnings))
        self.notes = [*self.warnings, *limits]


class Group(NamedTuple):
    """The frames that share a patient, a series or another value."""

    name: str
    frames: int
    cover: Item  #: the one in the middle
