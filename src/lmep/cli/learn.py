"""lmep learn: teach the search from labels, masks or boxes."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from lmep.cli import options, terminal
from lmep.errors import BadOption


@options.takes({"columns": options.Columns})
def learn(
    folder: options.IndexFolder = options.DEFAULT_INDEX,
    labels: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Learn from this table's labels, masks or boxes. No item changes."),
    ] = None,
    forget: Annotated[bool, Option("--forget", help="Remove what was learned.")] = False,
    format: options.Format = "table",
    **given: Any,
) -> None:
    """Learn a distance from the labels, and search by it from then on."""
    from lmep.index import Index

    if forget and labels:
        raise BadOption("give --labels or --forget, not both")
    with Index(folder, create=False) as index:
        if forget:
            terminal.note(
                "Searches go by the plain distance again." if index.forget() else "Nothing had been learned."
            )
            return
        with terminal.progress("Learning") as progress:
            found = index.learn(labels, progress=progress, **given)
        earlier = not found.adopted and index.learned
    if format == "json":
        terminal.show_json(asdict(found) | {"gain": found.gain})
    elif format == "csv":
        rows = [vars(each) | {"gain": each.gain} for each in (found, found.also) if each]
        terminal.show(rows, [name for name in rows[0] if name != "also"], format)
    else:
        terminal.say(found)
    if found.adopted:
        terminal.note("Searches now rank by it. lmep learn --forget removes it.")
    elif earlier:
        terminal.note("What was learned earlier still holds. lmep learn --forget removes it.")
