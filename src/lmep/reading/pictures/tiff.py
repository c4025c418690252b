"""TIFF: every page at full depth, and the full-size level of a pyramid."""

import io
import logging
import math
import re
import struct
import threading
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from lmep.errors import Unreadable
from lmep.reading.content import CORRUPT, TRUNCATED, Content
from lmep.reading.frames import LATER, SLIDE_LABEL, Frames
from lmep.reading.limits import FRAMES, check_size
from lmep.reading.pictures import ome
from lmep.reading.pictures.picture import ORIENTATION, Page, Pictures
from lmep.reading.pixels import Array, from_cmyk, from_ybr, inverted, plain, rescaled
from lmep.reading.units import millimetres

logging.getLogger("tifffile").addHandler(logging.NullHandler())

_SMALL = 1 << 20
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE, PHOTOMETRIC.MASK)
_COLOUR = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
# How scanners describe, and OME names, the photographs that come with a slide.
SLIDE_PICTURE = re.compile(
    r"^(label|macro|overview|thumbnail)([ _]image)?($| -offset)|<ImageType>(label|overview|thumbnail)<",
    re.IGNORECASE,
)


def load(content: Content, plane: str | None) -> Frames:
    if content.size <= _SMALL:  # read at once, it need not be opened again for each page
        content = Content.memory(content.path, content.whole())
    return Pictures(content.path, _Tiff(content).pages)


