"""lmep evaluate: which descriptor works on this collection."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from lmep.cli import options, terminal
from lmep.cli.inputs import source_or_index, start_workers
from lmep.errors import BadOption
from lmep.learning.suites import CLASSIFIERS
from lmep.output import REPORT, check_all
from lmep.text import count, printable

if TYPE_CHECKING:
    from lmep.learning.dice import OutlineEvaluation
    from lmep.learning.results import Evaluation


@options.takes(options.RECIPE, options.SELECTION, options.RUN)
def evaluate(
    source: options.LabelledSource = None,
    index: options.IndexInstead = None,
    descriptor: Annotated[
        list[str] | None,
        Option(metavar="SPEC", help="Repeatable. Without it: the default descriptor, lbp, lmep and hybrid."),
    ] = None,
    suite: Annotated[Literal["mesh", "hybrid"] | None, Option(help="Run one paper's comparison.")] = None,
    protocol: Annotated[
        Literal["grouped", "paper"], Option(help="grouped keeps each patient apart; paper does not.")
    ] = "grouped",
    classifier: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help=f"{CLASSIFIERS[0]} (the default), {', '.join(CLASSIFIERS[1:])} or none. Repeatable.",
        ),
    ] = None,
    split: Annotated[
        list[str] | None,
        Option(metavar="PLAN", help="A ratio (75/25 by default), leave-one-group-out or table. Repeatable."),
    ] = None,
    per: Annotated[
        Literal["item", "series", "patient"],
        Option(help="Classify each of these, by its images' mean scores."),
    ] = "item",
    repeats: Annotated[
        int | None,
        Option(metavar="N", help="Passes of a ratio over the collection: 3, or 1 above 5,000 images."),
    ] = None,
    n: Annotated[int, Option("-n", metavar="N", help="The number of hits behind the headline figures.")] = 10,
    distance: options.Distance = None,
    seed: options.Seed = 0,
    from_masks: options.FromMasks = False,
    steps: options.Steps = None,
    report: Annotated[Path | None, Option(metavar="HTML", help="Write a self-contained report.")] = None,
    report_images: Annotated[
        bool, Option("--report-images", help="Put a sample of each class, and its hits, in the report.")
    ] = False,
    report_ids: Annotated[
        bool, Option("--report-ids", help="Put paths and patient IDs in the report.")
    ] = False,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write the curves as SVG and the tables as CSV.")
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="CSV", help="Write each case's held-out scores.")
    ] = None,
    format: options.Format = "table",
    force: options.Force = False,
    **given: Any,
) -> None:
    """Compare descriptors by retrieval and classification."""
    start_workers(given, source)
    from lmep.figures.report import PREDICTIONS, check_export, write_export, write_predictions, write_report
    from lmep.learning import evaluation

    if not report and (report_images or report_ids):
        raise BadOption("--report-images and --report-ids add to a report: name one with --report HTML")
    if predictions and (classifier == ["none"] or (suite == "mesh" and not classifier)):
        raise BadOption("--predictions needs a classifier: name one with --classifier")
    if from_masks and (report or export or predictions):
        raise BadOption("--from-masks prints its figures: for a file, redirect --format csv or json")
    inputs = [source, index, given.get("labels")]
    check_all([(report, REPORT), (predictions, PREDICTIONS)], force=force, inputs=inputs)
    if export:
        check_export(export, force, inputs)
    with source_or_index(source, index) as images, terminal.progress("Evaluating") as progress:
        found = evaluation.evaluate(
            images,
            descriptors=descriptor,
            protocol=protocol,
            classifiers=classifier or None,
            suite=suite,
            splits=split,
            per=per,
            repeats=repeats,
            seed=seed,
            from_masks=from_masks,
            steps=steps,
            n=n,
            distance=distance,
            progress=progress,
            **given,
        )
    if from_masks:
        _show_dice(found, format)
        return
    _show(found, format)
    if report:
        write_report(found, report, images=report_images, ids=report_ids, force=force)
        terminal.note(f"Wrote the report {report}")
    if export:
        write_export(found, export, force=force)
        terminal.note(f"Wrote curves and tables to {export}")
    if predictions:
        write_predictions(found, predictions, force=force)
        terminal.note(f"Wrote the held-out scores to {predictions}")


def _show(found: "Evaluation", format: terminal.Format) -> None:
    from lmep.learning.tables import overview

    if format == "json":
        terminal.show_json(found.to_json())
    elif format == "csv":
        rows = overview(found)
        terminal.show(rows, list(rows[0]), format)
    else:
        from lmep.figures.headlines import summary

        for number, (title, table) in enumerate(summary(found).items()):
            terminal.say("\n" * bool(number) + title)
            terminal.show(table, list(table[0]), format)
        terminal.say("", *map(printable, found.findings()))


def _show_dice(found: "OutlineEvaluation", format: terminal.Format) -> None:
    from lmep.learning.notes import percent

    if format == "json":
        return terminal.show_json(found.to_json())
    rows: list[dict[str, Any]] = []
    for each in found.rows():
        low, high = each.interval or (None, None)
        figures = {"dice": each.dice, "low": low, "high": high}
        shown = figures if format == "csv" else {"Dice (95% interval)": percent(each.dice, each.interval)}
        rows.append({"label": each.label, **shown, "images": each.images})
    if format == "table":
        terminal.say(f"Averaged by image, over {count(found.patients, 'held-out patient')} ({found.split})")
    return terminal.show(rows, list(rows[0]), format)
