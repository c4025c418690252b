"""Measure descriptors on one set of items, with the same splits and the same resampled groups for each."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from lmep.learning import classifiers
from lmep.learning.bootstrap import Bootstrap, Estimate, Floats
from lmep.learning.items import Items, Numbers, Protocol
from lmep.learning.points import Points, Space
from lmep.learning.results import Classification, LabelScores, Retrieval
from lmep.learning.retrieval import Scores
from lmep.learning.splits import TABLE, Split, divide

# Each fit at work holds its own copy of the training vectors, so a large collection runs fewer at once.
_MOST_FITS_AT_ONCE, _MOST_ROWS_AT_ONCE = 4, 40_000
# In cross-validation each tested group also trains the others' models, which resampling cannot show without
# fitting anew. Simulated collections varied this much more than it suggests (tests/learning/coverage.py).
_CROSS_VALIDATION_WIDENING = 1.25


@dataclass
class Experiment:
    items: Items
    n: int = 10
    repeats: int = 3
    seed: int = 0
    threads: int = 1
    sides: Sequence[str] = ()  #: the label table's `split` column

    def __post_init__(self) -> None:
        self.bootstrap = Bootstrap(self.items, self.seed)
        self.splits = cache(self._splits)

    def _splits(self, plan: str, protocol: Protocol) -> list[Split]:
        return list(
            divide(self.items, plan, protocol, repeats=self.repeats, seed=self.seed, sides=self.sides)
        )

    def curves(self, scores: Scores) -> Retrieval:
        """The means over all queries for every n, and over each label's queries at the headline n."""
        depths = range(1, scores.depth + 1)
        columns = (self._by_label(each) for each in scores.measures(self.n).values())
        rows: Any = zip(self.items.sizes.tolist(), *columns, strict=True)
        return Retrieval(
            arp={n: float(scores.precision(n).mean()) for n in depths},
            arr={n: float(np.nanmean(scores.recall(n))) for n in depths},
            map=float(np.nanmean(scores.average_precision)),
            by_label={name: LabelScores(*row) for name, row in zip(self.items.names, rows, strict=True)},
        )

    def classify(
        self, space: Space, classifier: str, plan: str, protocol: Protocol
    ) -> tuple[Classification, Estimate]:
        """Train and test on every split of `plan`. Returns the figures, and the accuracy for pairing."""
        items, splits, points = self.items, self.splits(plan, protocol), Points.of(space)
        # Tuning keeps apart what the protocol keeps apart, or it would reward finding the same patient.
        groups = items.groups if protocol == "grouped" else np.arange(len(items))

        def predict(split: Split) -> Numbers:
            train = split.train
            fitted = classifiers.fit(classifier, points[train], items.labels[train], groups[train], self.seed)
            return fitted.predict(points[split.test])

        # One thread to a fit: the figures then do not depend on the number of cores.
        pool = ThreadPoolExecutor(
            min(self.threads, _MOST_FITS_AT_ONCE, _MOST_ROWS_AT_ONCE // len(items) or 1)
        )
        with classifiers.quiet(), threadpool_limits(1), pool:
            predicted = np.concatenate(list(pool.map(predict, splits)))
        rows = np.concatenate([split.test for split in splits])
        times = np.bincount(rows, minlength=len(items))
        right = np.bincount(rows, predicted == items.labels[rows], len(items))
        scores = np.divide(right, times, out=np.full(len(items), np.nan), where=times > 0)
        confusion = np.zeros((len(items.names),) * 2)
        np.add.at(confusion, (items.labels[rows], predicted), 1 / times[rows])
        factor = 1 if plan == TABLE else _CROSS_VALIDATION_WIDENING
        accuracy, balanced = (
            self.bootstrap.mean(scores, balanced=by_label).widened(factor) for by_label in (False, True)
        )
        tested = np.bincount(items.labels[times > 0])
        return Classification(
            classifier=classifier,
            split=plan,
            fits=len(splits),
            test_share=len(rows) / len(splits) / len(items),
            tested=int(tested.sum()),
            accuracy=accuracy.value,
            balanced_accuracy=balanced.value,
            intervals={"accuracy": accuracy.interval, "balanced_accuracy": balanced.interval},
            majority=float(tested.max() / tested.sum()),
            balanced_chance=1 / int(np.count_nonzero(tested)),
            confusion=confusion.round(6).tolist(),
        ), accuracy

    def _by_label(self, scores: Floats) -> list[float | None]:
        known, size = ~np.isnan(scores), len(self.items.names)
        labels = self.items.labels[known]
        sums, counts = np.bincount(labels, scores[known], size), np.bincount(labels, minlength=size)
        return [float(total / number) if number else None for total, number in zip(sums, counts, strict=True)]
