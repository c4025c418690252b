from dataclasses import replace

import numpy as np
import pytest

import lmep
from lmep.dense.scanning import Scanner
from lmep.reading.memory import to_frame
from tests.segmentation.drawn import chest, grain, scene


@pytest.mark.parametrize("descriptor", ["pyramid", "lbp"])
def test_any_descriptor_maps_a_scene(patches, descriptor):
    image, truth = scene()
    model = lmep.train(*patches, descriptor)
    assert model.classes == {0: "unclassified", 1: "coarse", 2: "fine"}
    assert np.mean(model.segment(image) == truth) > 0.94


def test_a_large_image_is_mapped_in_blocks_without_seams(model, monkeypatch):
    image, truth = scene((200, 300))
    monkeypatch.setattr(Scanner, "block", 70)
    assert np.mean(model.segment(image) == truth) > 0.98


def test_only_what_is_within_is_classified_or_read(model):
    image, truth = scene()
    inside = np.zeros(image.shape, bool)
    inside[10:80, 20:100] = True
    labels = model.segment(np.where(inside, image, np.uint8(255)), within=inside)
    assert np.array_equal(labels > 0, inside)
    assert np.mean(labels[inside] == truth[inside]) > 0.9
    assert not model.segment(image, within=np.zeros_like(inside)).any()


def test_windows_have_the_spacing_of_the_training_images(patches):
    images, kinds = patches
    model = lmep.train([replace(to_frame(image), spacing=(1, 1)) for image in images], kinds)
    image, truth = (each.repeat(3, axis=0).repeat(2, axis=1) for each in scene())
    assert np.mean(model.segment(replace(to_frame(image), spacing=(1 / 3, 1 / 2))) == truth) > 0.85


def test_regions_give_the_windows_their_size():
    image, truth = scene((200, 300))
    boxes = [(x, y, 40, 32) for y in range(0, 90, 20) for x in (0, 60, 150, 250)]
    model = lmep.train(
        [lmep.Part(image, region=box) for box in boxes], [str(truth[y, x]) for x, y, *_ in boxes]
    )
    assert model.size == [32, 40]
    assert np.mean(model.segment(scene(seed=1)[0]) == scene(seed=1)[1]) > 0.93


def test_patches_that_were_each_stretched_are_matched_by_windows_that_are():
    rng, kinds = np.random.default_rng(0), ["coarse", "fine"] * 12
    model = lmep.train([grain(kind, (32, 32), rng) * np.uint16(9) + 3000 for kind in kinds], kinds)
    image, truth = scene()
    image = image * np.uint16(9) + 3000
    image[-4:] = 60000
    assert np.mean(model.segment(image)[:64] == truth[:64]) > 0.9


def test_a_model_that_does_not_fit_is_refused_with_the_cause(model, patches):
    images, kinds = patches
    frames = [replace(to_frame(image), spacing=(1, 1), modality="MR") for image in images]
    strict, image = lmep.train(frames, kinds, spacing=1), scene()[0]
    ct = lmep.train([image.astype(np.int16) - 1000 for image in images], kinds)
    coloured = [np.dstack([each, each // 2, each]) for each in images]
    stained = lmep.train(coloured, kinds)
    for unfit, given, cause in (
        (strict, image, "gives no pixel size"),
        (strict, replace(frames[0], modality="US"), "trained on MR, and this is US"),
        (ct, image, "not in Hounsfield units"),
        (model, chest()[0], "not trained on CT"),
        (stained, image, "this one is grey"),
        (lmep.train(coloured, kinds, "pyramid+lbp"), image, "this one is grey"),
        (model, np.dstack([image, image // 2, image]), "this one is in colour"),
        (replace(model, size=None), image, "unknown size"),
    ):
        with pytest.raises(lmep.LmepError, match=cause):
            unfit.segment(given)


def test_a_model_of_ct_and_pictures_maps_both(patches):
    images, kinds = patches
    scans = [
        replace(to_frame(each.astype(np.int16) - 1000), modality="CT", hounsfield=True) for each in images
    ]
    model = lmep.train([*images, *scans], kinds * 2)
    assert model.segment(images[0]).all()
    assert model.segment(scans[0]).all()
