"""The files of a DICOM series, as one stack."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.errors import NotAnImage, Unreadable
from lmep.reading.formats import read
from lmep.reading.frame import FrameInfo
from lmep.reading.frames import Facts, Frames
from lmep.reading.locations import Source, absolute
from lmep.reading.pixels import Pixels
from lmep.reading.sources import walk

_Slice = tuple[Frames, int]


class Series(Frames):
    """Slices in order along their normal, one time point after another. `read_series` opens one.

    Each frame keeps the `path` and `frame` of its own file.
    """

    def __init__(
        self, path: str, slices: Sequence[_Slice], time_points: int, damaged: dict[str, str]
    ) -> None:
        super().__init__(path, len(slices))
        self._slices, self.time_points, (first, _) = slices, time_points, slices[0]
        self.frame_of_reference, self.patient_id = first.frame_of_reference, first.patient_id
        self.damaged = damaged  #: the files that could not be read, each with the cause
        self.files = list(dict.fromkeys(frames.path for frames, _ in slices))
        self._numbers = {(frames.path, index): number for number, (frames, index) in enumerate(slices)}

    def number_of(self, info: FrameInfo) -> int:
        """Where one of its frames comes in the stack."""
        return self._numbers[info.path, info.frame]

    def _facts(self, index: int) -> Facts:
        return self._slices[index][0]._facts(self._slices[index][1])

    def _fields(self, index: int) -> Facts:
        return self._slices[index][0]._fields(self._slices[index][1])

    def _decode(self, index: int) -> Pixels:
        return self._slices[index][0]._decode(self._slices[index][1])

    def placement(self, index: int) -> NDArray[np.float64] | None:
        return self._slices[index][0].placement(self._slices[index][1])

    def label_image(self, index: int) -> NDArray[Any]:
        return self._slices[index][0].label_image(self._slices[index][1])


def read_series(source: Source | Iterable[Source]) -> Series:
    """Open the files of one DICOM series as a stack, like a volume.

    Parameters
    ----------
    source
        A folder, or files in any order. What is not a slice of the series is passed over: other formats,
        segmentations, localisers, copies, and a few slices of another size or direction.

    Returns
    -------
    Series
        Its `Frames`.

    Raises
    ------
    NotAnImage
        Unless there is exactly one series.

    Examples
    --------
    >>> len(read_series(["lmep-demo/query.dcm"]))
    1
    """
    files: Iterable[str]
    if isinstance(source, str | os.PathLike):
        name = absolute(source)
        files = (
            f"{each.folder}/{entry.name}" for each in walk(name) for entry in each.entries if not entry.aside
        )
    else:
        files = [absolute(file) for file in source]
        name = files[0] if len(files) == 1 else common_folder(files)
    damaged: dict[str, str] = {}
    slices = _slices_in(files, damaged)
    depth = Counter(place for place, _ in slices)
    times = set(depth.values())
    if len(times) > 1 or len(depth) == 1:  # no regular time series, or a single slice over time
        return Series(name, [each for _, each in slices], 1, damaged)
    count = times.pop()
    return Series(name, [each for time in range(count) for _, each in slices[time::count]], count, damaged)


def _slices_in(files: Iterable[str], damaged: dict[str, str]) -> list[tuple[float, _Slice]]:
    """The slices of the one series, in order, each with its position."""
    found: dict[object, tuple[object, tuple[float, float], _Slice]] = {}
    series = None
    for file in files:
        try:
            frames = read(file)
        except NotAnImage as error:
            if isinstance(error, Unreadable):
                damaged[file] = str(error)
            continue
        for index in range(len(frames)):
            info = frames.info(index)
            if info.series == info.path or (info.aside and not index):
                break
            if series not in (None, series := info.series):
                raise NotAnImage("a folder of several series: name the folder of one, or one image")
            placement = frames.placement(index)
            kind = info.shape, placement is not None and tuple(np.round(placement[:2], 2).ravel().tolist())
            order = round(info.position or 0, 2), frames.number or 0
            found.setdefault((info.instance or file, index, order), (kind, order, (frames, index)))
    if not found:
        raise NotAnImage("a folder with no DICOM series: name one image in it")
    usual = Counter(kind for kind, _, _ in found.values()).most_common(1)[0][0]
    kept = sorted((each for each in found.values() if each[0] == usual), key=lambda each: each[1])
    return [(order[0], each) for _, order, each in kept]


def common_folder(paths: Sequence[str]) -> str:
    """The deepest folder that holds all of `paths`; nothing if they lie on several drives."""
    return os.path.dirname(os.path.commonprefix(paths))  # noqa: RUF071
