"""How the axes of a volume lie in the patient, and which of them is sliced."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# For each plane: the patient's axis (0 left, 1 back, 2 head) and its sign, along slices, rows and columns.
_VIEWS = {
    "axial": ((2, 1), (1, 1), (0, 1)),
    "coronal": ((1, 1), (2, -1), (0, 1)),
    "sagittal": ((0, -1), (2, -1), (1, 1)),
}
_PLANE_ACROSS = ("sagittal", "coronal", "axial")
_NEAR_CUBE = 1.1


def oriented(
    steps: NDArray[np.float64], sizes: Sequence[int], plane: str | None
) -> tuple[list[int], list[int]]:
    """Which of three axes run along slices, rows and columns, and whether each runs forward."""
    nearest, acquired = _anatomy(steps)
    counts = [sizes[own] for own in nearest]
    if 1 in counts:  # a single slice has only its own plane
        plane = _PLANE_ACROSS[2 - counts[::-1].index(1)]
    view = _VIEWS[plane or acquired]
    signs = [sign if steps[nearest[axis], axis] >= 0 else -sign for axis, sign in view]
    return [nearest[axis] for axis, _ in view], signs


def slicing_axis(steps: NDArray[np.float64]) -> int:
    """Which of three steps between voxels leads from slice to slice, when a volume is read by default."""
    nearest, acquired = _anatomy(steps)
    return nearest[_PLANE_ACROSS.index(acquired)]


def _anatomy(steps: NDArray[np.float64]) -> tuple[tuple[int, ...], str]:
    """The step that is nearest to each of the patient's axes, and the likely plane of acquisition."""
    sizes = np.linalg.norm(steps, axis=1)
    cosines = (np.abs(steps) / sizes[:, None]).T.tolist()
    nearest = max(
        itertools.permutations(range(3)), key=lambda order: sum(map(list.__getitem__, cosines, order))
    )
    return nearest, _acquired(sizes[list(nearest)])


def _acquired(sizes: NDArray[np.float64]) -> str:
    """The plane across the voxel's one long side, else across its one short side; for near cubes, axial."""
    short, middle, long = np.argsort(sizes)
    if sizes[long] > _NEAR_CUBE * sizes[middle]:
        return _PLANE_ACROSS[long]
    return str(_PLANE_ACROSS[short]) if sizes[middle] > _NEAR_CUBE * sizes[short] else "axial"


def in_three(vectors: Any) -> NDArray[np.float64]:
    """Two or three steps, of two or more coordinates each, as three steps in space."""
    given = np.array(vectors, np.float64)[:3, :3]
    steps = np.zeros((3, 3))
    steps[: len(given), : given.shape[1]] = given
    if len(given) == 2:
        steps[2] = np.cross(steps[0], steps[1])
    return steps
