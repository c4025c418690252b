"""An evaluation's headline figures as text, in per cent."""

from lmep.learning.notes import percent
from lmep.learning.results import Evaluation

Table = list[dict[str, object]]


def other_protocol(evaluation: Evaluation) -> str | None:
    """The protocol that was not asked for, if the collection allowed it to be run as well."""
    return next((name for name in evaluation.best.protocols if name != evaluation.protocol), None)


def summary(evaluation: Evaluation) -> dict[str, Table]:
    """The tables for a terminal, by title."""
    unit = f"protocol {evaluation.protocol}, in per cent" + (
        " with 95% intervals" if evaluation.best.intervals["arp"] else ""
    )
    tables = {f"Retrieval, {unit}": _retrieval(evaluation)}
    if runs := evaluation.best.classification:
        cases = "" if evaluation.per == "item" else f" per {evaluation.per}"
        tables[f"Classification{cases}, {unit}"] = _classification(evaluation)
        if len(runs) > 1:
            tables["Average accuracy, over the splits and the classifiers that all descriptors share"] = [
                {
                    "descriptor": each.descriptor,
                    "accuracy": percent(each.average_accuracy, each.intervals["average_accuracy"]),
                }
                for each in sorted(evaluation.results, key=lambda result: -(result.average_accuracy or 0))
            ]
    return tables


def _retrieval(evaluation: Evaluation) -> Table:
    n, best, chance, other = evaluation.n, evaluation.best, evaluation.by_chance, other_protocol(evaluation)
    rows: Table = []
    for result in evaluation.ranked:
        row = {"descriptor": result.descriptor, "length": result.length}
        if result.seconds_per_image is not None:
            row["ms/image"] = float(f"{1000 * result.seconds_per_image:.2g}")
        row[f"ARP@{n}"] = percent(result.arp[n], result.intervals["arp"])
        if len(evaluation.results) > 1:
            gap = None if result is best else evaluation.difference(result.descriptor, best.descriptor)
            row["against the best"] = percent(gap.difference, gap.interval, signed=True) if gap else ""
        row |= {f"ARR@{n}": percent(result.arr[n]), "mAP": percent(result.map)}
        if gain := result.gains.get("arp"):
            row["gain by learning"] = percent(gain.gain, gain.interval, signed=True)
        if other:
            row[f"ARP@{n} {other}"] = percent(result.protocols[other]["arp"])
        rows.append(row)
    means = {f"ARP@{n}": chance.arp[n], f"ARR@{n}": chance.arr[n], "mAP": chance.map}
    return [*rows, {"descriptor": "chance", **{name: percent(value) for name, value in means.items()}}]


def _classification(evaluation: Evaluation) -> Table:
    lines = [
        (
            result.descriptor,
            run.classifier,
            run.split,
            percent(run.accuracy, run.intervals["accuracy"]),
            percent(run.balanced_accuracy, run.intervals["balanced_accuracy"]),
            percent(run.auc, run.intervals["auc"]),
        )
        for result in evaluation.ranked
        for run in result.classification
    ]
    baselines = {
        run.split: (percent(run.majority), percent(run.balanced_chance), percent(0.5))
        for run in evaluation.best.classification
    }
    if len(alike := set(baselines.values())) == 1:
        baselines = {"": alike.pop()}
    lines += [("majority", "", split, *figures) for split, figures in baselines.items()]
    columns = "descriptor", "classifier", "split", "accuracy", "balanced accuracy", "AUC"
    return [dict(zip(columns, line, strict=True)) for line in lines]
