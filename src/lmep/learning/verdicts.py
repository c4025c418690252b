"""An evaluation in words."""

import html
from typing import TYPE_CHECKING

from lmep.learning.notes import percent
from lmep.records import html_table

if TYPE_CHECKING:
    from lmep.learning.results import Evaluation

_CASES = {"item": "images", "series": "series", "patient": "patients"}


def findings(found: "Evaluation") -> list[str]:
    """See `Evaluation.findings`."""
    return [_on_retrieval(found), *([_on_classification(found)] if found.best.classification else [])]


def for_notebook(found: "Evaluation") -> str:
    """The findings, a table of the headline figures and the notes, as HTML."""
    header = ["descriptor", f"precision at {found.n}", "mAP", "classifier", "accuracy", "AUC"]
    rows = []
    for result in found.ranked:
        precision = percent(result.arp[found.n], result.intervals["arp"])
        retrieval = [result.descriptor, precision, percent(result.map, result.intervals["map"])]
        for run in result.classification:
            scores = (percent(getattr(run, name), run.intervals[name]) for name in ("accuracy", "auc"))
            rows.append([*retrieval, f"{run.classifier}, {run.split}", *scores])
        if not result.classification:
            rows.append(retrieval)
    words = _tagged("p", [f"{found.collection} In per cent, with 95% intervals.", *findings(found)])
    notes = _tagged("li", [note.text for note in found.notes])
    return f"{words}{html_table([header[: len(rows[0])], *rows])}<ul>{notes}</ul>"


def _on_retrieval(found: "Evaluation") -> str:
    best, n, chance = found.best, found.n, percent(found.by_chance.arp[found.n])
    precisions = {result.descriptor: result.arp[n] for result in found.results}
    meaning = f"of the {n} nearest hits have the query's label, where chance gives {chance}%"
    text = _leader(found, "retrieval", "arp", precisions, meaning)
    text += _weakest({label: means.precision for label, means in best.by_label.items()})
    if gain := best.gains.get("arp"):
        text += f" Learning adds {percent(gain.gain, gain.interval)} points"
        text += f" to the plain distance's {percent(gain.plain)}%."
    return text


def _on_classification(found: "Evaluation") -> str:
    accuracies = {result.descriptor: result.average_accuracy or 0 for result in found.results}
    run = found[max(accuracies, key=accuracies.__getitem__)].classification[0]
    meaning = (
        f"of held-out {_CASES[found.per]} are labelled rightly, "
        f"where naming the commonest label gives {percent(run.majority)}%"
    )
    rows = enumerate(zip(found.collection.labels, run.confusion, strict=True))
    recalls = {label: row[at] / sum(row) for at, (label, row) in rows if sum(row)}
    return _leader(found, "classification", "average_accuracy", accuracies, meaning) + _weakest(recalls)


def _leader(found: "Evaluation", task: str, measure: str, scores: dict[str, float], meaning: str) -> str:
    first, *others = sorted(scores, key=lambda name: -scores[name])
    figure = f"{percent(scores[first])}% {meaning}."
    if not others:
        return f"{task.capitalize()} with {first}: {figure}"
    if tied := [name for name in others if percent(scores[name]) == percent(scores[first])]:
        return f"{', '.join([first, *tied[:-1]])} and {tied[-1]} are level in {task}: {figure}"
    gap = found.difference(first, others[0], measure)
    text = f"{first} leads in {task}: {figure} Its lead of {percent(gap.difference)} points over {others[0]}"
    if not gap.interval:
        return f"{text} cannot be judged from so few groups."
    verdict = "is real" if gap.interval[0] > 0 else "could be chance"
    return f"{text} {verdict}: the 95% interval is {' to '.join(map(percent, gap.interval))}."


def _weakest(by_label: dict[str, float]) -> str:
    label = min(by_label, key=by_label.__getitem__)
    return f" The weakest class is '{label}', at {percent(by_label[label])}%." * (by_label[label] < 0.9995)


def _tagged(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
