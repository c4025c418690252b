"""The options that every call on sources takes, declared once."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from lmep.descriptors import Recipe
from lmep.descriptors.windows import WindowLike
from lmep.reading import Where
from lmep.reading.labels import Columns

Progress = Callable[[int, int], None]


class RecipeOptions(TypedDict, total=False):
    """How to read and describe. An index or a model remembers these.

    Parameters
    ----------
    window : (low, high), "LOW:HIGH" or preset
        The values that become grey levels 0 to 255.
    spacing : float or str
        Resample to this pixel size, in mm or as in ``"0.5um"``.
    tile : int
        The side of a slide's tiles, by default 256. When it is given, other large images are cut too.
    plane : "axial", "coronal" or "sagittal"
        How to slice volumes; by default as acquired.
    lesions : bool
        Take each segment of each mask as one item, across all its slices.
    """

    window: WindowLike | None
    spacing: float | str | None
    tile: int | None
    plane: str | None
    lesions: bool | None


class SelectionOptions(TypedDict, total=False):
    """What to take.

    Parameters
    ----------
    labels : path or table
        A label table: CSV, a workbook, pandas or Arrow. It limits the run to the images that it lists. For
        images in memory it has one row for each, or is a list of their labels.
    columns : mapping
        The table's own header for a known column, such as ``{"path": "Image_filename"}``.
    mask : path or array
        The part of every image to take; a stack of masks gives one to each. An index takes masks from a
        label table instead.
    segment : str, int or a list of them
        Take only these segments of each mask, by name or by value.
    where : mapping
        Take only frames with these values, such as ``{"modality": ["CT", "MR"]}``.
    skip : sequence of str
        Leave out the paths that match these globs.
    all : bool
        Take in localisers, masks and later time points too.
    """

    labels: Any
    columns: Columns | None
    mask: Any
    segment: str | int | Sequence[str | int] | None
    where: Where | None
    skip: Sequence[str]
    all: bool


class RunOptions(TypedDict, total=False):
    """Where to run.

    Parameters
    ----------
    jobs : int
        The number of worker processes; by default one for each core.
    scheduler : str
        The address of a Dask scheduler, whose workers then read and describe.
    progress : callable
        Called with the files done and their total.
    """

    jobs: int | None
    scheduler: str | None
    progress: Progress | None


class SourceOptions(SelectionOptions, RunOptions, total=False):
    """What to take, and where to run: for a call whose recipe is settled."""


class Options(RecipeOptions, SourceOptions, total=False):
    """All three kinds of option."""


def pick(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """Those of `options` that `kind` declares, unless they are None."""
    return {name: options[name] for name in kind.__annotations__ if options.get(name) is not None}


def recipe_of(options: Mapping[str, Any], descriptor: str | None = None) -> Recipe:
    return Recipe(descriptor, **pick(options, RecipeOptions))


def check_names(options: Mapping[str, Any], kind: type = Options) -> None:
    """Refuse a misspelt option, as a plain signature would."""
    for name in options.keys() - kind.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument '{name}'")
