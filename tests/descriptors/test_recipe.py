import json

import pytest

from lmep.descriptors import Recipe, lookup
from lmep.errors import BadOption, LmepError


@pytest.mark.parametrize(
    ("name", "lengths"),
    [
        ("lbp:", [59, 243, 555]),
        ("lmep:", [177, 729, 1665]),
        ("glbp:", [708, 5832, 19980]),
        ("glmep:", [531, 531, 1215]),
        ("glmep:mapping=u2,", [531, 2187, 4995]),
        ("dbwp:", [4720, 19440, 44400]),
        ("lbp:mapping=riu2,", [10, 18, 26]),
    ],
)
def test_lengths_at_the_papers_rings(name, lengths):
    assert [lookup(f"{name}points={8 * r},radius={r}").length for r in (1, 2, 3)] == lengths


@pytest.mark.parametrize(
    ("spec", "canonical"),
    [
        (" LMeP ", "lmep"),
        ("lmep:points=8,radius=1,meshes=3,mapping=u2", "lmep"),
        ("lbp: radius = 2, points=16,", "lbp:points=16,radius=2"),
        ("lmep:points=4,meshes=2", "lmep:points=4"),
        ("glmep:points=16,mapping=halves", "glmep:points=16"),
        ("glmep:mapping=u2,points=16", "glmep:points=16,mapping=u2"),
        ("ltp:t=0", "ltp:t=0"),
        ("lbp:Mapping=RI", "lbp:mapping=ri"),
        ("dinov2:model=/My/Model", "dinov2:model=/My/Model"),
    ],
)
def test_a_spec_has_one_spelling(spec, canonical):
    assert lookup(spec).spec == Recipe(spec).descriptor == canonical


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("lmpe", r"did you mean lmep\?"),
        ("", "choose from"),
        (None, "named by text"),
        ("lbp:points=7", "even number from 4 to 32"),
        ("lbp:points=34", "even number from 4 to 32"),
        ("lbp:radius=0", "radius must be a whole number from 1 to 256"),
        ("lbp:radius=1.5", "radius must be a whole number"),
        ("lbp:radius=" + "9" * 5000, "radius must be a whole number"),
        ("lbp:mapping=uniform", "u2, riu2, ri, none or halves"),
        ("lbp:points=24,mapping=ri", "at most 16 points"),
        ("lbp:meshes=2", "no option 'meshes=2': it takes points, radius, mapping"),
        ("lbp:points", "KEY=VALUE"),
        ("lbp:points=8,points=16", "given twice"),
        ("lmep:meshes=5", "at most 4"),
        ("glmep:scales=5", "from 1 to 4"),
        ("glbp:points=16,mapping=none", "past the limit of 1,048,576"),
        ("ltp:t=-1", "from 0 to 255"),
        ("lmepvep:points=16", "it takes none"),
    ],
)
def test_a_bad_spec_is_named(spec, words):
    with pytest.raises(BadOption, match=words):
        lookup(spec)


def test_columns_say_what_they_count():
    assert lookup("lmep").columns()[57:60] == ["lmep_j1_code255", "lmep_j1_other", "lmep_j2_code0"]
    assert lookup("hybrid").columns()[-255] == "directions_180deg_code1"


def test_a_recipe_survives_json():
    recipe = Recipe("hybrid:t=3", "lung", 1, "coronal")
    assert recipe == Recipe(descriptor="hybrid:t=3", window=(-1350, 150), spacing=1.0, plane="coronal")
    assert Recipe.from_json(json.loads(json.dumps(recipe.to_json()))) == recipe
    assert Recipe(descriptor=None, window=None) == Recipe()


@pytest.mark.parametrize(
    ("change", "words"), [({"version": 0}, "version 0"), ({"descriptor": "new"}, "update")]
)
def test_a_recipe_from_another_version_is_refused(change, words):
    with pytest.raises(LmepError, match=words):
        Recipe.from_json(Recipe("lmep").to_json() | change)


def test_options_that_contradict_a_recipe_name_what_is_stored():
    recipe = Recipe("lmep", "brain")
    recipe.check(descriptor="lmep:points=8", window="0:80", spacing=None)
    for options, stored in [
        ({"descriptor": "lbp"}, "descriptor lmep"),
        ({"window": "lung"}, "window 0:80"),
        ({"spacing": 1}, "no resampling"),
        ({"plane": "axial"}, "the default plane"),
    ]:
        with pytest.raises(LmepError, match=f"built with {stored}, not"):
            recipe.check(**options)