class _Tiff:
    def __init__(self, content: Content) -> None:
        self._content, self._lock = content, threading.Lock()
        self._last: tuple[object, Array] = None, np.empty(0)
        # Each file of an OME set stands for itself.
        file = io.BytesIO(content.head) if content.size <= _SMALL else content.path
        with tifffile.TiffFile(file, _multifile=False) as tiff:
            self._file: Any = tiff
            directories = self._directories()
            first, self._imagej = directories[0], tiff.imagej_metadata if tiff.is_imagej else None
            planes = ome.planes(first.description, content.path, len(tiff.pages)) if tiff.is_ome else {}
            spacing = self._imagej_spacing(first)
            self.pages: list[Page] = []
            for directory in directories:
                plane = planes.get(directory.index) or ome.Plane(directory.description, spacing)
                aside = LATER if plane.later else SLIDE_LABEL * bool(SLIDE_PICTURE.search(plane.image))
                self.pages += self._split(directory, plane.spacing, aside if len(directories) > 1 else "")
            if self._imagej is not None or (tiff.is_shaped and "truncated" in first.description):
                self._follow(tiff.series[0], first)

    def _directories(self) -> list[Any]:
        tiff = self._file
        directories = list(tiff.pages)
        link = self._content.span(tiff.pages.next_page_offset, tiff.tiff.offsetsize) if directories else b""
        # tifffile stops quietly at a link to a page that is cut off.
        if (
            len(link) < tiff.tiff.offsetsize
            or struct.unpack(tiff.tiff.offsetformat, link)[0] >= self._content.size
        ):
            raise Unreadable(TRUNCATED)
        if tiff.is_svs or tiff.is_ndpi:  # the other pages are smaller levels, and photographs of the slide
            return directories[:1]
        return [page for page in directories if not page.is_reduced and not page.is_mask] or directories

    def _split(self, page: Any, spacing: tuple[float, float] | None, aside: str) -> Iterator[Page]:
        """One `Page` for each depth of a directory, and for each channel that is neither colour nor alpha."""
        planes, depth, rows, columns, samples = page.shaped
        if page.dtype is None or page.dtype.kind == "c" or page.photometric not in _GREY + _COLOUR:
            name = getattr(page.photometric, "name", page.photometric)
            raise Unreadable(f"unsupported: a {name} TIFF of {page.dtype} samples; save it as grey or RGB")
        check_size(rows, columns, planes * samples * depth * page.dtype.itemsize)
        check_size(
            page.tilelength or 1, page.tilewidth or 1, (page.tiledepth or 1) * samples * page.dtype.itemsize
        )
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))) > self._content.size:
            raise Unreadable(TRUNCATED)
        # tifffile would fill the strips or tiles that are not there with zeros.
        stated = sum(page.databytecounts) * (1 if page.compression == COMPRESSION.NONE else math.inf)
        if (
            len(page.dataoffsets) < math.prod(page.chunked)
            or not stated >= page.size * page.bitspersample // 16
        ):
            raise Unreadable(TRUNCATED)
        if page.photometric == PHOTOMETRIC.PALETTE:
            _ = page.colormap  # read while the file is open
        alphas = sum(extra != EXTRASAMPLE.UNSPECIFIED for extra in page.extrasamples)
        channels = max(planes * samples - alphas, 1) if page.photometric in _GREY else 1
        orientation = int(page.tags.valueof(ORIENTATION, 1))
        for level, channel in np.ndindex(depth, channels):
            labels = partial(self._labels, page, level, channel) if page.photometric in _GREY else None
            decode = partial(self._decode, page, level, channel)
            yield Page((rows, columns), decode, orientation, labels, spacing, aside)

    def _follow(self, series: Any, first: Any) -> None:
        """Apply what ImageJ or tifffile says about the stack."""
        count = series.size // first.size
        if series.is_truncated:  # one directory, and then all the frames in a row
            check_size(
                first.imagelength, first.imagewidth, first.samplesperpixel * first.dtype.itemsize, count
            )
            if series.dataoffset + series.nbytes > self._content.size:
                raise Unreadable(TRUNCATED)
            page = self.pages[0]._replace(labels=None)
            self.pages = [page._replace(decode=partial(self._decode, first, 0, 0, n)) for n in range(count)]
        elif self._imagej and self._imagej.get("images", 1) > len(self.pages):
            raise Unreadable(TRUNCATED)
        axes = {axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"}
        if "T" in axes and "Z" in axes and count == len(self.pages) <= FRAMES:
            times = np.unravel_index(np.arange(count), tuple(axes.values()))[list(axes).index("T")]
            self.pages = [p._replace(aside=LATER) if t else p for p, t in zip(self.pages, times, strict=True)]

    def _imagej_spacing(self, page: Any) -> tuple[float, float] | None:
        """Only ImageJ means its resolution. Others put a printer's there, which ImageJ keeps in inches."""
        if not self._imagej or "XResolution" not in page.tags or self._imagej.get("unit") == "inch":
            return None
        unit = self._imagej.get("unit")
        down, across = (
            (millimetres(name) or 0) / density if density else 0
            for name, density in zip(
                (self._imagej.get("yunit", unit), unit), page.resolution[::-1], strict=True
            )
        )
        return (down, across) if down > 0 and across > 0 else None

    def _samples(self, page: Any, level: int, channel: int | slice, following: int = 0) -> Array:
        with self._lock:
            key, values = self._last
            if key != (page.offset, following):
                values = self._read(page, following)
                if values.shape[1] > 1 or (page.photometric in _GREY and page.samplesperpixel > 1):
                    self._last = (page.offset, following), values  # it holds further frames
        samples = np.moveaxis(values[:, level, ..., 0], 0, 2) if len(values) > 1 else values[0, level]
        return samples[..., channel].copy() if values is self._last[1] else samples[..., channel]

    def _labels(self, page: Any, level: int, channel: int) -> Array:
        """Where zero is white, some writers invert the values and some only the display: the border tells."""
        values = self._samples(page, level, channel)
        if page.photometric != PHOTOMETRIC.MINISWHITE or self._imagej is not None or values.dtype.kind == "f":
            return values
        other = ~values if values.dtype == bool else inverted(values, page.bitspersample)
        rim = np.concatenate([other[0], other[-1], other[:, 0], other[:, -1]])
        return other if np.mean(rim == 0) > 0.5 and other.any() else values

    def _read(self, page: Any, following: int) -> Array:
        if following:
            raw = self._content.array(page.dataoffsets[0] + following * page.nbytes, page.nbytes)
            return plain(raw.view(page.dtype.newbyteorder(self._file.byteorder))).reshape(page.shaped)
        self._file.filehandle.open()
        try:
            return np.asarray(page.asarray(squeeze=False, maxworkers=1))
        except RuntimeError as error:  # what each codec raises
            raise Unreadable(CORRUPT) from error
        finally:
            self._file.filehandle.close()

    def _decode(self, page: Any, level: int, channel: int, following: int = 0) -> Array:
        kind = page.photometric
        values = self._samples(page, level, channel if kind in _GREY else slice(None), following)
        if values.dtype == bool:
            values = values.astype(np.uint8)
        if self._imagej is not None and kind in _GREY:  # its inversion and palette are only for display
            return _calibrated(values, self._imagej)
        if kind == PHOTOMETRIC.MINISWHITE:
            return inverted(values, page.bitspersample)
        if kind == PHOTOMETRIC.PALETTE:
            colours = page.colormap.T
            return np.asarray(colours >> 8 if colours.max() > 255 else colours, np.uint8).take(values, axis=0)
        if kind == PHOTOMETRIC.SEPARATED:
            return from_cmyk(values)
        if kind == PHOTOMETRIC.YCBCR and page.compression not in JPEG:
            return from_ybr(values[..., :3], page.bitspersample)
        return values


def _calibrated(values: Array, imagej: dict[str, Any]) -> Array:
    """The values as ImageJ measures them, if a line (as for signed data) or a polynomial calibrates them."""
    if values.dtype.kind == "f" or imagej.get("cf") not in range(4):
        return values
    terms = [float(imagej.get(f"c{power}", 0)) for power in range(imagej["cf"] + 2)]
    if len(terms) == 2:
        return rescaled(values, terms[1] or 1, terms[0])
    return np.polyval(terms[::-1], values.astype(np.float64))
