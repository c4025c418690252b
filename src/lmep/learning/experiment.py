"""Measure descriptors on one set of items, with the same splits and the same resampled groups for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lmep.errors import LmepError
from lmep.learning import classifiers
from lmep.learning.bootstrap import Bootstrap, Estimate, Floats
from lmep.learning.points import Points, Space
from lmep.learning.results import Classification, LabelScores, Retrieval
from lmep.learning.retrieval import Scores
from lmep.learning.splits import TABLE, Split, divide
from lmep.learning.truth import GroundTruth, Numbers, Protocol
from lmep.workers.threads import in_threads

# Each fit at work holds its own copy of the training vectors, so a large collection runs fewer at once.
_MOST_FITS_AT_ONCE, _MOST_ROWS_AT_ONCE = 4, 40_000
# In cross-validation each tested group also trains the others' models, which resampling cannot show without
# fitting anew. Simulated collections varied this much more than it suggests (tests/learning/coverage.py).
CROSS_VALIDATION_WIDENING = 1.25


class Tested(NamedTuple):
    """What one classifier made of the cases. A case has the row of its first item; other rows are NaN."""

    figures: Classification
    accuracy: Estimate
    probabilities: Floats  #: items x labels: the mean over the case's tests
    correct: Floats  #: the share of its tests that named its label


@dataclass
class Experiment:
    truth: GroundTruth
    n: int = 10
    repeats: int = 3
    seed: int = 0
    threads: int = 1
    sides: Sequence[str] = ()  #: the label table's `split` column
    cases: Numbers | None = None  #: the first row of each item's series or patient; -1 to leave it unscored

    folded: GroundTruth | None = None  #: for the learned distance: with the folds of retrieval as groups

    def __post_init__(self) -> None:
        self.bootstrap = Bootstrap(self.truth.groups, self.seed)
        self.splits = cache(self._splits)

    def _splits(self, plan: str, protocol: Protocol) -> list[Split]:
        return list(
            divide(self.truth, plan, protocol, repeats=self.repeats, seed=self.seed, sides=self.sides)
        )

    def curves(self, scores: Scores) -> Retrieval:
        """The means over all queries for every n, and over each label's queries at the headline n."""
        depths = range(1, scores.depth + 1)
        columns = (self._by_label(each) for each in scores.measures(self.n).values())
        rows: Any = zip(self.truth.sizes.tolist(), *columns, strict=True)
        return Retrieval(
            arp={n: float(scores.precision(n).mean()) for n in depths},
            arr={n: float(np.nanmean(scores.recall(n))) for n in depths},
            map=float(np.nanmean(scores.average_precision)),
            by_label={name: LabelScores(*row) for name, row in zip(self.truth.names, rows, strict=True)},
        )

    def classify(self, space: Space, classifier: str, plan: str, protocol: Protocol) -> Tested:
        """Train and test on every split of `plan`."""
        truth, splits = self.truth, self.splits(plan, protocol)
        cases, scores = self._held_out(space, classifier, splits, protocol)
        times, predicted = np.bincount(cases, minlength=len(truth)), scores.argmax(axis=1)
        shares = np.where(times > 0, 1 / np.maximum(times, 1), np.nan)
        correct: Any = shares * np.bincount(cases, predicted == truth.labels[cases], len(truth))
        probabilities, confusion = np.zeros((len(truth), len(truth.names))), np.zeros((len(truth.names),) * 2)
        np.add.at(probabilities, cases, scores)
        probabilities *= shares[:, None]
        np.add.at(confusion, (truth.labels[cases], predicted), shares[cases])
        tested = np.bincount(truth.labels[times > 0], minlength=len(truth.names))
        estimates = {
            "accuracy": self.bootstrap.mean(correct),
            "balanced_accuracy": self.bootstrap.mean(
                correct, weights=1 / np.maximum(tested, 1)[truth.labels]
            ),
            "auc": self.bootstrap.auc(probabilities, truth.labels),
        }
        factor = 1 if plan == TABLE else CROSS_VALIDATION_WIDENING
        widened: Any = {name: each and each.widened(factor) for name, each in estimates.items()}
        figures = Classification(
            classifier=classifier,
            split=plan,
            fits=len(splits),
            test_share=sum(len(split.test) for split in splits) / len(splits) / len(truth),
            tested=int(tested.sum()),
            **{name: each and each.value for name, each in widened.items()},
            intervals={name: each and each.interval for name, each in widened.items()},
            majority=float(tested.max() / tested.sum()),
            balanced_chance=1 / int(np.count_nonzero(tested)),
            confusion=confusion.round(6).tolist(),
        )
        return Tested(figures, widened["accuracy"], probabilities, correct)

    def _held_out(
        self, space: Space, classifier: str, splits: list[Split], protocol: Protocol
    ) -> tuple[Numbers, Floats]:
        """The case of each test, and the mean probabilities of its tested items."""
        truth, own = self.truth, np.arange(len(self.truth))
        points = Points.of(space if classifier == "knn" else space.for_networks())
        # Tuning keeps apart what the protocol keeps apart, or it would reward finding the same patient.
        groups = truth.groups if protocol == "grouped" else own

        def test(split: Split) -> tuple[Numbers, Floats]:
            train, test = split
            fitted = classifiers.fit(classifier, points[train], truth.labels[train], groups[train], self.seed)
            cases, case = np.unique((own if self.cases is None else self.cases)[test], return_inverse=True)
            sums = np.zeros((len(cases), len(truth.names)))
            np.add.at(sums, (case[:, None], fitted.classes), fitted.probabilities(points[test]))
            return cases[cases >= 0], (sums / np.bincount(case)[:, None])[cases >= 0]

        # One thread to a fit: the figures then do not depend on the number of cores.
        threads = min(self.threads, _MOST_FITS_AT_ONCE, _MOST_ROWS_AT_ONCE // len(truth) or 1)
        with classifiers.quiet(), threadpool_limits(1):
            cases, scores = zip(*in_threads(test, splits, threads), strict=True)
        if not any(map(len, cases)):
            raise LmepError('every tested series or patient has several labels: use `per="item"`')
        return np.concatenate(cases), np.concatenate(scores)

    def _by_label(self, scores: Floats) -> list[float | None]:
        known, size = ~np.isnan(scores), len(self.truth.names)
        labels = self.truth.labels[known]
        sums, counts = np.bincount(labels, scores[known], size), np.bincount(labels, minlength=size)
        return [float(total / number) if number else None for total, number in zip(sums, counts, strict=True)]
