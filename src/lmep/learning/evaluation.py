"""Compare descriptors on a labelled collection, by retrieval and by classification."""

import logging
from itertools import combinations
from typing import Any, Literal

import numpy as np

from lmep import distances
from lmep.batch import Run, Sources
from lmep.batch.keywords import recipe_of
from lmep.batch.table_rows import table_for
from lmep.descriptors import Recipe, lookup
from lmep.errors import BadOption
from lmep.items import Item
from lmep.learning import caveats
from lmep.learning.collecting import is_described
from lmep.learning.dice import evaluate_from_masks
from lmep.learning.experiment import Experiment
from lmep.learning.from_masks import check_from_masks
from lmep.learning.gain import check_patients
from lmep.learning.labelled import Labelled, gather
from lmep.learning.measuring import Measured, measure
from lmep.learning.metric_learning import in_folds
from lmep.learning.notes import Notes
from lmep.learning.provenance import settings_of, versions_of
from lmep.learning.results import Difference, Evaluation
from lmep.learning.retrieval import DEPTH, by_chance
from lmep.learning.splits import TABLE, check_sides, test_share
from lmep.learning.suites import DEFAULT_SPLIT, Names, Suite, as_list, check_classifier, check_seed, plan_of
from lmep.learning.truth import GroundTruth, Numbers, Protocol
from lmep.reading import is_path

# A large collection gives steady figures from one pass over it.
_MOST_REPEATED = 5000


def evaluate(
    source: Sources,
    labels: Any = None,
    descriptors: Names = None,
    *,
    protocol: Protocol = "grouped",
    classifiers: Names = None,
    suite: str | None = None,
    splits: Names = None,
    per: Literal["item", "series", "patient"] = "item",
    repeats: int | None = None,
    seed: int = 0,
    n: int = 10,
    distance: str | None = None,
    from_masks: bool = False,
    steps: int | None = None,
    **options: Any,
) -> Any:
    """Measure how well each descriptor retrieves and classifies labelled images.

    Parameters
    ----------
    source : Collection, Index, or what `lmep.features` takes
        A Collection or an Index is measured by its own vectors. Pixels are read only to find copies.
    labels : path or table, optional
        A label table. Without any labels, the first-level subfolders are the labels.
    descriptors : str or list of str, optional
        By default the default descriptor, `lbp`, `lmep` and `hybrid`. With `suite`, these are added to it.
    protocol : {"grouped", "paper"}
        Under `grouped`, nothing from a query's own group is returned or trained on.
    classifiers : str or list of str, optional
        By default the default classifier, or the suite's. "none" or an empty list measures retrieval only.
    suite : "mesh" or "hybrid", optional
        The comparison that one of the papers makes.
    splits : str or list of str, optional
        Ratios such as "75/25" (the default), "leave-one-group-out", or "table" for the column `split`.
    per : {"item", "series", "patient"}
        What is classified. A series or patient gets the mean of its images' scores.
    repeats : int, optional
        How often a ratio is run over the whole collection: 3, or once above 5,000 images.
    seed : int
        Decides the splits, the classifiers' starting points and the resampling.
    n : int
        The number of hits behind the headline figures, from 1 to 100.
    distance : str, optional
        Instead of each descriptor's own. With "learned", each fold's queries search the other folds, by the
        distance that `Index.learn` would fit to those alone.
    from_masks, steps
        Measure instead how well outlines are learned, as by `lmep.train`, under one of `splits`.
    **options
        As for `lmep.features`. `progress` counts the files, and then the descriptors as they are measured.

    Returns
    -------
    Evaluation, or OutlineEvaluation with `from_masks`

    References
    ----------
    ARP, ARR and the protocol "paper" follow S. Murala and Q. M. J. Wu, IEEE JBHI, 2014,
    doi 10.1109/JBHI.2013.2288522. The interval of AUC follows DeLong et al., Biometrics, 1988.

    Examples
    --------
    >>> found = lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", ["lbp", "inth"], per="patient")
    >>> found.best.classification[0].tested
    20
    """
    for_vectors = {
        "descriptors": descriptors, "classifiers": classifiers, "suite": suite, "distance": distance,
        "protocol": protocol != "grouped", "per": per != "item", "repeats": repeats,
    }  # fmt: skip
    options["labels"] = labels
    if check_from_masks(from_masks, steps, for_vectors):
        check_seed(seed)
        return evaluate_from_masks(source, as_list(splits or DEFAULT_SPLIT), seed, steps, options)
    if descriptors is None and suite is None:
        if is_described(source):
            descriptors = source.recipe.descriptor
        elif (own := recipe_of(options).descriptor) != Recipe().descriptor:
            descriptors = own  # the options call for another default, which its rivals could not match
    plan = plan_of(suite, descriptors, classifiers, splits)
    _check(plan, protocol, per, repeats, seed, n, distance)
    table = labels
    if plan.classifiers and TABLE in plan.splits and is_path(source):  # known before anything is decoded
        table = table_for([source], options)
        check_sides(row.annotation.split for row in (table.listed if table else ()))
    run = Run.of(options)
    recipes = [recipe_of(options, spec) for spec in plan.descriptors]
    labelled = gather(source, recipes, options | {"labels": table}, notes := Notes())
    truth, summary = labelled.truth, labelled.summary()
    logging.getLogger("lmep").info("%s", summary)
    caveats.on_items(labelled, notes, protocol)
    folded = in_folds(truth, seed) if distance == distances.LEARNED else None
    if folded:
        check_patients(truth.group_count, "labels")
        notes.add(
            f"Each of {folded.group_count} folds searches the others, and only those teach its distance."
        )
    experiment = Experiment(
        truth,
        _reachable(folded or truth, notes, protocol, n),
        repeats or (3 if len(truth) <= _MOST_REPEATED else 1),
        seed,
        threads=run.threads,
        folded=folded,
        sides=[item.columns.get("split", "") for item in labelled.items],
        cases=None if per == "item" else caveats.cases(labelled, notes, per),
    )
    if plan.classifiers:
        caveats.on_splits(
            labelled, notes, protocol, {name: experiment.splits(name, protocol) for name in plan.splits}
        )
    measured: list[Measured] = []
    for collection in labelled.collections:
        run.report(len(measured), len(labelled.collections))
        caveats.on_vectors(labelled, notes, collection)
        measured.append(measure(collection, experiment, plan, protocol, distance))
    candidates, relevant = (folded or truth).candidates(protocol)
    best = max(measured, key=lambda each: each.estimates["arp"].value)
    recipe = labelled.collections[measured.index(best)].recipe
    choices = {
        "suite": suite,
        "descriptors": as_list(descriptors) if suite else list(plan.descriptors),
        "protocol": protocol,
        "classifiers": [] if suite and classifiers is None else list(plan.classifiers or ["none"]),
        "splits": list(plan.splits) if plan.classifiers else [],
        "per": per,
        "repeats": experiment.repeats,
        "seed": seed,
        "n": n,
        "distance": distance,
    }
    return Evaluation(
        protocol=protocol,
        chance=float(np.mean(relevant / candidates)),
        n=experiment.n,
        per=per,
        collection=summary,
        by_chance=experiment.curves(by_chance(folded or truth, protocol)),
        results=[each.result for each in measured],
        differences=_differences(measured),
        not_run=labelled.not_run,
        notes=list(notes),
        settings=settings_of(source, choices, options, recipe),
        versions=versions_of(labelled.collections),
        recipe=recipe,
        examples=_examples(labelled, best.nearest, seed),
        held_out=[scores for each in measured for scores in each.held_out],
    )


