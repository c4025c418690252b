"""Options that several commands share, declared once so that they mean the same in each."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from lmep.cli import terminal
from lmep.errors import BadOption

DEFAULT_INDEX = Path(".lmep")

Sources = Annotated[list[str], Argument(metavar="SOURCE", help="Files, folders or DICOMweb URLs.")]
SourcesOrIndex = Annotated[
    list[str] | None, Argument(metavar="SOURCE", help="Files, folders or DICOMweb URLs.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that lmep train wrote.")]
IndexFolder = Annotated[Path, Option("--index", metavar="DIR", help="The folder of the index.")]
Format = Annotated[terminal.Format, Option("--format", help="How to print the results.")]

Descriptor = Annotated[
    str | None,
    Option("--descriptor", metavar="SPEC", help="Such as pyramid (the default) or lmep:points=16,radius=2."),
]
Window = Annotated[
    str | None,
    Option("--window", metavar="LOW:HIGH|PRESET", help="The grey range to read, or lung, soft, bone, brain."),
]
Spacing = Annotated[
    str | None, Option("--spacing", metavar="MM", help="Resample to this pixel size, such as 0.7 or 0.5um.")
]
Tile = Annotated[
    int | None,
    Option(
        "--tile", min=16, metavar="PIXELS", help="Cut slides (by default 256) and large images into tiles."
    ),
]
Plane = Annotated[
    Literal["axial", "coronal", "sagittal"] | None,
    Option("--plane", help="How to slice NIfTI and other volumes; by default, as acquired."),
]
Lesions = Annotated[
    bool, Option("--lesions", help="One item for each segment of each mask, across all its slices.")
]

Labels = Annotated[
    Path | None, Option("--labels", metavar="TABLE", help="CSV or .xlsx, of path,label. It limits the run.")
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="NAME=HEADER", help="Read this header as path, label or so. Repeatable."),
]
MaskFile = Annotated[
    Path | None, Option("--mask", metavar="FILE", help="A picture or volume that masks every image.")
]
Segments = Annotated[
    list[str] | None,
    Option("--segment", metavar="NAME", help="Take this segment of each mask, by name or value. Repeatable."),
]
Where = Annotated[
    list[str] | None,
    Option("--where", metavar="KEY=VALUE", help="Keep frames that match, such as modality=CT. Repeatable."),
]
Skip = Annotated[
    list[str] | None, Option("--skip", metavar="GLOB", help="Leave out matching paths. Repeatable.")
]
All = Annotated[bool, Option("--all", help="Take in localisers, masks and later time points too.")]

Jobs = Annotated[
    int | None, Option("--jobs", min=1, metavar="N", help="Worker processes; by default one a core.")
]
Scheduler = Annotated[
    str | None, Option("--scheduler", metavar="ADDRESS", help="Read and describe on this Dask cluster.")
]

LabelledSource = Annotated[
    str | None, Argument(metavar="SOURCE", help="A folder with a subfolder for each class, or see --labels.")
]
IndexInstead = Annotated[
    Path | None, Option("--index", metavar="DIR", help="Take this index's vectors, in place of SOURCE.")
]
FromMasks = Annotated[bool, Option("--from-masks", help="Learn each pixel's class from outlines.")]
Steps = Annotated[
    int | None, Option(min=1, metavar="N", help="How long to learn from masks; by default 400 to 1,200.")
]
Distance = Annotated[
    str | None, Option("--distance", metavar="NAME", help="Instead of the descriptor's own.")
]
Force = Annotated[bool, Option("--force", help="Replace a file that is not an earlier output of this kind.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="Decides all that is random.")]

# The options of `lmep.batch.keywords`, by their names there.
RECIPE: dict[str, Any] = {
    "window": Window,
    "spacing": Spacing,
    "plane": Plane,
    "lesions": Lesions,
    "tile": Tile,
}
SELECTION: dict[str, Any] = {
    "labels": Labels,
    "columns": Columns,
    "segment": Segments,
    "where": Where,
    "skip": Skip,
    "all": All,
}
MASK: dict[str, Any] = {"mask": MaskFile}
RUN: dict[str, Any] = {"jobs": Jobs, "scheduler": Scheduler}


def takes(*groups: dict[str, Any]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these options. Those that are set reach its `**given`, as the library takes them."""
    shared = {name: kind for group in groups for name, kind in group.items()}

    def extend(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(*arguments: Any, **values: Any) -> None:
            given = {
                name: value
                for name in shared
                if (value := values.pop(name, None)) is not None and value is not False
            }
            if "where" in given:
                given["where"] = conditions(given["where"])
            command(*arguments, **values, **given)

        own = [each for each in signature(command).parameters.values() if each.kind != each.VAR_KEYWORD]
        added = [
            Parameter(
                name,
                Parameter.KEYWORD_ONLY,
                default=False if kind.__origin__ is bool else None,
                annotation=kind,
            )
            for name, kind in shared.items()
        ]
        run.__signature__ = signature(command).replace(parameters=own + added)  # type: ignore[attr-defined]
        return run

    return extend


def conditions(where: list[str] | None) -> dict[str, list[str]]:
    """The values that `--where` allows for each key."""
    allowed: dict[str, list[str]] = {}
    for condition in where or ():
        key, equals, value = condition.partition("=")
        if not equals or not key.strip():
            raise BadOption(f"--where takes KEY=VALUE, such as modality=CT, not '{condition}'")
        allowed.setdefault(key.strip(), []).append(value.strip())
    return allowed
