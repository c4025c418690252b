"""lmep features"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lmep.cli import options, summary, terminal
from lmep.cli.inputs import start_workers
from lmep.text import count


@options.takes(options.RECIPE, options.SELECTION, options.MASK, options.RUN)
def features(
    sources: options.Sources,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="A .csv, .parquet or .npz to write.")
    ],
    descriptor: options.Descriptor = None,
    force: options.Force = False,
    **given: Any,
) -> None:
    """Write a table of texture features, one row a frame or lesion."""
    start_workers(given)
    from lmep import batch, export

    export.check(output, force, [*sources, given.get("labels"), given.get("mask")])
    with terminal.progress("Describing") as progress:
        found = batch.features(sources, descriptor, progress=progress, **given)
    for line in summary.skipped(found.skipped):
        terminal.note(line)
    found.save(output, force=force)
    length, spec = found.vectors.shape[1], found.recipe.descriptor
    terminal.note(f"Wrote {count(len(found), 'row')} of {length:,} features ({spec}) to {output}.")
