"""lmep index"""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from lmep.cli import options, summary, terminal
from lmep.cli.inputs import start_workers
from lmep.errors import LmepError
from lmep.text import count

if TYPE_CHECKING:
    from lmep.index import Report


@options.takes(options.RECIPE, options.SELECTION, options.RUN)
def index(
    sources: options.Sources,
    folder: options.IndexFolder = options.DEFAULT_INDEX,
    descriptor: options.Descriptor = None,
    regions: Annotated[bool, Option("--regions", help="Also index windows, to search by region.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")] = False,
    format: options.Format = "table",
    **given: Any,
) -> None:
    """Add images to an index, or bring it up to date."""
    start_workers(given, not folder.expanduser().exists())  # an update may find nothing to do
    from lmep.batch import RecipeOptions, Selection, SourceOptions
    from lmep.batch.keywords import pick
    from lmep.batch.selection import some
    from lmep.index import Index, catalogue
    from lmep.reading.locations import Address, is_url

    start = time.monotonic()
    # Checked first, so that a mistyped path leaves no empty index behind.
    chosen = Selection.of(sources, given)
    new = not catalogue.exists(folder.expanduser())
    with tempfile.TemporaryDirectory() as scratch:
        place = scratch if dry_run and new else folder
        opened = Index(place, descriptor, regions=regions or None, **pick(given, RecipeOptions))
        with opened, terminal.progress("Reading headers" if dry_run else "Indexing") as progress:
            taken = pick(given | {"labels": chosen.labels, "progress": progress}, SourceOptions)
            try:
                report = opened.add(*sources, dry_run=dry_run, **taken)
            except LmepError:
                if new:
                    opened.discard_if_empty()
                raise
            if in_vain := new and not report.found_images:
                opened.discard_if_empty()  # or it would hold the next try to these options
            totals = None if dry_run or in_vain else opened.totals()
    all_tiles = totals and totals.get("tiles") == totals["frames"]
    item = "lesion" if opened.recipe.lesions else "tile" if all_tiles else "frame"
    for line in _account(report, item, dry_run, time.monotonic() - start):
        terminal.note(line)
    if totals:
        terminal.note(f"{folder} holds {summary.holdings(totals)}.")
    if format != "table":
        _show(report, format)
    for skip in report.skipped:
        if skip.kind == "failed" and is_url(skip.path) and not Address.of(skip.path).instance:
            raise LmepError(f"the index may lack images of {skip.path}: {skip.reason}")
    if not (report.found_images or report.removed):
        raise LmepError(f"no image to index in {some(chosen.sources)}: check the path and the filters")


def _account(report: "Report", item: str, dry_run: bool, seconds: float) -> Iterator[str]:
    yield from summary.skipped(report.skipped)
    yield from summary.at_most(
        [
            f"Kept {terminal.short(path)}, though its SOP instance UID is also on other pixels"
            for path in report.clashes
        ]
    )
    if report.hounsfield:
        yield f"Read {count(report.hounsfield, 'file')} as CT, in Hounsfield units, by the values."
    numbers = {
        "read again": report.changed,
        "relabelled": report.relabelled,
        "unchanged": report.unchanged,
        "removed": report.removed,
        "not in the label table": report.unlisted,
        "with copies of other files' images, which give one hit": report.copies,
        "skipped": len({skip.path for skip in report.skipped if skip.kind == "failed"}),
    }
    rest = "".join(f", {number:,} {what}" for what, number in numbers.items() if number)
    done = f"{count(report.added, 'file')}{rest}; {count(report.frames, item)}"
    yield (
        f"Dry run: would add {done} to describe."
        if dry_run
        else f"Added {done} described in {seconds:.1f} s."
    )


def _show(report: "Report", format: Literal["json", "csv"]) -> None:
    record = asdict(report)
    if format == "json":
        terminal.show_json(record)
    else:
        terminal.show(
            [{key: len(v) if isinstance(v, list) else v for key, v in record.items()}], list(record), format
        )
