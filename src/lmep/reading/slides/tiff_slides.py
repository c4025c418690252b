"""Slides in TIFF: Aperio, Hamamatsu, Leica, Philips, Akoya, OME, and plain pyramids."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT

from lmep.errors import Unreadable
from lmep.reading.codestream import is_cut
from lmep.reading.content import TRUNCATED, Content
from lmep.reading.frames import LATER
from lmep.reading.limits import check_slide
from lmep.reading.pictures import ome
from lmep.reading.pictures.tiff import JPEG, SLIDE_PICTURE
from lmep.reading.pixels import Array, from_ybr, inverted
from lmep.reading.slides.level import SlideLevel
from lmep.reading.slides.slide import Scene, Slide

_READ = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_STATED = re.compile(r"\bMPP ?= ?(\d+[.,]?\d*)|\bScanRes=\"(\d+\.?\d*)")  # Aperio and Ventana, in µm
_PHILIPS = re.compile(r"DICOM_PIXEL_SPACING[^>]*>[^\d<]*([\d.e-]+)[^\d<]+([\d.e-]+)")
_UNITS = {RESUNIT.INCH: 25.4, RESUNIT.CENTIMETER: 10, RESUNIT.MILLIMETER: 1, RESUNIT.MICROMETER: 1e-3}
_TILE_SPANS = 324, 325
_PRINTED = 0.02  # mm: a coarser resolution is a printer's


class _Tiles(SlideLevel):
    """The tiles, or strips, of a page. Several pages, or a page's planes, give red, green and blue."""

    def __init__(self, content: Content, pages: Sequence[Any], sample: int = 0) -> None:
        self._content, self._sample = content, sample
        self._page = page = pages[0].keyframe
        if page.dtype is None or page.dtype.kind not in "uif" or page.photometric not in _READ:
            raise Unreadable("unsupported: a slide that is neither grey nor RGB; save it as either")
        rows, columns = page.imagelength, page.imagewidth
        tile = (page.tilelength, page.tilewidth) if page.is_tiled else (min(page.rowsperstrip, rows), columns)
        colour = len(pages) == 3 or page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        super().__init__((rows, columns), tile, colour, page.dtype)
        check_slide(rows, columns)
        self._across = -(-columns // tile[1])
        cells, planes = self._across * -(-rows // tile[0]), page.shaped[0]
        self._parts = [
            (
                np.array([each.dataoffsets[first:][:cells], each.databytecounts[first:][:cells]]),
                each.jpegtables,
            )
            for each in pages
            for plane in (range(min(planes, 3)) if colour else [sample % planes])
            for first in [plane * len(each.dataoffsets) // planes]
        ]
        if any(spans.shape[1] < cells for spans, _ in self._parts):
            raise Unreadable(TRUNCATED)
        self._decoder = page.decode  # made while the file is open

    def _tiles(self, row: int, column: int) -> Iterator[tuple[int, int, int]]:
        key, spans = row * self._across + column, self._parts[0][0]
        if column < self._across and key < spans.shape[1] and spans[1, key]:
            yield key, column * self.tile[1], row * self.tile[0]

    def _decode(self, key: int) -> Array:
        page, parts = self._page, []
        for spans, tables in self._parts:
            start, length = spans[:, key].tolist()
            data = self._content.span(start, length)
            # A JPEG decoder would fill in what is missing.
            lossy = page.compression in JPEG and not page.jpegheader
            if len(data) < length or (lossy and is_cut(data, tables or b"")):
                raise Unreadable(TRUNCATED)
            parts.append(self._decoder(data, key, jpegtables=tables, jpegheader=page.jpegheader)[0][0])
        values: Array = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
        if not self.colour:
            values = values[..., self._sample % values.shape[2]]
            return (
                inverted(values, page.bitspersample) if page.photometric == PHOTOMETRIC.MINISWHITE else values
            )
        in_luma = page.compression == COMPRESSION.APERIO_JP2000_YCBC or (
            page.photometric == PHOTOMETRIC.YCBCR and page.compression not in JPEG
        )
        return from_ybr(values[..., :3], page.bitspersample) if in_luma else values[..., :3]


def open_tiff(content: Content, any_tiles: bool) -> Slide | None:
    """The slide in a TIFF file. With `any_tiles`, a tiled image needs no lower levels to be one."""
    with tifffile.TiffFile(content.path, _multifile=False) as tiff:
        if not tiff.pages:
            raise Unreadable(TRUNCATED)
        first: Any = tiff.pages.first
        scanned = tiff.is_svs or tiff.is_ndpi or tiff.is_scn or tiff.is_bif or tiff.is_philips or tiff.is_qpi
        images = [
            each
            for each in tiff.series
            if each.keyframe.is_tiled
            and not SLIDE_PICTURE.search(each.name or "")
            and not SLIDE_PICTURE.search(each.keyframe.description)
        ]
        if not images:
            return None
        planes = ome.planes(first.description, content.path, len(tiff.pages)) if tiff.is_ome else {}
        largest = max(images, key=_shape)
        if tiff.is_scn:  # the whole slide, label and all, is there as a pyramid of coarser pixels
            finest = max(each.keyframe.resolution[0] for each in images)
            images = [each for each in images if each.keyframe.resolution[0] > finest / 2.5]
        stacks = [list(each.levels) for each in images] if tiff.is_ome or tiff.is_scn else [[*largest.levels]]
        if not (tiff.is_ome or tiff.is_scn):  # levels that the writer did not mark as such
            stacks[0] += [level for each in images if each is not largest for level in each.levels]
        stacks = [_descending(levels) for levels in stacks]
        if not (scanned or any_tiles):
            stacks = [levels for levels in stacks if len(levels) > 1]
        thumbnails = [each.keyframe for each in tiff.series if tiff.is_svs and each.name == "Thumbnail"]
        guide = _Tiles(content, thumbnails) if thumbnails and _is_smaller(thumbnails[0], first) else None
        scenes = []
        for levels in stacks:
            for pages, sample in _channels(levels[0], tiff.is_ome):
                page: Any = levels[0].pages[pages[0]]
                plane = planes.get(page.index) or ome.Plane()
                facts = {
                    "spacing": plane.spacing or _spacing(page.keyframe, first),
                    "aside": LATER * plane.later,
                }
                tiles = [_Tiles(content, [level.pages[n] for n in pages], sample) for level in levels]
                scenes.append(Scene(tiles, facts, guide))
        # The levels keep these as arrays. As tuples they take ten times the memory.
        for page in (level.keyframe for levels in stacks for level in levels):
            page.dataoffsets = page.databytecounts = ()
            for code in _TILE_SPANS:
                if code in page.tags:
                    del page.tags[code]
    return Slide(content.path, scenes) if scenes else None


def _shape(series: Any) -> tuple[int, int]:
    return series.keyframe.imagelength, series.keyframe.imagewidth


def _descending(levels: list[Any]) -> list[Any]:
    """The first, and those that are ever smaller copies of it."""
    kept = levels[:1]
    for level in sorted(levels[1:], key=_shape, reverse=True):
        alike = len(level.pages) == len(kept[0].pages) and level.dtype == kept[0].dtype
        if alike and _shape(level) < _shape(kept[-1]) and _is_smaller(level.keyframe, kept[0].keyframe):
            kept.append(level)
    return kept


def _is_smaller(page: Any, full: Any) -> bool:
    expected = full.imagelength * page.imagewidth / full.imagewidth
    near = abs(page.imagelength - expected) <= 2 + expected / 100 + full.imagelength / full.imagewidth
    return bool(near and page.imagewidth < full.imagewidth and page.samplesperpixel == full.samplesperpixel)


def _channels(series: Any, is_ome: bool) -> list[tuple[list[int], int]]:
    """For each frame, its pages and its sample. Three channels of eight bits are a colour picture."""
    page, count = series.keyframe, len(series.pages)
    if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        return [([number], 0) for number in range(count) if series.pages[number] is not None]
    if is_ome and series.axes == "CYX" and count == 3 and series.dtype == np.uint8:
        return [([0, 1, 2], 0)]
    samples = range(page.samplesperpixel)
    return [([n], sample) for n in range(count) if series.pages[n] is not None for sample in samples]


def _spacing(page: Any, first: Any) -> tuple[float, float] | None:
    text = f"{page.description}\n{first.description}\n{page.tags.valueof('XMP', b'')!s}"
    if (stated := _STATED.search(text)) and (size := float((stated[1] or stated[2]).replace(",", "."))):
        return size / 1000, size / 1000
    if pairs := [(float(down), float(across)) for down, across in _PHILIPS.findall(text)]:
        return min(pairs)
    unit, (across, down) = _UNITS.get(page.resolutionunit, 0), page.resolution
    return (unit / down, unit / across) if unit and min(across, down) > unit / _PRINTED else None
