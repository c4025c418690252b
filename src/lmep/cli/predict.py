"""lmep predict: label images with a saved model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from lmep.cli import options, terminal
from lmep.errors import LmepError


def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="A file that lmep train wrote.")],
    sources: options.Sources,
    per: Annotated[
        Literal["frame", "series", "patient"], Option(help="Give one label for each of these.")
    ] = "frame",
    labels: Annotated[
        Path | None, Option(metavar="CSV", help="A table of the images, regions or groups to take.")
    ] = None,
    mask: Annotated[Path | None, Option(metavar="FILE", help="Take only this part of each image.")] = None,
    descriptor: options.Descriptor = None,
    window: options.Window = None,
    spacing: options.Spacing = None,
    plane: options.Plane = None,
    where: options.Where = None,
    skip: options.Skip = None,
    all: options.All = False,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    format: options.Format = "table",
) -> None:
    """Label images with a saved model. They are read as its training images were."""
    from lmep.learning.model import Model

    trained = Model.load(model)
    try:
        trained.recipe.check(descriptor=descriptor, window=window, spacing=spacing, plane=plane)
    except LmepError as error:
        raise type(error)(f"cannot use the model {model}: {error}") from None
    with terminal.progress("Labelling") as progress:
        predictions = trained.predict(
            *sources,
            per=per,
            labels=labels,
            mask=mask,
            where=options.conditions(where),
            skip=skip or (),
            all=all,
            jobs=jobs,
            scheduler=scheduler,
            progress=progress,
        )
    records = [prediction.record() for prediction in predictions]
    parts = [name for name in ("region", "mask") if any(record[name] for record in records)]
    columns = [*(["path", "frame", *parts] if per == "frame" else [per, "frames"]), "label", "score"]
    if format == "csv":
        records = [
            record | {f"score {name}": score for name, score in record["scores"].items()}
            for record in records
        ]
        columns += [f"score {name}" for name in trained.labels]
    terminal.show(records, columns, format)
