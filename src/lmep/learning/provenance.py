"""What an evaluation records, so that it can be repeated."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from lmep import __version__
from lmep.batch import RecipeOptions, Sources
from lmep.batch.keywords import SelectionOptions, pick
from lmep.collection import Collection
from lmep.descriptors import Recipe, lookup
from lmep.reading import is_path

_FILES = "labels", "mask"  # one that is in memory is left out


def settings_of(
    source: Sources, choices: Mapping[str, Any], options: Mapping[str, Any], recipe: Recipe
) -> dict[str, Any]:
    """The arguments of `evaluate`, in the order of a command that repeats it."""
    given = pick(options, SelectionOptions) | pick(options, RecipeOptions)
    return {
        "source": _path(source),
        "index": _path(getattr(source, "folder", None)),
        "labels": None,
        **choices,
        "spacing": None,
        "plane": None,
        "where": {},
        "skip": [],
        "all": False,
        **{name: _path(value) if name in _FILES else value for name, value in given.items()},
        "window": recipe.window,
    }


def versions_of(collections: Sequence[Collection]) -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "scipy", "scikit-learn", "pydicom")}
    kinds = [lookup(each.recipe.descriptor) for each in collections]
    definitions = {f"descriptor {kind.name}": str(kind.version) for kind in kinds}
    return {"lmep": __version__, "python": platform.python_version(), **libraries, **definitions}


def _path(value: Any) -> str | None:
    return os.fspath(value) if is_path(value) else None
