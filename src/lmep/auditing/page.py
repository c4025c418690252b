"""An audit as one self-contained HTML page."""

from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lmep.auditing.embedding import embed
from lmep.figures.pages import fill, thumbnail
from lmep.workers.threads import in_threads

if TYPE_CHECKING:
    from lmep.auditing.outcome import Audit

MOST_SETS, MOST_IN_SET, MOST_PICTURES = 200, 8, 48
_MOST_POINTS = 20_000
_MOST_NAMED = 3000
# Okabe and Ito's colours, which the colour-blind tell apart, and two more.
_COLOURS = "#0072b2 #e69f00 #009e73 #cc79a7 #56b4e9 #d55e00 #b5a800 #7a4fbf #8c564b".split()  # noqa: SIM905
_OTHERS = "#9aa3ad"


class _Point(NamedTuple):
    colour: str
    row: int


def render(audit: "Audit") -> str:
    items = audit.collection.items
    shown = {row for found in audit.copies[:MOST_SETS] for row in found.rows[:MOST_IN_SET]}
    shown.update(found.row for found in audit.suspect_labels[:MOST_PICTURES])
    shown.update(found.row for found in audit.outliers[:MOST_PICTURES])
    rows = sorted(shown)
    pictures = in_threads(lambda row: thumbnail(items[row], audit.collection.recipe), rows)
    root = audit.root
    return fill(
        __package__,
        "audit.html",
        audit=audit,
        items=items,
        name=lambda item: str(item).removeprefix(root),
        pictures=dict(zip(rows, pictures, strict=True)),
        most_sets=MOST_SETS,
        most_in_set=MOST_IN_SET,
        most_pictures=MOST_PICTURES,
        **_map(audit),
    )


def _map(audit: "Audit") -> dict[str, Any]:
    collection = audit.collection
    places = (20 + 960 * embed(collection)).round().astype(int)
    places[:, 1] -= places[:, 1].min() - 20
    key = "label" if audit.labelled else "known_patient"
    values = [getattr(item, key) for item in collection.items]
    common = [value for value, _ in Counter(filter(None, values)).most_common(len(_COLOURS))]
    colours = dict(zip(sorted(common), _COLOURS, strict=False))
    drawn = np.random.default_rng(0).permutation(len(values))[:_MOST_POINTS].tolist()
    return {
        "places": places.tolist(),
        "height": int(places[:, 1].max()) + 20,
        "points": [_Point(colours.get(values[row], _OTHERS), row) for row in drawn],
        "named": len(drawn) <= _MOST_NAMED,
        "legend": colours | ({"others": _OTHERS} if colours and not set(values) <= set(colours) else {}),
        "coloured_by": key.removeprefix("known_"),
    }
