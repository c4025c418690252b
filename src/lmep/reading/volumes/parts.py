"""What NRRD and MetaImage share: data in the header's file or beside it, and two or three axes of space."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.errors import Unreadable
from lmep.reading.companions import data_files
from lmep.reading.stored import Stored
from lmep.reading.volumes.voxels import Spool, Voxels, joined, raw

Decoder = Callable[[Stored, int], Iterator[bytes]]


def data_parts(header: str) -> list[Stored]:
    """The files beside `header` that hold its pixels."""
    parts: list[Stored] = []
    for path in data_files(header):
        if not os.path.isfile(path):
            raise Unreadable(f"its pixel data, {os.path.basename(path)}, is missing: put that beside it")
        parts.append(Stored(path, os.path.getsize(path), b"") if parts else Stored.file(path))
    return parts


def voxels_in(
    parts: Sequence[tuple[Stored, int]], decoder: Decoder, skip: int, shape: list[int], dtype: np.dtype[Any]
) -> Voxels:
    """The array that lies in equal shares in `parts`, each a file and where its data starts.

    `skip` counts decoded bytes before each share; -1 means that the share ends its file.
    """
    size = math.prod(shape) * dtype.itemsize
    share = size // len(parts)
    if decoder is raw:
        parts, skip = [(part, part.size - share if skip < 0 else start + skip) for part, start in parts], 0
        if len(parts) == 1:
            return Voxels(*parts[0], shape, dtype)
    elif skip < 0:
        raise Unreadable("unsupported: compressed data that is counted from the end of its file")
    return Voxels(Spool(joined([decoder(*part) for part in parts], skip, share), size), 0, shape, dtype)


def in_three(vectors: Any) -> NDArray[np.float64]:
    """Two or three steps, of two or more coordinates each, as three steps in space."""
    given = np.array(vectors, np.float64)[:3, :3]
    steps = np.zeros((3, 3))
    steps[: len(given), : given.shape[1]] = given
    if len(given) == 2:
        steps[2] = np.cross(steps[0], steps[1])
    return steps
