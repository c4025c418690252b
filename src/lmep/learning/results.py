"""What `evaluate` returns. Scores are shares from 0 to 1, and each class is plain data."""

from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from lmep.learning.notes import Note
from lmep.text import count

if TYPE_CHECKING:
    from lmep.learning.collection import Sample

Interval = tuple[float, float]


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
    """One classifier under one plan of splits. Each tested image counts once, however often it was tested."""

    classifier: str
    split: str
    fits: int
    test_share: float  #: the mean share of the images in a test set
    tested: int
    accuracy: float
    balanced_accuracy: float
    intervals: dict[str, Interval | None]
    majority: float  #: the accuracy of always naming the commonest label among the tested images
    balanced_chance: float
    confusion: list[list[float]]  #: true label by predicted label, in the order of `Summary.labels`


@dataclass(frozen=True, kw_only=True)
class Result(Retrieval):
    """One descriptor's figures."""

    descriptor: str
    length: int
    distance: str
    seconds_per_image: float
    intervals: dict[str, Interval | None]  #: by measure: arp and arr at the headline n, map, average_accuracy
    protocols: dict[str, dict[str, float]]  #: the headline figures under each protocol that could be run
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

    def __str__(self) -> str:
        images = count(self.images, "image") + (
            f" ({self.regions:,} of them annotated regions)" if self.regions else ""
        )
        origins = ", ".join(f"{number:,} {name}" for name, number in self.group_origins.items())
        if len(self.group_origins) == 1:
            [origins] = self.group_origins
        return f"{images}, {count(len(self.labels), 'label')}, {count(self.groups, 'group')} ({origins})."


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The figures of one run, and all that is needed to repeat it."""

    protocol: str
    chance: float  #: the share of a query's candidates that have its label, averaged over the queries
    n: int  #: the number of hits behind the headline figures
    collection: Summary
    by_chance: Retrieval  #: the expected scores of a descriptor that knows nothing
    results: list[Result]
    differences: list[Difference]
    not_run: dict[str, str]  #: why, by descriptor
    notes: list[Note]
    settings: dict[str, Any]
    versions: dict[str, str]
    examples: "list[list[Sample]]" = field(
        repr=False
    )  #: a random query of each label, then the best descriptor's hits

    def __getitem__(self, descriptor: str) -> Result:
        """The result of a descriptor, however its options are spelled."""
        from lmep.descriptors import lookup

        return {result.descriptor: result for result in self.results}[lookup(descriptor).spec]

    @property
    def best(self) -> Result:
        """The result with the highest precision at `n`."""
        return max(self.results, key=lambda result: result.arp[self.n])

    def difference(self, descriptor: str, other: str, measure: str = "arp") -> Difference:
        """`descriptor` minus `other` in `measure`: arp, arr, map or average_accuracy."""
        first, second = self[descriptor].descriptor, self[other].descriptor
        for each in self.differences:
            if (each.measure, each.descriptor, each.other) == (measure, first, second):
                return each
            if (each.measure, each.descriptor, each.other) == (measure, second, first):
                interval = each.interval and (-each.interval[1], -each.interval[0])
                return Difference(measure, first, second, -each.difference, interval)
        raise KeyError((descriptor, other, measure))

    def to_json(self) -> dict[str, Any]:
        """Everything but the example queries, ready for `json.dump`."""
        plain = asdict(replace(self, examples=[]))
        del plain["examples"]
        for scores in plain["by_chance"], *plain["results"]:
            for curve in "arp", "arr":
                scores[curve] = {str(n): value for n, value in scores[curve].items()}
        return plain
