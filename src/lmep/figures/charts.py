"""Precision and recall curves, as SVG."""

import io
from typing import Literal

from lmep.learning.results import Evaluation

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c6d31")
_TITLES = {"arp": "Average retrieval precision (%)", "arr": "Average retrieval rate (%)"}
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lmep",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
}


def curves(evaluation: Evaluation, measure: Literal["arp", "arr"]) -> str:
    """`measure` against the number of hits. Many descriptors spread over panels that share their scales."""
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.ticker import MaxNLocator

    results, size = evaluation.results, len(_COLOURS)
    panels = [results[start : start + size] for start in range(0, len(results), size)]
    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    chance = getattr(evaluation.by_chance, measure)
    top = max(max(getattr(scores, measure).values()) for scores in (*results, evaluation.by_chance))
    with style.context(["default", _STYLE]):
        figure = Figure((5.2 * columns, 4.2 * rows), layout=ConstrainedLayoutEngine(hspace=0.06))
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, place)
            for result, colour in zip(panel, _COLOURS, strict=False):
                values = [100 * value for value in getattr(result, measure).values()]
                axes.plot(
                    list(chance),
                    values,
                    "-" if len(chance) > 1 else "o",
                    color=colour,
                    label=result.descriptor,
                )
            axes.plot(
                list(chance), [100 * value for value in chance.values()], ":", color="#777777", label="chance"
            )
            axes.set(xlabel="Number of hits, n", ylabel=_TITLES[measure], ylim=(0, 104 * top))
            axes.margins(x=0)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
            across = 2 if max(len(result.descriptor) for result in panel) > 12 else 5
            axes.legend(
                loc="upper center",
                bbox_to_anchor=(0.46, -0.16),
                ncols=across,
                frameon=False,
                fontsize=8,
                columnspacing=1,
                handlelength=1.3,
            )
        text = io.StringIO()
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    drawing = text.getvalue()
    return drawing[drawing.index("<svg") :]
