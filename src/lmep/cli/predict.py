"""lmep predict: label images with a saved model."""

from typing import Annotated, Any, Literal

from typer import Option

from lmep.cli import options, terminal
from lmep.cli.inputs import source_or_index, start_workers
from lmep.errors import LmepError

_PATHS = "path", "mask", "series", "patient"  # a file stands in for a series or patient that has no ID


@options.takes(options.RECIPE, options.SELECTION, options.MASK, options.RUN)
def predict(
    model: options.ModelFile,
    sources: options.SourcesOrIndex = None,
    index: options.IndexInstead = None,
    per: Annotated[
        Literal["frame", "series", "patient"], Option(help="Give one label for each of these.")
    ] = "frame",
    descriptor: options.Descriptor = None,
    format: options.Format = "table",
    **given: Any,
) -> None:
    """Label images with a saved model. They are read as its training images were."""
    start_workers(given, sources)
    from lmep.learning.model import Model
    from lmep.learning.prediction import prediction_table

    trained = Model.load(model)
    try:
        trained.recipe.check(
            descriptor=descriptor,
            **{name: given.pop(name, None) for name in options.RECIPE if name != "tile"},
        )
    except LmepError as error:
        raise type(error)(f"cannot use the model {model}: {error}") from None
    with source_or_index(sources, index) as images, terminal.progress("Labelling") as progress:
        predictions = trained.predict(*[images] if index else images, per=per, progress=progress, **given)
    records, columns = prediction_table(predictions, scores=format == "csv")
    for record in records if format == "table" else ():
        record |= {name: terminal.short(record[name]) for name in _PATHS if record[name]}
    terminal.show(records, columns, format)
