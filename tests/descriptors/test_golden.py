import numpy as np
import pytest

import lmep

RINGS = ["points=8,radius=1", "points=16,radius=2", "points=24,radius=3"]
SPECS = [f"{name}:{ring}" for name in ("lbp", "lmep", "glbp", "glmep", "dbwp") for ring in RINGS]
SPECS += ["ltp", "lmepvep", "lmeterp", "dynamic-lmeterp", "directions", "hybrid"]


@pytest.fixture(scope="module")
def golden(shared):
    return dict(np.load(shared / "golden" / "vectors.npz"))


def test_every_golden_descriptor_is_checked(golden):
    assert {key.split("/")[2] for key in golden if key.startswith("vector/")} == set(SPECS)


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize("name", ["cloud8", "dark8", "cloud16", "lung16"])
def test_golden_vectors(golden, name, spec):
    expected = golden[f"vector/{name}/{spec}"]
    errors = np.abs(
        lmep.describe(golden[f"image/{name}"], spec, window=golden.get(f"window/{name}")) - expected
    )
    if spec.startswith("gl"):
        assert errors.reshape(round(expected.sum()), -1).sum(axis=1).max() < 0.01
    else:
        assert errors.max() < 1e-6


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("lbp", [224]),
        ("lmep", [58, 59, 30]),
        ("ltp:t=2", [224, 27]),
        ("lmepvep", [10, 68, 19, 196]),
        ("lmeterp", [58, 197, 59, 196, 30, 225]),
        ("dynamic-lmeterp", [32, 205, 16, 231, 24, 231]),
        ("directions", [0, 1, 1, 1, 0]),
        ("hybrid", [32, 205, 16, 231, 24, 231, 10, 68, 19, 196, 0, 1, 1, 1, 0]),
    ],
)
def test_the_mesh_papers_example(spec, expected):
    block = np.array([[4, 15, 2], [6, 16, 12], [19, 81, 27]], np.uint8)
    assert lmep.codes(block, spec).tolist() == [[[code]] for code in expected]
