"""What a user should know about a search: what was left out, and how the query differs from the index."""

import json
from collections.abc import Iterator, Sequence

import numpy as np

from lmep.index.queries import Sample
from lmep.index.search import Scope
from lmep.index.snapshot import Snapshot
from lmep.reading import Frame
from lmep.text import count

HEADERS_SEEN = 2000
SPACING_TOLERANCE = 1.1


def on_scope(scope: Scope, excluded: bool, found: int) -> Iterator[str]:
    if excluded:
        yield f"The query's own {scope.exclude} is left out; --exclude none takes it in."
    if scope.per != "frame":
        yield f"Each {scope.per} appears once, by its best frame; --per frame gives every frame."
    if found < scope.k:
        number = count(found, scope.per, "series" if scope.per == "series" else None)
        yield f"Only {number} can answer." if found else "Nothing in the index can answer."


def on_queries(snapshot: Snapshot, queries: Sequence[Sample]) -> Iterator[str]:
    for query in queries:
        if query.frame is not None:
            yield from _differences(snapshot, query.part.frame if query.part else query.frame)


def _differences(snapshot: Snapshot, frame: Frame) -> Iterator[str]:
    depths, spacings = snapshot.remember("kinds of image", lambda: _kinds(snapshot))
    eight_bit = bool(frame.pixels.dtype == np.uint8)
    if depths == {not eight_bit}:
        yield (
            "The query has 8 bits, as a screenshot does, but the indexed images have more: "
            "search by the original file if you can."
            if eight_bit
            else "The query has more than 8 bits, but the indexed images have 8: levels may not compare."
        )
    if frame.spacing and spacings and snapshot.recipe.spacing is None:
        size, low, high = max(frame.spacing), min(spacings), max(spacings)
        if not low / SPACING_TOLERANCE <= size <= high * SPACING_TOLERANCE:
            indexed = " to ".join(dict.fromkeys((f"{low:.3g}", f"{high:.3g}")))
            yield (
                f"The query's pixel spacing is {size:.3g} mm, the indexed images' {indexed} mm: "
                "an index built with --spacing resamples both alike."
            )


def _kinds(snapshot: Snapshot) -> tuple[set[bool], list[float]]:
    found = snapshot.sql.execute("SELECT text FROM header LIMIT ?", (HEADERS_SEEN,))
    headers = [json.loads(text) for (text,) in found]
    depths = {header["eight_bit"] for header in headers if "eight_bit" in header}
    return depths, [max(header["spacing"]) for header in headers if "spacing" in header]
