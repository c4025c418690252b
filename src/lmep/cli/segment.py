"""lmep segment: map a model's classes over images, volumes and slides."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lmep.cli import options, summary, terminal
from lmep.cli.inputs import start_workers
from lmep.text import count


@options.takes({name: kind for name, kind in options.SELECTION.items() if name != "segment"}, options.RUN)
def segment(
    model: options.ModelFile,
    sources: options.Sources,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder for maps and tables.")],
    within: Annotated[
        str | None, Option(metavar="FILE|lungs|tissue", help="Map only inside a mask, the lungs or tissue.")
    ] = None,
    step: Annotated[
        int | None,
        Option(min=1, metavar="PIXELS", help="Between windows; by default about an eighth of their side."),
    ] = None,
    format: options.Format = "table",
    force: options.Force = False,
    **given: Any,
) -> None:
    """Map a model's classes over whole images, and measure them."""
    start_workers(given)
    from lmep.segmentation import segmenting
    from lmep.segmentation.earlier import MASKS

    with terminal.progress("Mapping") as progress:
        found = segmenting.segment(
            model, sources, output, within=within, step=step, force=force, progress=progress, **given
        )
    for line in summary.skipped(found.skipped):
        terminal.note(line)
    maps = len({row["map"] for row in found.areas})
    terminal.note(f"Wrote {count(maps, 'label map')}, overlays and tables to {output}.")
    terminal.note(f"To use them as masks, as for features --lesions, give --labels {output / MASKS}")
    totals = found.totals
    if format == "table":
        totals = [row | {"patient": terminal.short(row["patient"])} for row in totals]
    terminal.show(totals, list(totals[0]), format)
