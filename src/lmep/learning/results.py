"""What `evaluate` returns. Scores are shares from 0 to 1, and each class is plain data."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from lmep.descriptors import Recipe, lookup
from lmep.items import Item
from lmep.learning import verdicts
from lmep.learning.bootstrap import Floats, Interval
from lmep.learning.notes import Note
from lmep.text import count


@dataclass(frozen=True)
class LabelScores:
    """The means over one label's queries. Recall and mAP are None if none of them has a possible match."""

    images: int
    precision: float
    recall: float | None
    map: float | None


@dataclass(frozen=True, kw_only=True)
class Retrieval:
    arp: dict[int, float]  #: by n
    arr: dict[int, float]
    map: float
    by_label: dict[str, LabelScores]


@dataclass(frozen=True, kw_only=True)
class Classification:
    """One classifier under one plan of splits. Each case counts once, however often it was tested."""

    classifier: str
    split: str
    fits: int
    test_share: float  #: the mean share of the images in a test set
    tested: int  #: the number of cases: items, series or patients
    accuracy: float
    balanced_accuracy: float
    auc: float | None  #: each label against the rest, averaged; None if one label was tested
    intervals: dict[str, Interval | None]
    majority: float  #: the accuracy of always naming the commonest label among the tested images
    balanced_chance: float
    confusion: list[list[float]]  #: true label by predicted label, in the order of `Summary.labels`


@dataclass(frozen=True)
class Gain:
    """What the learned distance adds to the plain one, on the same folds."""

    plain: float
    gain: float
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Result(Retrieval):
    """One descriptor's figures."""

    descriptor: str
    length: int
    distance: str
    seconds_per_image: float | None  #: None for the vectors of an index
    intervals: dict[str, Interval | None]  #: by measure: arp and arr at the headline n, map, average_accuracy
    protocols: dict[str, dict[str, float]]  #: the headline figures under each protocol that could be run
    gains: dict[str, Gain]  #: by measure, for the learned distance; else empty
    classification: list[Classification]
    average_accuracy: float | None  #: over all splits, and the classifiers that every descriptor was given


@dataclass(frozen=True)
class Difference:
    """`descriptor` minus `other` on the same images, with an interval from the same resampled groups."""

    measure: str
    descriptor: str
    other: str
    difference: float
    interval: Interval | None


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The collection that was measured."""

    images: int
    regions: int  #: how many of the images are annotated parts
    labels: dict[str, int]
    groups: int
    group_origins: dict[str, int]
    fingerprint: str  #: of the pixels, regions, masks, labels, groups and split column
    lesions: bool = False  #: whether the images are lesions

    def __str__(self) -> str:
        images = count(self.images, "lesion" if self.lesions else "image") + (
            f" ({self.regions:,} of them annotated regions)" if self.regions and not self.lesions else ""
        )
        origins = ", ".join(f"{number:,} {name}" for name, number in self.group_origins.items())
        if len(self.group_origins) == 1:
            [origins] = self.group_origins
        return f"{images}, {count(len(self.labels), 'label')}, {count(self.groups, 'group')} ({origins})."


class HeldOut(NamedTuple):
    """One classifier's scores for the cases that it was tested on."""

    descriptor: str
    classifier: str
    split: str
    items: list[Item]  #: the first of each case
    probabilities: Floats  #: cases x labels: the mean over the case's tests
    correct: Floats  #: the share of its tests that named its label


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation:
    """The figures of one run of `lmep.evaluate`, and all that is needed to repeat it.

    Parameters
    ----------
    results : list of Result
        One for each descriptor. ``evaluation["lbp"]`` gives one by name.
    differences : list of Difference
    by_chance : Retrieval
        The expected scores of a descriptor that knows nothing.
    notes : list of Note
        What to know before quoting a figure.

    Returns
    -------
    Evaluation
        It prints its findings in words, and shows a table too in a notebook.

    Examples
    --------
    >>> found = lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", "lbp")
    >>> found["lbp"].classification[0].auc > 0.9
    True
    """

    protocol: str
    chance: float  #: the share of a query's candidates that have its label, averaged over the queries
    n: int  #: the number of hits behind the headline figures
    per: str  #: what a case of classification is: "item", "series" or "patient"
    collection: Summary
    by_chance: Retrieval
    results: list[Result]
    differences: list[Difference]
    not_run: dict[str, str]  #: why, by descriptor
    notes: list[Note]
    settings: dict[str, Any]
    versions: dict[str, str]
    recipe: Recipe  #: of the best descriptor
    examples: list[list[Item]]  #: a random query of each label, then the best descriptor's hits
    held_out: list[HeldOut]

    def __getitem__(self, descriptor: str) -> Result:
        """The result of a descriptor, however its options are spelled."""
        return {result.descriptor: result for result in self.results}[lookup(descriptor).spec]

    @property
    def best(self) -> Result:
        """The result with the highest precision at `n`."""
        return self.ranked[0]

    @property
    def ranked(self) -> list[Result]:
        """The results, highest precision at `n` first."""
        return sorted(self.results, key=lambda result: -result.arp[self.n])

    def difference(self, descriptor: str, other: str, measure: str = "arp") -> Difference:
        """How far one descriptor is ahead of another, on the same images.

        Parameters
        ----------
        descriptor, other : str
        measure : {"arp", "arr", "map", "average_accuracy"}

        Returns
        -------
        Difference
            The `difference`, `descriptor` minus `other`, with its 95% `interval`.

        Examples
        --------
        >>> found = lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", ["lbp", "inth"])
        >>> gap = found.difference("lbp", "inth")
        >>> gap.interval[0] < gap.difference < gap.interval[1]
        True
        """
        first, second = self[descriptor].descriptor, self[other].descriptor
        for each in self.differences:
            if (each.measure, each.descriptor, each.other) == (measure, first, second):
                return each
            if (each.measure, each.descriptor, each.other) == (measure, second, first):
                interval = each.interval and (-each.interval[1], -each.interval[0])
                return Difference(measure, first, second, -each.difference, interval)
        raise KeyError((descriptor, other, measure))

    def findings(self) -> list[str]:
        """For each task, in words: which descriptor leads, whether that is real, and its weakest label.

        Returns
        -------
        list of str
            On retrieval, and then on classification if that was measured.

        Examples
        --------
        >>> lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", "lbp").findings()[0]
        "Retrieval with lbp: ...% of the 10 nearest hits have the query's label, ..."
        """
        return verdicts.findings(self)

    def to_json(self) -> dict[str, Any]:
        """Everything but the example queries and the cases' scores, ready for `json.dump`.

        Returns
        -------
        dict

        Examples
        --------
        >>> lmep.evaluate("lmep-demo/images", "lmep-demo/labels.csv", "lbp").to_json()["protocol"]
        'grouped'
        """
        plain = asdict(replace(self, examples=[], held_out=[]))
        del plain["examples"], plain["held_out"], plain["recipe"]
        for scores in plain["by_chance"], *plain["results"]:
            for curve in "arp", "arr":
                scores[curve] = {str(n): value for n, value in scores[curve].items()}
        return plain | {"findings": self.findings()}

    def __repr__(self) -> str:
        return "\n".join([f"Evaluation of {self.collection}", *self.findings()])

    def _repr_html_(self) -> str:
        return verdicts.for_notebook(self)
