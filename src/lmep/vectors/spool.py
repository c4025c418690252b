"""Vectors on their way into a collection."""

import tempfile

import numpy as np
from numpy.typing import ArrayLike, NDArray

IN_MEMORY_BYTES = 64 << 20


class Spool:
    """Collects vectors in a scratch file, so that their number does not decide the memory of a run."""

    def __init__(self, length: int) -> None:
        self._length = length
        self._file = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES // 8)  # noqa: SIM115

    def append(self, vectors: ArrayLike) -> None:
        self._file.write(np.ascontiguousarray(vectors, np.float32).data)

    def matrix(self) -> NDArray[np.float32]:
        """All that was appended. It ends the spool."""
        with self._file as file:
            shape = (file.tell() // (4 * self._length), self._length)
            if file.tell() > IN_MEMORY_BYTES:
                file.flush()
                return np.memmap(file, np.float32, "r", shape=shape)
            file.seek(0)
            file.readinto((matrix := np.empty(shape, np.float32)).data)
            return matrix
