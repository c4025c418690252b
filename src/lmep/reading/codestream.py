"""JPEG, JPEG-LS and JPEG 2000 data, whether in DICOM or in a file of its own."""

import logging
import struct
from typing import NamedTuple

import imagecodecs

from lmep.errors import Unreadable
from lmep.reading.pixels import Array

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

JPEG_2000, JPEG_LS, LOSSLESS_JPEG = 0x51, 0xF7, 0xC3
_FRAME_MARKERS = {*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC}
_EXIF = 0xE1
_COLOUR_SEGMENTS = {0xE0: b"JFIF", 0xEE: b"Adobe"}


class Codestream(NamedTuple):
    """What compressed data says of itself, so that its size is known before it is decoded."""

    kind: int  #: the marker that gave the size
    rows: int
    columns: int
    samples: int
    bits: int
    states_colour: bool = False  #: a JFIF or Adobe segment tells the decoder the colour space
    exif: bytes = b""
    start: int = 0  #: of that marker, which lies past any thumbnail

    @classmethod
    def of(cls, data: bytes) -> "Codestream":
        if not data.startswith(b"\xff\xd8"):
            start = data.index(b"\xff\x4f\xff\x51")
            right, bottom, left, top, samples, depth = struct.unpack_from(">4I16xHB", data, start + 8)
            return cls(JPEG_2000, bottom - top, right - left, samples, (depth & 0x7F) + 1)
        at, states_colour, exif = 2, False, b""
        while (at := data.find(b"\xff", at)) >= 0 and at + 10 <= len(data):
            marker, length = struct.unpack_from(">BH", data, at + 1)
            if marker in _FRAME_MARKERS:
                bits, rows, columns, samples = struct.unpack_from(">BHHB", data, at + 4)
                return cls(marker, rows, columns, samples, bits, states_colour, exif, at)
            if marker == _EXIF and data.startswith(b"Exif", at + 4):
                exif = exif or data[at + 4 : at + 2 + length]
            # Some scanners of slides write an Adobe segment so short that the decoder passes over it.
            states_colour |= length >= 14 and data.startswith(_COLOUR_SEGMENTS.get(marker, ()), at + 4)
            at += 1 if marker in (0xFF, 0, 0xD8) else 2 + length
        raise Unreadable("damaged or truncated: the JPEG data gives no image size")

    def decode(self, data: bytes, colours: str | None = None) -> Array:
        """The samples. Lossy JPEG gives RGB, from the `colours` that it is said to hold if it states none."""
        if self.kind == JPEG_2000:
            return imagecodecs.jpeg2k_decode(data, numthreads=1)
        if self.kind == JPEG_LS:
            return imagecodecs.jpegls_decode(data)
        # The decoder would fill in the missing part with grey.
        if not 0 < data.find(b"\xff\xda", self.start) < data.rfind(b"\xff\xd9"):
            raise Unreadable("truncated: the JPEG data has no end; copy or export it again")
        if self.samples == 3 and self.kind == LOSSLESS_JPEG:
            return imagecodecs.jpeg_decode(data, colorspace="RGB", outcolorspace="RGB")
        if self.samples == 3 and not self.states_colour:
            return imagecodecs.jpeg_decode(data, colorspace=colours, outcolorspace="RGB")
        return imagecodecs.jpeg_decode(data)
