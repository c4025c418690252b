"""Masks, boxes and marks guide a search by region."""

import shutil

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import lmep
from lmep.errors import LmepError
from tests.learning.textures import save, write_table

PLACES = [(48, 48), (144, 48), (48, 144), (144, 144)]


def scan(seed):
    """Four discs of any grain and brightness. Only a dark ring, outside its outline, marks the lesion."""
    random = np.random.default_rng(seed)
    pixels = 120 + 12 * random.normal(size=(192, 192))
    for number, (x, y) in enumerate(PLACES):
        radius = np.hypot(*np.ogrid[-y : 192 - y, -x : 192 - x])
        grain = gaussian_filter(random.normal(size=pixels.shape), random.uniform(0.5, 2))
        pixels[radius < 24] = (random.uniform(130, 200) + 15 * grain / grain.std())[radius < 24]
        if number == seed % 4:
            pixels[(radius > 30) & (radius < 36)] -= 70
            mask = radius < 24
    return pixels.clip(0, 255).astype(np.uint8), 255 * mask.astype(np.uint8)


def box(seed, other=0):
    x, y = PLACES[(seed + other) % 4]
    return x - 16, y - 16, 32, 32


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlines")
    for seed in range(24):
        for kind, pixels in zip(("images", "masks"), scan(seed), strict=True):
            save(pixels, folder / kind / f"{seed}.png")
    with lmep.Index(folder / ".lmep", regions=True) as index:
        index.add(folder / "images", jobs=1)
    return folder


@pytest.fixture
def index(built, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(built, tmp_path, dirs_exist_ok=True))
    with lmep.Index(".lmep") as index:
        yield index


def is_lesion(hit):
    x, y, width, height = hit.region
    centre = PLACES[int(hit.path.rpartition("/")[2][:-4]) % 4]
    return np.hypot(x + width / 2 - centre[0], y + height / 2 - centre[1]) < 24


def precision(index, other=0, **options):
    """Of queries that no test teaches with."""
    queries = [lmep.Part(f"images/{seed}.png", region=box(seed, other)) for seed in range(20, 24)]
    return np.mean([is_lesion(hit) for query in queries for hit in index.search(query, **options)])


@pytest.mark.parametrize("column", ["mask", "region"])
def test_five_outlines_with_no_label_teach_what_to_look_for(index, cli, tmp_path, column):
    cells = [f"masks/{seed}.png" if column == "mask" else ",".join(map(str, box(seed))) for seed in range(5)]
    write_table(
        tmp_path / "outlines.csv",
        [{"path": f"images/{seed}.png", column: cell} for seed, cell in enumerate(cells)],
    )
    items, whole = index.items(), index.search("images/0.png")
    assert cli("learn", "--labels", "outlines.csv").out.startswith("Learned from 5 outlines of 5 patients")
    assert (index.items(), index.search("images/0.png"), index.learned) == (items, whole, ["regions"])
    assert precision(index, distance="l2") < 0.5 < 0.9 < precision(index)
    assert precision(index, other=1) < 0.5  # what is like nothing outlined is not drawn to the outlines


def test_boxes_labelled_in_the_index_teach_and_hits_keep_their_distances(index):
    items = {int(item.path.rpartition("/")[2][:-4]): item for item in index.items()}
    for seed in range(4):
        index.set_label(items[seed], "lesion", region=box(seed))
    with pytest.raises(LmepError, match="4 patients"):
        index.learn()
    for seed in range(4, 10):
        index.set_label(items[seed], "lesion", region=box(seed))
    assert index.learn().adopted
    query = lmep.Part("images/20.png", region=box(20))
    own, *hits = index.search(query, exclude="none")
    assert (own.id, own.region, own.distance) == (items[20].id, box(20), 0)
    assert [index.compare(query, hit).distance for hit in hits] == pytest.approx(
        [hit.distance for hit in hits], rel=1e-4
    )
    index.set_label(items[11], "lesion", region=box(11))
    assert index.info()["learned"]["stale"]


def test_marks_teach_one_search(index):
    like = [lmep.Part(f"images/{seed}.png", region=box(seed)) for seed in range(3)]
    unlike = [lmep.Part(f"images/{seed}.png", region=box(seed, 1)) for seed in range(3)]
    assert precision(index) < 0.5 < 0.8 < precision(index, like=like, unlike=unlike)


def test_outlines_need_an_index_with_regions(index, cli, tmp_path):
    write_table(
        tmp_path / "outlines.csv", [{"path": f"images/{n}.png", "mask": f"masks/{n}.png"} for n in range(6)]
    )
    cli("index", "images", "--index", "plain")
    outcome = cli("learn", "--index", "plain", "--labels", "outlines.csv")
    assert (outcome.status, "--regions" in outcome.err) == (1, True)
    shutil.rmtree("masks")
    assert "no outline could be read" in cli("learn", "--labels", "outlines.csv").err


def test_a_vanished_image_leaves_the_detector(index, tmp_path, caplog):
    index.learn({"path": [f"images/{n}.png" for n in range(7)], "mask": [f"masks/{n}.png" for n in range(7)]})
    (tmp_path / "images/0.png").unlink()
    (tmp_path / "images/1.png").rename(tmp_path / "images/101.png")
    index.add("images", jobs=1)
    assert (index.learned, index.info()["learned"]["patients"]) == (["regions"], 6)
    assert precision(index) > 0.9
    shutil.rmtree("masks")
    index.remove("images/2.png")
    assert (index.learned, "no outline could be read" in caplog.text) == ([], True)


def test_a_table_with_no_masks_takes_those_that_lie_beside_its_images(index, tmp_path):
    write_table(tmp_path / "five.csv", [{"path": f"images/{seed}.png", "group": seed} for seed in range(5)])
    with lmep.Index("all.lmep", regions=True) as whole:
        whole.add(tmp_path, skip=[".lmep", "all.lmep"], jobs=1)
        assert str(whole.learn("five.csv")).startswith("Learned from 5 outlines of 5 patients")
        assert precision(whole) > 0.9
