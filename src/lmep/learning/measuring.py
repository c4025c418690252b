"""Measure one descriptor's vectors: retrieval, and then each classifier."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lmep.collection import Collection
from lmep.descriptors import lookup
from lmep.distances import LEARNED
from lmep.learning.bootstrap import Estimate
from lmep.learning.experiment import Experiment
from lmep.learning.metric_learning import learned_batches
from lmep.learning.points import Space
from lmep.learning.results import Gain, HeldOut, Result
from lmep.learning.retrieval import Search, search
from lmep.learning.splits import test_share
from lmep.learning.suites import Suite
from lmep.learning.truth import Numbers, Protocol

# Up to here all distances take at most 64 MB. Each pair is then measured once, for retrieval and `knn`.
_MOST_REMEMBERED = 4096
_EXAMPLE_HITS = 5


@dataclass(frozen=True, eq=False)
class Measured:
    result: Result
    estimates: dict[str, Estimate]
    nearest: Numbers
    held_out: list[HeldOut]


def measure(
    collection: Collection, experiment: Experiment, plan: Suite, protocol: Protocol, distance: str | None
) -> Measured:
    truth, kind, n = experiment.truth, lookup(collection.recipe.descriptor), experiment.n
    space = Space.of(collection.vectors, kind, None if distance == LEARNED else distance)
    names = dict.fromkeys(plan.classifiers + plan.extra_classifiers.get(kind.spec, ()))
    if len(truth) <= _MOST_REMEMBERED:
        space = space.with_matrix(experiment.threads)
    searched, gains = search(space, experiment.folded or truth, protocol, experiment.threads), {}
    estimates = _estimates(searched, experiment)
    if folded := experiment.folded:
        batches = learned_batches(replace(space, matrix=None), truth, folded, experiment.seed)
        searched = search(space, folded, protocol, experiment.threads, batches)
        plain, estimates = estimates, _estimates(searched, experiment)
        gains = {
            name: Gain(plain[name].value, gain.value, gain.interval)
            for name in plain
            for gain in [estimates[name] - plain[name]]
        }
    scores = searched.scores[protocol]
    protocols: dict[Any, dict[str, float]] = {
        name: {measure: float(np.nanmean(values)) for measure, values in each.measures(n).items()}
        for name, each in searched.scores.items()
        if each.depth >= n and each.relevant.any() and (name == protocol or not folded)
    }
    runs = [experiment.classify(space, name, split, protocol) for name in names for split in plan.splits]
    if runs:
        shared = [run.accuracy for run in runs if run.figures.classifier in plan.classifiers]
        estimates["average_accuracy"] = Estimate.average(shared)
        first = runs[0].figures
        # The other protocol shows nothing new for groups of one image and its copies, or the table's split.
        if truth.group_count <= truth.contents.max() and test_share(first.split):
            for name, figures in protocols.items():
                run = (
                    runs[0]
                    if name == protocol
                    else experiment.classify(space, first.classifier, first.split, name)
                )
                figures["accuracy"] = run.accuracy.value
    result = Result(
        descriptor=kind.spec,
        length=kind.length,
        distance=distance or space.distance,
        gains=gains,
        seconds_per_image=collection.seconds,
        **vars(experiment.curves(scores)),
        intervals={name: estimate.interval for name, estimate in estimates.items()},
        protocols=protocols,
        classification=[run.figures for run in runs],
        average_accuracy=estimates["average_accuracy"].value if runs else None,
    )
    held_out = [
        HeldOut(
            kind.spec,
            figures.classifier,
            figures.split,
            [collection.items[row] for row in rows],
            probabilities[rows],
            correct[rows],
        )
        for figures, _, probabilities, correct in runs
        for rows in [np.flatnonzero(~np.isnan(correct)).tolist()]
    ]
    return Measured(result, estimates, searched.nearest[:, :_EXAMPLE_HITS].astype(np.intp), held_out)


def _estimates(searched: Search, experiment: Experiment) -> dict[str, Estimate]:
    measures, pulls = searched.scores[searched.protocol].measures(experiment.n), searched.pulls(experiment.n)
    return {name: experiment.bootstrap.mean(each, pulls[name]) for name, each in measures.items()}
