"""A fingerprint of a mask's files, which tells that it was edited or replaced, but not that it was copied."""

import os
from functools import lru_cache

from xxhash import xxh3_64_digest

from lmep.output import checksum
from lmep.reading.companions import HEADERS, data_files, stamp
from lmep.reading.locations import is_path


def mask_digest_of(mask: object) -> bytes:
    """Empty for what is no file or folder."""
    if not is_path(mask) or not os.path.exists(path := os.fspath(mask)):
        return b""
    return _digest(path, stamp(path))


@lru_cache(64)  # the frames and tiles of an image share it
def _digest(path: str, _stamp: object) -> bytes:
    files = [path, *(data_files(path) if path.endswith(HEADERS) else ())]
    files += (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names if name[0] != ".")
    return xxh3_64_digest("".join(sorted(map(checksum, files))).encode())
