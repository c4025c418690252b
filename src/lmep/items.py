"""What is known about the pixels that a vector describes, and about those that gave none."""

from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, Literal

import numpy as np
from xxhash import xxh3_64_digest

from lmep.errors import Unreadable
from lmep.reading import (
    Frame,
    HasPart,
    Lesion,
    Part,
    Resolver,
    View,
    is_path,
    reopen,
    resolve,
    resolve_lesion,
)
from lmep.reading.identity import UNKNOWN, Identity
from lmep.reading.masks.mask_digest import mask_digest_of

CHANGED = "the file has changed since it was described: index it again"
MASK_CHANGED = "its mask has gone or changed since it was described: index it again"


@dataclass(frozen=True, kw_only=True, eq=False)
class Item(HasPart):
    """A described frame, or a part of one: a row of a `Collection` or an `Index`.

    Parameters
    ----------
    id : int
        Its number. An index never gives it to another item.
    part : Part
        Which pixels. Its `path`, `frame`, `region`, `mask` and `segment` are attributes of the item too.
    series, patient : str
    label : str or None
    position : float or None
        In its series: mm along the normal, where known.
    shape, spacing, modality, body_part, series_description, study
        Of the whole frame, or of a slide's tile, as `Frame` has them.
    columns : dict
        The rest of its row in the label table.
    measures : dict or None
        Of a lesion: its size and the values in it. Its `path` and `frame` are those of its largest slice.

    Returns
    -------
    Item

    Examples
    --------
    >>> lmep.features("lmep-demo/query.dcm").items[0].modality
    'CT'
    """

    id: int
    # These are read from `part`. As fields, they show in `asdict` and in a DataFrame.
    path: str = field(init=False, repr=False)
    frame: Any = field(init=False, repr=False)
    part: Part
    series: str
    patient: str
    label: str | None
    position: float | None
    shape: tuple[int, int]
    spacing: tuple[float, float] | None
    modality: str
    body_part: str
    series_description: str
    study: str
    columns: dict[str, str]
    digest: bytes = field(default=b"", repr=False)  #: of the frame's pixels; empty if there is only a vector
    mask_digest: bytes = field(default=b"", repr=False)  #: of its mask's file; empty if that is not known
    patient_source: str = field(default="series", repr=False)
    identity: Identity = field(default=UNKNOWN, repr=False)  #: what `patient` was concluded from
    eight_bit: bool = field(default=False, repr=False)
    measures: dict[str, float | None] | None = field(default=None, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.record() == other.record()

    def __hash__(self) -> int:
        return hash((self.id, self.region))

    def __str__(self) -> str:
        name = (self.path or f"image {self.id}") + (f" frame {self.frame}" if self.frame else "")
        if self.part.tile and self.region:
            name += f" at {self.region.x},{self.region.y}"
        return f"{name} segment {self.segment}" if self.segment else name

    @property
    def known_patient(self) -> str | None:
        """The patient, unless a study, a series or the file stands in for one."""
        stand_in = self.patient_source == "study" or self.patient in (self.path, self.series, self.study)
        return None if stand_in else self.patient

    def view(self, plane: str | None = None, *, masked: bool = True) -> View:
        """Read its pixels from the source.

        Parameters
        ----------
        plane : str, optional
            How the volume was sliced when it was described. `Collection.view` knows that.
        masked : bool
            Whether to read its mask too.

        Returns
        -------
        View
            The whole `frame`, and the `mask` and `region` that were taken of it.

        Raises
        ------
        NotAnImage
            Unless the source still holds the pixels that were described, and the mask is unchanged.

        Examples
        --------
        >>> lmep.features("lmep-demo/query.dcm").items[0].view().frame.shape
        (128, 128)
        """
        if not self.digest:
            raise Unreadable("only its vector was added, so there is no image")
        if masked:
            self._check_mask()
        part = self.part if masked else self.part._replace(mask=None, segment=None)
        if part.tile or part.vicinity:
            view = resolve(part)
        else:
            resolver = Resolver(part.image, plane, partial(reopen, verify=False))  # the digest does that
            if is_path(part.image) and self.frame >= len(resolver.frames):
                raise Unreadable(CHANGED)
            view = resolver.view(part)
        if digest_of(view.frame) != self.digest:
            raise Unreadable(CHANGED)
        return view

    def read(self, plane: str | None = None) -> Frame:
        """Its whole frame, or its tile of a slide, checked as by `view`.

        Parameters
        ----------
        plane : str, optional
            As for `view`. `Index.read` knows it.

        Returns
        -------
        Frame

        Examples
        --------
        >>> lmep.features("lmep-demo/query.dcm").items[0].read().hounsfield
        True
        """
        return self.view(plane, masked=False).frame

    def lesion(self, plane: str | None = None) -> Lesion:
        """What its mask or box marks, across all slices of its scan. The source is checked as by `view`.

        Parameters
        ----------
        plane : str, optional
            As for `view`.

        Returns
        -------
        Lesion
            Its ``view(number)`` gives any slice of the scan with the outline there, by default the `largest`.

        Examples
        --------
        >>> found = lmep.features("lmep-demo/images", labels="lmep-demo/outlines.csv", lesions=True)
        >>> item = found.items[0]
        >>> int(item.lesion().view().mask.sum()) == item.measures["voxels"]
        True
        """
        self.read(plane)
        self._check_mask()
        lesion = resolve_lesion(self.part, plane, union=True)
        whole = lesion.solid and is_path(self.mask) and lesion.scan.depth > 1
        if whole and self.measures and self.measures["voxels"] != lesion.areas.sum():
            raise Unreadable("the lesion has changed since it was described: index it again")
        return lesion

    def record(self) -> dict[str, Any]:
        """The fields as a dictionary that JSON can hold.

        Returns
        -------
        dict

        Examples
        --------
        >>> lmep.features("lmep-demo/query.dcm").items[0].record()["modality"]
        'CT'
        """
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        del shown["part"]
        shown |= {} if self.measures is None else {"measures": self.measures}
        return {"id": self.id, **self.part.record(), **shown}

    def _check_mask(self) -> None:
        if self.mask_digest and is_path(self.mask) and mask_digest_of(self.mask) != self.mask_digest:
            raise Unreadable(MASK_CHANGED)


@dataclass(frozen=True, kw_only=True, eq=False)
class Hit(Item):
    """An item that a search found. Its `region` says where in the frame, if not the whole.

    Parameters
    ----------
    distance : float
    rank : int
        From 1.

    Returns
    -------
    Hit

    Examples
    --------
    >>> with lmep.Index("lmep-demo/index") as index:
    ...     index.search("lmep-demo/query.dcm")[0].rank
    1
    """

    distance: float
    rank: int


@dataclass(frozen=True)
class Skipped:
    """A file, or some of its frames, that gave no vector."""

    path: str
    reason: str
    kind: Literal["not an image", "left out", "failed"] = "failed"
    frames: int = 0  #: 0 for the whole file
    temporary: bool = False  #: the cause lies outside the file, so another try may work


def digest_of(frame: Frame) -> bytes:
    """A fingerprint of the pixels, which tells exact copies, and a file that has changed."""
    return xxh3_64_digest(np.ascontiguousarray(frame.pixels if frame.colour is None else frame.colour).data)
