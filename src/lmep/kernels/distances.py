"""The distance between two vectors."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

D1, L1, L2, COSINE, CHI2, HELLINGER = range(6)
Floats = NDArray[np.float32]


@njit(cache=True, nogil=True, error_model="numpy")
def fill_distances(metric: int, queries: Floats, vectors: Floats, out: Floats) -> None:
    for i in range(len(queries)):
        for j in range(len(vectors)):
            total = xx = qq = 0.0
            for c in range(vectors.shape[1]):
                x, q = np.float64(vectors[j, c]), np.float64(queries[i, c])
                if metric == D1:
                    total += abs(x - q) / (1 + abs(x) + abs(q))
                elif metric == L1:
                    total += abs(x - q)
                elif metric == L2:
                    total += (x - q) ** 2
                elif metric == COSINE:
                    total, xx, qq = total + x * q, xx + x * x, qq + q * q
                elif metric == CHI2:
                    total += (x - q) ** 2 / max(abs(x) + abs(q), 1e-300)
                else:
                    total += (np.sqrt(abs(x)) - np.sqrt(abs(q))) ** 2 / 2
            if metric == COSINE:
                total = max(0.0, 1 - total / np.sqrt(xx * qq)) if xx * qq > 0 else 1.0 * (xx != qq)
            out[i, j] = np.sqrt(total) if metric in (L2, HELLINGER) else total
