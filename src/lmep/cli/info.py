"""lmep info"""

from typing import Any

from lmep.cli import options, summary, terminal
from lmep.text import as_flags, count, printable


def info(folder: options.IndexFolder = options.DEFAULT_INDEX, format: options.Format = "table") -> None:
    """Say how an index was built, what it holds and what was skipped."""
    from lmep.index import Index
    from lmep.items import Skipped
    from lmep.reading.slides.tiles import SIDE

    with Index(folder, create=False) as index:
        facts = index.info()
    if format == "json":
        terminal.show_json(facts)
    elif format == "csv":
        row = facts | {"skipped": len(facts["skipped"]), "learned": _learned(facts["learned"])}
        terminal.show([row], [key for key in row if key != "patient_sources"], format)
    else:
        window = facts["window"]
        lines = [
            f"Holds       {summary.holdings(facts)}",
            f"Descriptor  {facts['descriptor']}, version {facts['version']}, {facts['length']:,} values",
            f"Window      {f'{window[0]:g}:{window[1]:g}' if window else 'by the kind of image'}",
            f"Spacing     {str(facts['spacing']) + ' mm' if facts['spacing'] else 'as stored'}",
            f"Plane       {facts['plane'] or 'as acquired'}",
            *[f"Tiles       {facts['tile'] or SIDE} pixels a side"] * bool(facts["tile"] or "tiles" in facts),
            f"Regions     {'yes' if facts['regions'] else 'no'}",
            *[f"Learned     {_learned(facts['learned'])}"] * bool(facts["learned"]),
            *summary.at_most([f"Source      {source}" for source in facts["sources"]]),
            *summary.skipped(Skipped(**skip) for skip in facts["skipped"]),
        ]
        terminal.say("\n".join(printable(as_flags(line)) for line in lines))


def _learned(facts: dict[str, Any] | None) -> str:
    if not facts:
        return ""
    kinds = [
        f"for {each['kind']}, from {count(each['patients'], 'patient')}: {100 * each['gain']:+.1f} points"
        for each in filter(None, (facts, facts["also"]))
    ]
    changed = ". The labels have changed since: run lmep learn again" if facts["stale"] else ""
    return f"a distance {'; and '.join(kinds)}{changed}"
