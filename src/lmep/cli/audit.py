"""lmep audit"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from lmep.cli import options, terminal
from lmep.cli.inputs import source_or_index, start_workers
from lmep.text import printable

if TYPE_CHECKING:
    from lmep.auditing.outcome import Audit

_SHOWN = 3


@options.takes(options.RECIPE, options.SELECTION, options.RUN)
def audit(
    sources: options.SourcesOrIndex = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="Audit this index's items instead.")] = None,
    report: Annotated[
        Path | None, Option(metavar="HTML", help="Write a report with the pictures and a map.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="CSV", help="Write a label table whose group joins copies."),
    ] = None,
    descriptor: options.Descriptor = None,
    format: Annotated[Literal["table", "json"], Option(help="A summary, or all findings.")] = "table",
    force: options.Force = False,
    **given: Any,
) -> None:
    """Find copies, suspect labels, outliers and shortcuts."""
    start_workers(given, sources)
    from lmep.auditing import inspection, outcome
    from lmep.output import check_all

    inputs = [*(sources or ()), index, given.get("labels")]
    check_all([(report, outcome.AUDIT), (output, outcome.GROUPS)], force=force, inputs=inputs)
    with source_or_index(sources, index) as images, terminal.progress("Auditing") as progress:
        found = inspection.audit(images, descriptor, progress=progress, **given)
    if format == "json":
        terminal.show_json(found.to_json())
    else:
        _show(found)
    if output:
        found.write_groups(output, force=force)
        terminal.note(f"Wrote the label table {output}")
    if report:
        found.write_report(report, force=force)
        terminal.note(f"Wrote the report {report}. It holds images.")
    if format == "table" and not report and (found.copies or found.suspect_labels or found.outliers):
        terminal.note("To see the pictures, add --report audit.html")


def _show(found: "Audit") -> None:
    def name(item: object) -> str:
        return terminal.short(str(item))

    examples = (
        [
            " = ".join([*map(name, each.items[:3]), *["..."] * (len(each.items) > 3)])
            for each in found.copies[:_SHOWN]
        ],
        [
            f"{name(each.item)}: {each.item.label}, but likelier {each.suggested}"
            for each in found.suspect_labels[:_SHOWN]
        ],
        [f"{name(each.item)}: {each.reason}" for each in found.outliers[:_SHOWN]],
        [f"{each.column} {each.example}" for each in found.shortcuts[:_SHOWN]],
    )
    heading, *lines = repr(found).splitlines()
    terminal.say(heading)
    for line, some in zip(lines, examples, strict=True):
        terminal.say(line, *(f"  {printable(text)}" for text in some))
