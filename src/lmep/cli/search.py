"""lmep search"""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from lmep import output
from lmep.cli import options, terminal
from lmep.errors import BadOption

if TYPE_CHECKING:
    from lmep.index import Hits


@options.takes(options.RECIPE)
def search(
    queries: Annotated[list[str], Argument(metavar="QUERY", help="Images to search by, each in turn.")],
    folder: options.IndexFolder = options.DEFAULT_INDEX,
    k: Annotated[int, Option("-k", min=1, metavar="N", help="How many hits.")] = 10,
    frame: Annotated[
        int | None, Option(min=0, metavar="N", help="Of the query, from 0; by default the middle.")
    ] = None,
    region: Annotated[
        str | None, Option(metavar="X,Y,WIDTH,HEIGHT", help="Search by this box of the query.")
    ] = None,
    mask: Annotated[
        Path | None, Option(metavar="FILE", help="Search by the pixels inside this mask.")
    ] = None,
    segment: Annotated[str | None, Option(metavar="NAME", help="Of the mask, by name or value.")] = None,
    like: Annotated[list[str] | None, Option(metavar="FILE", help="One more example. Repeatable.")] = None,
    unlike: Annotated[list[str] | None, Option(metavar="FILE", help="A counter-example. Repeatable.")] = None,
    where: options.Where = None,
    exclude: Annotated[
        Literal["none", "series", "patient"], Option(help="Leave out the query's own.")
    ] = "patient",
    per: Annotated[
        Literal["frame", "series", "patient"] | None,
        Option(help="Give each of these once; by default each series, or each lesion."),
    ] = None,
    distance: Annotated[
        str | None, Option(metavar="NAME", help="d1, l1, l2, cosine, chi2, hellinger or learned.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="PNG", help="Draw the query and its hits.")] = None,
    descriptor: options.Descriptor = None,
    force: options.Force = False,
    format: options.Format = "table",
    **given: Any,
) -> None:
    """Find the indexed images most like a query."""
    from lmep.index import Index
    from lmep.index.hits import sheet_png
    from lmep.reading import Box

    if region and mask:
        raise BadOption("give --region or --mask, not both")
    if sheet and sheet.suffix.lower() != ".png":
        raise BadOption(f"a sheet is a PNG picture: end its name in .png, not {sheet}")
    box = Box.parse(region) if region else None
    with Index(folder, descriptor, create=False, **given) as index:
        if sheet:
            inputs = [*queries, mask, *(like or ()), *(unlike or ()), index.holds(sheet) and sheet]
            output.check(sheet, output.SHEET, force=force, inputs=inputs)
        found = [
            index.search(
                query,
                k,
                frame=frame,
                region=box,
                mask=mask,
                segment=segment,
                like=like or (),
                unlike=unlike or (),
                where=options.conditions(where),
                exclude=exclude,
                per=per,
                distance=distance,
            )
            for query in queries
        ]
    if sheet:
        with output.writing(sheet, output.SHEET, force=force) as scratch:
            scratch.write_bytes(sheet_png(found))
    _show(queries, found, format)
    if sheet:
        terminal.note(f"Wrote {sheet}")


def _show(queries: list[str], found: "list[Hits]", format: terminal.Format) -> None:
    from lmep.index.hits import HIT_COLUMNS, hit_columns

    for note in dict.fromkeys(note for hits in found for note in hits.notes):
        terminal.note(note)
    records: list[dict[str, Any]] = [
        dict.fromkeys(HIT_COLUMNS) | hit.record() | {"query": query}
        for query, hits in zip(queries, found, strict=True)
        for hit in hits
    ]
    if format != "table":
        terminal.show(records, hit_columns(chain.from_iterable(found)), format)
    elif records:
        # For the eye: no column that says nothing, and the long path last.
        for record, hit in zip(records, chain.from_iterable(found), strict=True):
            record.update(patient=hit.known_patient, path=terminal.short(hit.path))
        telling = [
            key
            for key in ("label", "patient", "frame", "region", "segment")
            if any(record[key] for record in records)
        ]
        terminal.show(
            records, ["query"] * (len(queries) > 1) + ["rank", "distance", *telling, "path"], format
        )
