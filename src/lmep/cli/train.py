"""lmep train: save a classifier for later use."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lmep.cli import options, terminal
from lmep.cli.inputs import source_or_index, start_workers
from lmep.learning.suites import CLASSIFIERS, DEFAULT_CLASSIFIER
from lmep.output import MODEL, check
from lmep.text import count


@options.takes(options.RECIPE, options.SELECTION, options.RUN)
def train(
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    source: options.LabelledSource = None,
    index: options.IndexInstead = None,
    descriptor: options.Descriptor = None,
    classifier: Annotated[
        str, Option(metavar="NAME", help=f"One of {', '.join(CLASSIFIERS)}.")
    ] = DEFAULT_CLASSIFIER,
    distance: options.Distance = None,
    seed: options.Seed = 0,
    from_masks: options.FromMasks = False,
    steps: options.Steps = None,
    force: options.Force = False,
    **given: Any,
) -> None:
    """Train a classifier on labelled images, and save it."""
    start_workers(given, source)
    from lmep.learning import training

    check(output, MODEL, force=force, inputs=[source, index, given.get("labels")])
    with (
        source_or_index(source, index) as images,
        terminal.progress("Training" if from_masks else "Reading") as progress,
    ):
        trained = training.train(
            images,
            descriptor=descriptor,
            classifier=classifier,
            distance=distance,
            seed=seed,
            from_masks=from_masks,
            steps=steps,
            progress=progress,
            **given,
        )
    trained.save(output, force=force)
    if from_masks:
        terminal.note(f"Wrote {output}, for lmep segment. lmep evaluate --from-masks tells how well it does.")
        return
    terminal.note(
        f"Wrote {output}: {classifier} on {trained.recipe.descriptor}. lmep evaluate tells how well it does."
    )
    if held := trained.vectors_held:
        terminal.note(f"It holds {count(held, 'vector')} of training images. --classifier linear holds none.")