def _check(
    plan: Suite, protocol: str, per: str, repeats: int | None, seed: int, n: int, distance: str | None
) -> None:
    """Refuse a bad option before any image is read."""
    if per not in ("item", "series", "patient"):
        raise BadOption(f"cannot score per {per!r}: choose item, series or patient")
    if per != "item" and not plan.classifiers:
        raise BadOption("`per` says what is classified, and no classifier is run: leave it out")
    if protocol not in ("grouped", "paper"):
        raise BadOption(f"unknown protocol {protocol!r}: choose grouped or paper")
    if not 1 <= n <= DEPTH:
        raise BadOption(f"n is {n}: give a number of hits from 1 to {DEPTH}")
    if repeats is not None and repeats < 1:
        raise BadOption(f"repeats is {repeats}: give 1 or more")
    check_seed(seed)
    for name in plan.classifiers:
        check_classifier(name)
    for split in plan.splits:
        test_share(split)
    if distance == distances.LEARNED and protocol == "paper":
        raise BadOption("under the protocol 'paper' a query would teach its own distance: use 'grouped'")
    for spec in plan.descriptors if distance != distances.LEARNED else ():
        distances.check(distance or lookup(spec).distance, lookup(spec).histogram)


def _reachable(truth: GroundTruth, notes: Notes, protocol: Protocol, n: int) -> int:
    """`n`, or the most hits that every query can get."""
    fewest = int(truth.candidates(protocol)[0].min())
    if fewest < DEPTH:
        lowered = f" The headline figures are at n = {fewest}, not {n}." if fewest < n else ""
        notes.add(f"The curves stop at n = {fewest}: some queries have no more images to return.{lowered}")
    return min(n, fewest)


def _differences(measured: list[Measured]) -> list[Difference]:
    return [
        Difference(name, first.result.descriptor, second.result.descriptor, gap.value, gap.interval)
        for name in measured[0].estimates
        for first, second in combinations(measured, 2)
        for gap in [first.estimates[name] - second.estimates[name]]
    ]


def _examples(labelled: Labelled, nearest: Numbers, seed: int) -> list[list[Item]]:
    """A query of each label, drawn at random so that it does not flatter, and its hits."""
    order = np.random.default_rng(seed).permutation(len(nearest))
    queries = order[np.unique(labelled.truth.labels[order], return_index=True)[1]]
    return [[labelled.items[row] for row in (query, *nearest[query])] for query in queries]
