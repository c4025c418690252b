"""The frames of one file: what every format gives."""

import operator
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from lmep.errors import BadOption, LmepError, Unreadable
from lmep.reading.frame import Frame, FrameInfo
from lmep.reading.identity import Identity, subject_of
from lmep.reading.pixels import Pixels, plain, to_grey
from lmep.reading.seek_tables import SeekTable

PLANES = ("axial", "coronal", "sagittal")
LATER = "later time point"
DRAWN = "drawn by lmep"
MICROSCOPY = "SM"  #: DICOM's modality for slides
SLIDE_LABEL = "label or overview of a slide"

Facts = dict[str, Any]


@contextmanager
def decoding() -> Iterator[None]:
    """Turn whatever a damaged file makes a decoder raise into `Unreadable`."""
    try:
        yield
    except (LmepError, ImportError):
        raise
    except MemoryError as error:
        raise Unreadable("too large for the memory that is free") from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise Unreadable(error.strerror.lower()) from error
        said = " ".join(str(error).split())[:200]
        if not any(map(str.isalpha, said)):  # as the key or the index that a reader did not find
            said = "its structure is not that of its format; copy or export it again"
        raise Unreadable(f"damaged: {said}") from error


def check_frame(number: int, count: int) -> int:
    """`number`, if a user may ask for it among `count` frames."""
    if not 0 <= number < count:
        raise BadOption(f"there is no frame {number}: choose from 0 to {count - 1}")
    return number


class Draft(NamedTuple):
    """Frames before their file's checksum is reached, and with `hounsfield` a guess."""

    frames: "Frames"
    #: Each thread that calls it is given some of the numbers, and may take that frame until the next.
    arrivals: Callable[[], Iterator[int]]
    holds: Callable[[], bool]  #: after the last arrival, whether the guess was right


class Frames(Sequence[Frame]):
    """The frames of one file, decoded when asked for. Threads may share it."""

    time_points = 1  #: how many volumes follow one another
    #: Which stored axes of a volume run along slices, rows and columns, and whether each runs forward.
    turn: tuple[list[int], list[int]] | None = None
    verified = False  #: nothing is left to check, so a frame needs only its own part unpacked
    packed = False  #: its frames come out of one compressed stream, in order
    frame_of_reference = ""  #: the UID of the coordinates that `placement` is in
    patient_id = ""  #: as the file spells it
    number: float | None = None  #: the instance number, which orders a series' files that lie in one place
    directions = ""  #: of rows and columns in the patient, such as "L\\F", for an image with no `placement`

    def __init__(self, path: str, count: int) -> None:
        self.path = path
        self.files = [path]  #: several, for a series
        self._count = count
        self._last_fields: tuple[int, Facts] = -1, {}

    @abstractmethod
    def _facts(self, index: int) -> Facts:
        """The fields of `FrameInfo` that the file gives."""

    @abstractmethod
    def _decode(self, index: int) -> Pixels: ...

    def _verify(self) -> None:
        """Raise if a checksum that covers several frames fails."""

    def verify(self) -> None:
        """Raise `Unreadable` if the file as a whole is damaged. Taking the first frame does this too."""
        if not self.verified:
            with decoding():
                self._verify()
            self.verified = True

    def record_seek_points(self, spacing: int) -> None:
        """Have a compressed volume note a seek point about every `spacing` bytes while it is verified."""

    def seek_table(self) -> SeekTable | None:
        """The points that were recorded, if any."""
        return None

    def use_seek_points(self) -> None:
        """Read a compressed volume by the points that an index has for it. They vouch for what they give."""

    def draft(self) -> "Draft | None":
        """The frames of a compressed volume as they come out, if they can be had that way."""
        return None

    def placement(self, index: int) -> NDArray[np.float64] | None:
        """Where a frame lies in the patient, if the file says so.

        Three vectors in DICOM's coordinates (mm): the step to the next row, the step to the next column,
        and the centre of the first pixel.
        """
        return None

    def label_image(self, index: int) -> NDArray[Any]:
        """The frame read as a mask, grey or RGB, with zero outside."""
        frame = self[index]
        values = frame.pixels if frame.colour is None else frame.colour
        return values if frame.valid is None else np.where(frame.valid.T, values.T, 0).T

    def info(self, index: int) -> FrameInfo:
        """What is known of a frame without decoding it."""
        index = self._checked(index)
        with decoding():
            return FrameInfo(**self._kept_fields(index))

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        return f"<Frames: {self._count} of {self.path!r}>"

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> list[Frame]: ...
    def __getitem__(self, index: int | slice) -> Frame | list[Frame]:
        if isinstance(index, slice):
            return [self[number] for number in range(self._count)[index]]
        index = self._checked(index)
        self.verify()
        with decoding():
            fields = self._kept_fields(index)
            values, valid, hounsfield, unit = self._decode(index)
            colour = plain(values) if values.ndim == 3 else None
            pixels = plain(values) if colour is None else to_grey(colour)
            if pixels.dtype.kind == "f":
                valid = np.isfinite(pixels) if valid is None else valid & np.isfinite(pixels)
        if valid is not None and valid.all():
            valid = None
        return Frame(**fields, pixels=pixels, colour=colour, valid=valid, hounsfield=hounsfield, unit=unit)

    def _checked(self, index: int) -> int:
        if not -self._count <= operator.index(index) < self._count:
            raise IndexError(f"no frame {index}: the file has {self._count}, counted from 0")
        return operator.index(index) % self._count

    def _kept_fields(self, index: int) -> Facts:
        """A run asks for a frame's header, and then for the frame."""
        if (last := self._last_fields)[0] != index:
            last = self._last_fields = index, self._fields(index)
        return last[1]

    def _fields(self, index: int) -> Facts:
        facts = self._facts(index)
        series = facts.get("series") or self.path
        patient_id, study = facts.get("patient_id", ""), facts.get("study", "")
        patient, source = Identity("", *subject_of(self.path), patient_id, "", study, series).name
        return facts | {
            "path": self.path, "frame": index, "series": series, "patient": patient, "patient_source": source,
        }  # fmt: skip
