"""An evaluation as flat tables, for the terminal and CSV files. Only `predictions` holds paths and IDs."""

from dataclasses import asdict
from typing import Any

from lmep.learning.bootstrap import Interval
from lmep.learning.results import Classification, Evaluation, Result

Table = list[dict[str, Any]]


def tables(evaluation: Evaluation) -> dict[str, Table]:
    """Every table that has rows, by name."""
    results, labels = evaluation.results, list(evaluation.collection.labels)
    scored = {result.descriptor: result for result in results} | {"chance": evaluation.by_chance}
    runs = [(result.descriptor, run) for result in results for run in result.classification]
    found: dict[str, Table] = {
        "retrieval": [_retrieval(evaluation, result) for result in results],
        "curves": [
            {"descriptor": name, "n": n, "arp": scores.arp[n], "arr": scores.arr[n]}
            for name, scores in scored.items()
            for n in scores.arp
        ],
        "labels": [
            {"descriptor": name, "label": label, "n": evaluation.n, **asdict(means)}
            for name, scores in scored.items()
            for label, means in scores.by_label.items()
        ],
        "protocols": [
            {"descriptor": result.descriptor, "protocol": protocol, "n": evaluation.n, **figures}
            for result in results
            for protocol, figures in result.protocols.items()
        ],
        "differences": [
            {"measure": each.measure, "descriptor": each.descriptor, "other": each.other}
            | _bounded("difference", each.difference, each.interval)
            for each in evaluation.differences
        ],
        "classification": [{"descriptor": name, **_classification(run)} for name, run in runs],
        "confusion": [
            {"descriptor": name, "classifier": run.classifier, "split": run.split}
            | {"label": label, "predicted": predicted, "images": images}
            for name, run in runs
            for label, row in zip(labels, run.confusion, strict=True)
            for predicted, images in zip(labels, row, strict=True)
            if images
        ],
    }
    return {name: table for name, table in found.items() if table}


def overview(evaluation: Evaluation) -> Table:
    """One table of the headline figures: a row for each descriptor, classifier and split."""
    return [
        _retrieval(evaluation, result) | classification
        for result in evaluation.results
        for classification in [_classification(run) for run in result.classification] or [{}]
    ]


def predictions(evaluation: Evaluation) -> Table:
    """Each case's held-out scores: a row for each descriptor, classifier, split and case."""
    labels, per = list(evaluation.collection.labels), evaluation.per
    rows = []
    for run in evaluation.held_out:
        for item, scores, correct in zip(run.items, run.probabilities.round(6), run.correct, strict=True):
            part = item.part.record() | {"path": item.path or str(item)} if per == "item" else {}
            rows.append(
                {"descriptor": run.descriptor, "classifier": run.classifier, "split": run.split, **part}
                | ({} if per == "patient" else {"series": item.series})
                | {"patient": item.patient, "label": item.label, "predicted": labels[scores.argmax()]}
                | {"correct": round(float(correct), 6)}
                | {f"score {label}": score for label, score in zip(labels, scores.tolist(), strict=True)}
            )
    return rows


def _retrieval(evaluation: Evaluation, result: Result) -> dict[str, Any]:
    n = evaluation.n
    row: dict[str, Any] = {
        "descriptor": result.descriptor,
        "length": result.length,
        "distance": result.distance,
    }
    row |= {"seconds_per_image": result.seconds_per_image, "protocol": evaluation.protocol, "n": n}
    for name, value in ("arp", result.arp[n]), ("arr", result.arr[n]), ("map", result.map):
        row |= _bounded(name, value, result.intervals[name])
    for name, each in result.gains.items():
        row |= {f"{name}_plain": each.plain, **_bounded(f"{name}_gain", each.gain, each.interval)}
    row["chance"] = evaluation.by_chance.arp[n]
    if result.average_accuracy is not None:
        row |= _bounded("average_accuracy", result.average_accuracy, result.intervals["average_accuracy"])
    return row


def _classification(run: Classification) -> dict[str, Any]:
    row = {name: getattr(run, name) for name in ("classifier", "split", "fits", "test_share", "tested")}
    for name, interval in run.intervals.items():
        row |= _bounded(name, getattr(run, name), interval)
    return row | {"majority": run.majority, "balanced_chance": run.balanced_chance}


def _bounded(name: str, value: float | None, interval: Interval | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}
