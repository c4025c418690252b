"""Seeded divisions of a collection into training and test items."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lmep.errors import BadOption, LmepError
from lmep.learning.truth import GroundTruth, Numbers, Protocol

LEAVE_ONE_OUT, TABLE = "leave-one-group-out", "table"
MOST_LEFT_OUT = 1000


class Split(NamedTuple):
    train: Numbers
    test: Numbers


def test_share(plan: str) -> float | None:
    """The share of items that a plan such as '75/25' tests at a time; None for the plans that have a name."""
    if plan in (LEAVE_ONE_OUT, TABLE):
        return None
    ratio = re.fullmatch(r"(\d\d)/(\d\d?)", plan)
    if not ratio or int(ratio[1]) + int(ratio[2]) != 100 or int(ratio[1]) < 50:
        raise BadOption(
            f"unknown split {plan!r}: give a ratio from 50/50 to 99/1, {LEAVE_ONE_OUT} or {TABLE}"
        )
    return int(ratio[2]) / 100


def check_sides(sides: Iterable[str | None]) -> None:
    if not {"train", "test"}.issubset(sides):
        raise LmepError(
            "the split 'table' needs a label table whose column 'split' holds both train and test"
        )


def divide(
    truth: GroundTruth,
    plan: str,
    protocol: Protocol,
    *,
    repeats: int = 1,
    seed: int = 0,
    sides: Sequence[str] = (),
) -> Iterator[Split]:
    """The splits of a plan. Each repeat of a ratio tests every item, so that none is scored by luck.

    `sides` is the label table's `split` column. Under `grouped`, no training item shares its group or its
    pixels with a test item, whatever the plan.
    """
    everything, random, share = np.arange(len(truth)), np.random.default_rng(seed), test_share(plan)
    pool = everything
    if plan == TABLE:
        check_sides(sides)
        pool, test = (np.flatnonzero([side == name for side in sides]) for name in ("train", "test"))
        tests = [test]
    elif share is not None and protocol == "paper":
        tests = [test for _ in range(repeats) for test in _windows(truth.labels, share, random)]
    elif share is not None and truth.group_count > _folds(share):
        repeated = [assign_folds(truth.labels, truth.groups, _folds(share), random) for _ in range(repeats)]
        tests = [np.flatnonzero(folds == fold) for folds in repeated for fold in np.unique(folds)]
    elif truth.group_count > MOST_LEFT_OUT:
        raise LmepError(
            f"{plan} takes at most {MOST_LEFT_OUT:,} groups, and there are {truth.group_count:,}: "
            "use a ratio such as 90/10"
        )
    else:  # also when there are no more groups than folds, which leaves nothing to shuffle or repeat
        tests = [np.flatnonzero(truth.groups == group) for group in range(truth.group_count)]
    for test in tests:
        train = truth.apart(pool, test) if protocol == "grouped" else np.setdiff1d(pool, test)
        if not len(train):
            raise LmepError(
                f"the split {plan} leaves no image to train on: add groups or images, "
                'or measure retrieval alone with `classifiers="none"`'
            )
        yield Split(train, test)


def assign_folds(labels: Numbers, groups: Numbers, folds: int, random: np.random.Generator) -> Numbers:
    """The fold of each item: whole groups, placed so that each fold gets a like share of every label.

    scikit-learn's StratifiedGroupKFold takes 16 times as long on 2,900 groups, and it shuffles only groups
    whose labels are equally uneven, so that repeats on a few slides would all be the same.
    """
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    # Large groups go first, as small ones can then even things out. The jitter makes repeats differ.
    turns = np.argsort(-np.array([len(rows) for rows in members]) * random.uniform(0.25, 1, len(members)))
    weight = 1 / np.bincount(labels)[labels]
    load = np.zeros((labels.max() + 1, folds))  # each fold's share of each label, and a little for its size
    fold = np.empty(len(labels), np.intp)
    for turn in turns.tolist():
        rows = members[turn]
        fold[rows] = choice = (weight[rows] @ load[labels[rows]]).argmin()
        np.add.at(load[:, choice], labels[rows], weight[rows])
        load[:, choice] += 0.5 * len(rows) / len(labels)
    return fold


def _folds(share: float) -> int:
    """The number of equal folds whose size is nearest to `share`."""
    return min(math.floor(1 / share), math.ceil(1 / share), key=lambda folds: abs(1 / folds - share))


def _windows(labels: Numbers, share: float, random: np.random.Generator) -> Iterator[Numbers]:
    """Stratified random test sets of the given share, side by side around a circle until they cover it."""
    place = np.empty(len(labels))
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        place[rows] = (np.arange(len(rows)) + random.random()) / len(rows)
    for window in range(math.ceil(round(1 / share, 9))):
        if len(test := np.flatnonzero((place - window * share) % 1 < share)):
            yield test
