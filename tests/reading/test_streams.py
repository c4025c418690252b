"""Inflating gives the same bytes wherever the input is cut."""

import gzip
import io
import zlib

import numpy as np
import pytest

from lmep.errors import Unreadable
from lmep.reading.streams import BARE, inflate

DATA = np.random.default_rng(0).integers(0, 4, 20_000, np.uint8).tobytes() + bytes(30_000)


def named(data):
    with gzip.GzipFile("a long name.nii", "wb", fileobj=(packed := io.BytesIO())) as file:
        file.write(data)
    return packed.getvalue()


PACKED = {
    "gzip": (named(DATA), 31),
    "members and padding": (named(DATA[:7000]) + gzip.compress(b"") + named(DATA[7000:]) + bytes(9), 31),
    "zlib": (zlib.compress(DATA), 15),
    "bare": (zlib.compress(DATA, wbits=BARE), BARE),
}


@pytest.mark.parametrize("kind", PACKED)
@pytest.mark.parametrize("most", [100, 10_000, 1 << 20])
def test_any_cuts_give_the_same_bytes(kind, most):
    data, bits = PACKED[kind]
    for step in 1, 2, 3, 7, 100, 4096, len(data):
        pieces = list(inflate((data[at : at + step] for at in range(0, len(data), step)), bits, most=most))
        assert (b"".join(pieces) == DATA, max(map(len, pieces)) <= most) == (True, True)


@pytest.mark.parametrize("kind", ["gzip", "zlib"])
def test_a_missing_or_wrong_checksum_is_refused(kind):
    data, bits = PACKED[kind]
    for damaged in data[:-1], data[:-4], data[:-1] + bytes([data[-1] ^ 1]):
        with pytest.raises(Unreadable):
            list(inflate([damaged], bits))
