"""An evaluation as one self-contained HTML page, or as SVG and CSV files."""

import os
import shlex
from collections.abc import Iterable
from typing import Literal

from lmep.errors import LmepError
from lmep.figures import charts
from lmep.figures.headlines import other_protocol
from lmep.figures.pages import fill, thumbnail
from lmep.learning.bootstrap import DRAWS
from lmep.learning.results import Evaluation
from lmep.learning.tables import predictions, tables
from lmep.output import REPORT, Folder, Kind, begins, writing
from lmep.reading.filters import conditions
from lmep.records import write_csv
from lmep.text import flag

PREDICTIONS = Kind(
    "a table of predictions", begins(rb"descriptor,classifier,split,.*,predicted,correct,"), editable=True
)

_CURVES: tuple[Literal["arp"], Literal["arr"]] = "arp", "arr"
# The values of other filters, such as patient or series_description, could identify someone.
_HARMLESS_KEYS = ("modality", "body_part", "label", "split")
_STAND_INS = {"index": "DIR", "labels": "CSV", "mask": "FILE", "skip": "GLOB"}
_MOST_DRAWN_LABELS = 30


def write_report(
    evaluation: Evaluation,
    path: str | os.PathLike[str],
    *,
    images: bool = False,
    ids: bool = False,
    force: bool = False,
) -> None:
    """Write an evaluation as one HTML file. It runs no script and loads nothing.

    Parameters
    ----------
    evaluation : Evaluation
    path : path
    images : bool
        Add a sample of each class with its hits, read from the collection again.
    ids : bool
        Add paths and patient IDs.
    force : bool
        Replace a file that is not a report.

    Examples
    --------
    >>> lmep.write_report(lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", "lbp"), "report.html")
    """
    examples = evaluation.examples[:_MOST_DRAWN_LABELS] if images else []
    page = fill(
        __package__,
        "report.html",
        draws=DRAWS,
        e=evaluation,
        ranked=evaluation.ranked,
        other=other_protocol(evaluation),
        curves=[charts.curves(evaluation, measure) for measure in _CURVES],
        most_labels=_MOST_DRAWN_LABELS,
        examples=[[(each, thumbnail(each, evaluation.recipe)) for each in row] for row in examples],
        ids=ids,
        command=command(evaluation, ids=ids),
    )
    with writing(path, REPORT, force=force) as scratch:
        scratch.write_text(page, "utf-8")


def check_export(path: str | os.PathLike[str], force: bool = False, inputs: Iterable[object] = ()) -> Folder:
    """The folder of an export, if all of an earlier export there may be replaced."""
    unlisted = begins(rb'(measure,)?descriptor,|<svg .*id="figure_1"')
    folder = Folder(path, "an export", force=force, inputs=inputs, unlisted=unlisted)
    folder.check(*(file.name for end in ("csv", "svg") for file in folder.path.glob(f"lmep-*.{end}")))
    return folder


def write_export(evaluation: Evaluation, folder: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write an evaluation's curves and tables, with no path or ID.

    Parameters
    ----------
    evaluation : Evaluation
    folder : path
        It gets lmep-arp.svg, lmep-arr.svg and one lmep-NAME.csv for each table.
    force : bool
        Replace files there that lmep did not write.

    Examples
    --------
    >>> lmep.write_export(lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", "lbp"), "figures")
    >>> Path("figures/lmep-retrieval.csv").exists()
    True
    """
    export = check_export(folder, force)
    for measure in _CURVES:
        with export.writing(f"lmep-{measure}.svg") as scratch:
            scratch.write_text(charts.curves(evaluation, measure), "utf-8")
    for name, table in tables(evaluation).items():
        # The prefix keeps a table from replacing the user's own, such as labels.csv.
        with (
            export.writing(f"lmep-{name}.csv") as scratch,
            scratch.open("w", encoding="utf-8") as file,
        ):
            write_csv(table, list(dict.fromkeys(column for row in table for column in row)), file)


def write_predictions(evaluation: Evaluation, path: str | os.PathLike[str], *, force: bool = False) -> None:
    """Write each case's held-out scores as CSV. Unlike the report, it holds paths and patient IDs."""
    if not (rows := predictions(evaluation)):
        raise LmepError("no classifier was run, so there are no predictions")
    with writing(path, PREDICTIONS, force=force) as scratch, scratch.open("w", encoding="utf-8") as file:
        write_csv(rows, list(rows[0]), file)


def command(evaluation: Evaluation, *, ids: bool = False) -> str:
    """The command that repeats an evaluation. Without `ids`, capitals replace what could identify someone."""
    settings = dict(evaluation.settings)
    source = settings.pop("source")
    words = ["lmep", "evaluate", *[source if ids and source else "SOURCE"] * (not settings["index"])]
    settings["window"] = settings["window"] and "{}:{}".format(*settings["window"])
    settings["where"] = [
        f"{key}={value if ids or key in _HARMLESS_KEYS else 'VALUE'}"
        for key, values in conditions(settings["where"]).items()
        for value in values
    ]
    for name, setting in settings.items():
        pairs = [f"{key}={value}" for key, value in setting.items()] if isinstance(setting, dict) else setting
        for value in pairs if isinstance(pairs, list | tuple) else [pairs]:
            if value is not None and value is not False:
                shown = str(value if ids else _STAND_INS.get(name, value))
                words += [flag(name)] if value is True else [flag(name), shown]
    return shlex.join(words)
