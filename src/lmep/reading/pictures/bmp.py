"""BMP. imagecodecs is quickest on the usual 24-bit kind; Pillow reads all the others."""

import struct

import imagecodecs

from lmep.errors import Unreadable
from lmep.reading.frames import Frames
from lmep.reading.limits import check_size
from lmep.reading.pictures.picture import Page, Pictures
from lmep.reading.stored import TRUNCATED, Stored


def load(stored: Stored, plane: str | None) -> Frames:
    start, header_size, columns, rows, _, bits, compression = struct.unpack_from("<IIiiHHI", stored.head, 10)
    if header_size < 40 or bits != 24 or compression or rows < 0:
        from lmep.reading.pictures import pillow

        return pillow.load(stored, plane)
    check_size(rows, columns, 3)
    if start + rows * ((3 * columns + 3) // 4 * 4) > stored.size:
        raise Unreadable(TRUNCATED)

    return Pictures(stored.path, [Page((rows, columns), lambda: imagecodecs.bmp_decode(stored.whole()))])
