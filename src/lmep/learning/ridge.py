"""Ridge regression with a Gaussian kernel, in single precision."""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
import scipy  # its linalg loads on first use, which prediction never makes

from lmep.learning.points import Vectors
from lmep.learning.scaling import typical_norm


def width(values: Vectors) -> float:
    """The gamma at which two typical rows of centred `values` have the similarity 1 / e."""
    return 0.5 / typical_norm(values) ** 2


def gaussian(values: Vectors, centres: Vectors, gamma: float) -> Vectors:
    """exp(-gamma * squared distance) from each row to each centre."""
    similar = values @ centres.T
    own, others = (np.einsum("ij,ij->i", rows, rows) / 2 for rows in (values, centres))
    step = max(1, 2**17 // len(centres))
    for start in range(0, len(values), step):  # a block at a time, within the cache
        block = similar[start : start + step]
        block -= own[start : start + step, None]
        block -= others
        block *= 2 * gamma
        np.exp(block.clip(-30, 0, out=block), out=block)  # smaller floats are slow to multiply
    return similar


def solve(
    similar: Vectors, targets: Vectors, penalty: float, among: Vectors | None = None
) -> tuple[Vectors, Vectors]:
    """The weights and bias for which `similar @ weights + bias` is near `targets`. Overwrites `similar`.

    `similar` holds each row's similarity to each centre, and `among` the centres' to each other. Without
    `among`, the centres are the rows themselves.
    """
    if among is None:
        solved = _regularised(similar, np.c_[targets, np.ones(len(targets), np.float32)], penalty)
        bias = solved[:, :-1].sum(axis=0) / solved[:, -1].sum()
        return solved[:, :-1] - solved[:, -1:] * bias, bias
    # Whitened by this factor, plain ridge regression on the centres' outputs is kernel ridge regression.
    factor = scipy.linalg.cholesky(among + 1e-3 * np.eye(len(among)), lower=True).astype(np.float32)
    features = scipy.linalg.solve_triangular(factor, similar.T, lower=True, overwrite_b=True).T
    centre, prior = features.mean(axis=0), targets.mean(axis=0)
    features -= centre
    weights = _regularised(features.T @ features, features.T @ (targets - prior), penalty)
    return scipy.linalg.solve_triangular(factor, weights, lower=True, trans="T"), prior - centre @ weights


def _regularised(gram: Vectors, right: Vectors, penalty: float) -> Vectors:
    # The second term outweighs the rounding of a large collection's sums, which could make them indefinite.
    gram[np.diag_indices_from(gram)] += penalty + 1e-6 * np.trace(gram)
    solved = np.array(right, np.float32, order="F")
    size, columns, failed = (np.array(number, np.intc) for number in (*solved.shape, 0))
    square = np.ascontiguousarray(gram, np.float32)
    _sposv()(b"L", *(each.ctypes for each in (size, columns, square, size, solved, size, failed)))
    if failed:
        raise np.linalg.LinAlgError("the kernel matrix is not positive definite")
    return solved


@cache
def _sposv() -> Callable[..., None]:
    """LAPACK's Cholesky solver. SciPy's own wrapper holds the GIL, so fits in threads would take turns."""
    from numba.extending import get_cython_function_address

    address = get_cython_function_address("scipy.linalg.cython_lapack", "sposv")
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 8)(address)
