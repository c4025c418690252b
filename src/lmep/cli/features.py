"""lmep features"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Option

from lmep.cli import options, summary, terminal
from lmep.errors import LmepError
from lmep.output import refuse_to_overwrite
from lmep.text import count


def features(
    sources: options.Sources,
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="A .csv, .parquet or .npz to write.")
    ],
    descriptor: options.Descriptor = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="A picture or volume that masks every image.")
    ] = None,
    labels: options.Labels = None,
    window: options.Window = None,
    spacing: options.Spacing = None,
    plane: options.Plane = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    where: options.Where = None,
    skip: options.Skip = None,
    all: options.All = False,
) -> None:
    """Write a table of texture features, one row a frame."""
    from lmep.batch import Described, Skipped, describe_sources
    from lmep.batch.features import write_features
    from lmep.descriptors import Recipe, lookup
    from lmep.reading import read_labels

    refuse_to_overwrite(output, [*sources, labels, mask])
    recipe = Recipe.of(descriptor=descriptor, window=window, spacing=spacing, plane=plane)
    names = lookup(recipe.descriptor).columns()
    table = read_labels(labels) if labels else None
    skipped: list[Skipped] = []
    written = 0

    def rows() -> Iterator[Described]:
        nonlocal written
        with terminal.progress("Describing") as progress:
            for part in describe_sources(
                sources,
                [recipe],
                labels=table,
                mask=mask,
                where=options.conditions(where),
                skip=skip or (),
                all=all,
                jobs=jobs,
                scheduler=scheduler,
                progress=progress,
            ):
                if isinstance(part, Skipped):
                    skipped.append(part)
                else:
                    written += 1
                    yield part
        for line in summary.skipped(skipped):
            terminal.note(line)
        if not written:
            raise LmepError(
                "no image could be described, so nothing was written: check the path and the filters"
            )

    write_features(
        rows(), names, output, ("label", "split", "region", "mask", *table.columns) if table else ()
    )
    terminal.note(
        f"Wrote {count(written, 'row')} of {len(names):,} features ({recipe.descriptor}) to {output}."
    )
