import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data

import lmep
from lmep.descriptors import dinov2, lookup
from lmep.errors import MissingExtra, TooSmall

TILE = data.immunohistochemistry()[:150, :200]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder with a one-layer network of random weights, which needs no download, and that network."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=384, num_hidden_layers=1, num_attention_heads=6)
    network, folder = transformers.Dinov2Model(config).eval(), tmp_path_factory.mktemp("My Model")
    network.save_pretrained(folder)
    return folder, network


@pytest.fixture
def spec(saved):
    return f"dinov2:model={saved[0]}"


def test_it_is_the_pooled_output_at_224(saved, spec):
    import torch

    pixels = np.asarray(Image.fromarray(TILE).resize((224, 224), Image.Resampling.BICUBIC)) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    pooled = saved[1](torch.tensor(pixels.transpose(2, 0, 1)[None]).float()).pooler_output[0].detach().numpy()
    vector = lmep.describe(TILE, spec)
    assert (vector.dtype, vector.shape) == (np.float32, (lookup(spec).length,))
    assert_allclose(vector, pooled / np.linalg.norm(pooled), atol=1e-5)


def test_grey_regions_and_masks(spec):
    grey = TILE[..., 0]
    assert_array_equal(lmep.describe(grey, spec), lmep.describe(np.dstack([grey] * 3), spec))
    assert_array_equal(
        lmep.describe(TILE, spec, region=(9, 5, 60, 40)), lmep.describe(TILE[5:45, 9:69], spec)
    )
    mask = np.tri(*grey.shape, dtype=bool)
    assert_array_equal(lmep.describe(TILE, spec, mask), lmep.describe(TILE * mask[..., None], spec, mask))
    with pytest.raises(TooSmall):
        lmep.describe(np.full((40, 40), np.nan), spec)


def test_a_folder_means_the_same_from_anywhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert lookup("dinov2:model=Weights/2").spec == f"dinov2:model={tmp_path / 'Weights' / '2'}"
    assert lookup("DINOv2:model=facebook/dinov2-small").spec == "dinov2"


def test_a_folder_without_a_whole_model_is_refused(saved, tmp_path):
    spec = f"dinov2:model={tmp_path}"
    with pytest.raises(MissingExtra, match=r"no config\.json"):
        lmep.describe(TILE, spec)
    config = (saved[0] / "config.json").read_text()
    (tmp_path / "config.json").write_text(config.replace('"num_hidden_layers": 1', '"num_hidden_layers": 2'))
    with pytest.raises(MissingExtra, match="cannot be loaded"):
        lmep.describe(TILE, spec)
    (tmp_path / "model.safetensors").write_bytes((saved[0] / "model.safetensors").read_bytes())
    with pytest.raises(MissingExtra, match="another kind of model"):
        lmep.describe(TILE, spec)


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    dinov2.load.cache_clear()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtra, match="deep"):
        lmep.describe(TILE, "dinov2")
