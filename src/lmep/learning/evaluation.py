"""Compare descriptors on a labelled collection, by retrieval and by classification."""

import logging
import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import combinations
from typing import Any

import numpy as np
from loky import cpu_count

from lmep import __version__
from lmep.batch import Progress
from lmep.descriptors import Recipe
from lmep.learning.audit import audit, audit_splits, audit_vectors
from lmep.learning.bootstrap import Estimate
from lmep.learning.collection import Collection, Features, Sample, gather
from lmep.learning.experiment import Experiment
from lmep.learning.items import Numbers, Protocol
from lmep.learning.plan import Names, as_list, check_options, plan_of
from lmep.learning.results import Difference, Evaluation, Result
from lmep.learning.retrieval import DEPTH, by_chance, search
from lmep.learning.splits import test_share
from lmep.learning.suites import Suite
from lmep.reading import Source, Where

log = logging.getLogger("lmep")

# Up to here all distances take at most 64 MB, and the classifiers reuse those that retrieval worked out.
_MOST_REMEMBERED = 4096
# A large collection gives steady figures from one pass over it.
_MOST_REPEATED = 5000
_EXAMPLE_HITS = 5


def evaluate(
    source: Source,
    labels: Source | None = None,
    descriptors: Names = None,
    *,
    protocol: Protocol = "grouped",
    classifiers: Names = None,
    suite: str | None = None,
    splits: Names = None,
    repeats: int | None = None,
    seed: int = 0,
    n: int = 10,
    distance: str | None = None,
    window: str | tuple[float, float] | None = None,
    spacing: float | None = None,
    plane: str | None = None,
    where: Where | None = None,
    skip: Sequence[str] = (),
    all: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure how well each descriptor retrieves and classifies the labelled images under `source`.

    Parameters
    ----------
    source : path or URL
    labels : path, optional
        A label table. Without one, the first-level subfolders are the labels.
    descriptors : str or list of str, optional
        By default the default descriptor, `lbp`, `lmep` and `hybrid`. With `suite`, these are added to it.
    protocol : {"grouped", "paper"}
        Under `grouped`, nothing from a query's own group is returned or trained on.
    classifiers : str or list of str, optional
        By default the default classifier, or the suite's. "none" or an empty list measures retrieval only.
    suite : {"mesh", "hybrid"}, optional
        The comparison that one of the papers makes.
    splits : str or list of str, optional
        Ratios such as "75/25" (the default), "leave-one-group-out", or "table" for the column `split`.
    repeats : int, optional
        How often a ratio is run over the whole collection: 3, or once above 5,000 images.
    seed : int
        Decides the splits, the classifiers' starting points and the resampling.
    n : int
        The number of hits behind the headline figures, from 1 to 100.
    distance : str, optional
        Instead of each descriptor's own.
    window, spacing, plane, where, skip, all, jobs, scheduler
        As for `lmep.Index` and its `add`.
    progress : function of (done, total), optional
        Counts the files as they are read, and then the descriptors as they are measured.

    Returns
    -------
    Evaluation
    """
    plan = plan_of(suite, descriptors, classifiers, splits)
    check_options(plan, protocol, repeats, seed, n, distance)
    recipes = [
        Recipe.of(descriptor=spec, window=window, spacing=spacing, plane=plane) for spec in plan.descriptors
    ]
    choice: dict[str, Any] = {
        "where": where or {},
        "skip": [skip] if isinstance(skip, str) else list(skip),
        "all": all,
    }
    with gather(
        source, recipes, labels, jobs=jobs, scheduler=scheduler, progress=progress, **choice
    ) as collection:
        items = collection.items
        log.info("%s", summary := collection.summary())
        audit(collection, protocol)
        repeats = repeats or (3 if len(items) <= _MOST_REPEATED else 1)
        sides = [sample.annotation.split for sample in collection.samples]
        threads = jobs or cpu_count()
        experiment = Experiment(items, _reachable(collection, protocol, n), repeats, seed, threads, sides)
        if plan.classifiers:
            audit_splits(
                collection, protocol, {name: experiment.splits(name, protocol) for name in plan.splits}
            )
        measured: list[_Measured] = []
        for features in collection.features:
            if progress:
                progress(len(measured), len(collection.features))
            measured.append(_measure(collection, features, experiment, plan, protocol, distance))
    candidates, relevant = items.candidates(protocol)
    best = max(measured, key=lambda each: each.estimates["arp"].value)
    return Evaluation(
        protocol=protocol,
        chance=float(np.mean(relevant / candidates)),
        n=experiment.n,
        collection=summary,
        by_chance=experiment.curves(by_chance(items, protocol)),
        results=[each.result for each in measured],
        differences=_differences(measured),
        not_run=collection.not_run,
        notes=list(collection.notes),
        settings={
            "source": os.fspath(source),
            "labels": labels and os.fspath(labels),
            "suite": suite,
            "descriptors": as_list(descriptors) if suite else list(plan.descriptors),
            "protocol": protocol,
            "classifiers": [] if suite and classifiers is None else list(plan.classifiers or ["none"]),
            "splits": list(plan.splits) if plan.classifiers else [],
            "repeats": repeats,
            "seed": seed,
            "n": n,
            "distance": distance,
            "window": recipes[0].window,
            "spacing": spacing,
            "plane": plane,
            **choice,
        },
        versions=_versions(collection),
        examples=_examples(collection, best.nearest, seed),
    )


@dataclass(frozen=True)
class _Measured:
    result: Result
    estimates: dict[str, Estimate]
    nearest: Numbers


def _measure(
    collection: Collection,
    features: Features,
    experiment: Experiment,
    plan: Suite,
    protocol: Protocol,
    distance: str | None,
) -> _Measured:
    items, spec = collection.items, features.descriptor.spec
    space = collection.space(features, distance)
    audit_vectors(collection, spec, space.vectors)
    if plan.classifiers and not space.mixed and len(items) <= _MOST_REMEMBERED:
        space = replace(space, matrix=np.empty((len(items), len(items)), np.float32))
    searched, n = search(space, items, protocol, experiment.threads), experiment.n
    scores, pulls = searched.scores[protocol], searched.pulls(n)
    estimates = {
        name: experiment.bootstrap.mean(each, pulls[name]) for name, each in scores.measures(n).items()
    }
    protocols: dict[Any, dict[str, float]] = {
        name: {measure: float(np.nanmean(values)) for measure, values in each.measures(n).items()}
        for name, each in searched.scores.items()
        if each.depth >= n and each.relevant.any()
    }
    names = dict.fromkeys(plan.classifiers + plan.extra_classifiers.get(spec, ()))
    runs = [experiment.classify(space, name, split, protocol) for name in names for split in plan.splits]
    if runs:
        shared = [accuracy for run, accuracy in runs if run.classifier in plan.classifiers]
        estimates["average_accuracy"] = Estimate.average(shared)
        first = runs[0][0]
        # With groups of one image, or the table's own split, the other protocol would show nothing new.
        if items.group_count < len(items) and test_share(first.split):
            for name, figures in protocols.items():
                run = (
                    first
                    if name == protocol
                    else experiment.classify(space, first.classifier, first.split, name)[0]
                )
                figures["accuracy"] = run.accuracy
    result = Result(
        descriptor=spec,
        length=features.descriptor.length,
        distance=space.distance,
        seconds_per_image=features.seconds_per_image(experiment.threads),
        **vars(experiment.curves(scores)),
        intervals={name: estimate.interval for name, estimate in estimates.items()},
        protocols=protocols,
        classification=[run for run, _ in runs],
        average_accuracy=estimates["average_accuracy"].value if runs else None,
    )
    return _Measured(result, estimates, searched.nearest[:, :_EXAMPLE_HITS].astype(np.intp))


def _reachable(collection: Collection, protocol: Protocol, n: int) -> int:
    """`n`, or the most hits that every query can get."""
    fewest = int(collection.items.candidates(protocol)[0].min())
    if fewest < DEPTH:
        lowered = f" The headline figures are at n = {fewest}, not {n}." if fewest < n else ""
        collection.notes.add(
            f"The curves stop at n = {fewest}: some queries have no more images to return.{lowered}"
        )
    return min(n, fewest)


def _differences(measured: list[_Measured]) -> list[Difference]:
    return [
        Difference(name, first.result.descriptor, second.result.descriptor, gap.value, gap.interval)
        for name in measured[0].estimates
        for first, second in combinations(measured, 2)
        for gap in [first.estimates[name] - second.estimates[name]]
    ]


def _examples(collection: Collection, nearest: Numbers, seed: int) -> list[list[Sample]]:
    """A query of each label, drawn at random so that it does not flatter, and its hits."""
    order = np.random.default_rng(seed).permutation(len(nearest))
    queries = order[np.unique(collection.items.labels[order], return_index=True)[1]]
    return [[collection.samples[row] for row in (query, *nearest[query])] for query in queries]


def _versions(collection: Collection) -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "numba", "scipy", "scikit-learn", "pydicom")}
    definitions = {
        f"descriptor {each.descriptor.name}": str(each.descriptor.version) for each in collection.features
    }
    return {"lmep": __version__, "python": platform.python_version(), **libraries, **definitions}
