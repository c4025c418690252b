import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from skimage import data
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import lmep

TILES = np.array(
    [image[r : r + 40, :40] for image in (data.brick(), data.grass()) for r in range(0, 480, 40)]
)
LABELS = np.repeat(["brick", "grass"], 12)


def test_a_grid_search_over_descriptors_can_be_pickled():
    grid = {"texturefeatures__descriptor": ["lbp", "hybrid"]}
    search = GridSearchCV(make_pipeline(lmep.TextureFeatures(), SVC()), grid, cv=3).fit(TILES, LABELS)
    assert search.best_score_ > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(list(TILES)), LABELS)


@pytest.mark.parametrize("jobs", [None, 2])
def test_rows_are_those_of_describe_whatever_the_images_are(tmp_path, jobs):
    Image.fromarray(TILES[0]).save(tmp_path / "a.png")
    images = [tmp_path / "a.png", TILES[1][:20], lmep.Frame(pixels=TILES[2])] * 30
    features = clone(lmep.TextureFeatures("ltp", window=(50, 200), n_jobs=jobs))
    assert_array_equal(
        features.transform(images), [lmep.describe(i, "ltp", window=(50, 200)) for i in images]
    )
    assert features.transform(np.array([[str(tmp_path / "a.png")]])).shape == (1, 512)
    assert features.transform([]).shape == (0, 512)


def test_a_pipeline_that_ends_in_it_needs_no_fit_and_names_its_columns():
    pipeline = make_pipeline(lmep.TextureFeatures("inth:bins=2"))
    assert pipeline.transform(TILES).shape == (24, 2)
    assert pipeline.get_feature_names_out().tolist() == ["inth_bin0", "inth_bin1"]


def test_mistakes_are_named():
    with pytest.raises(lmep.LmepError, match="unknown descriptor"):
        lmep.TextureFeatures("nothing").fit(TILES)
    with pytest.raises(lmep.LmepError, match="several images"):
        lmep.TextureFeatures("lbp").transform(TILES[0])
    with pytest.raises(lmep.LmepError, match="image 1: the image is 40 x 2"):
        lmep.TextureFeatures("lbp").transform([TILES[0], TILES[0][:2]])
