"""How well outlines are learned: Dice over patients that the network has not seen."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count as counter
from threading import Event
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from lmep.batch import Run, Sources
from lmep.batch.duplicates import numbered
from lmep.dense.mapper import OUTSIDE, Mapper
from lmep.errors import BadOption, LmepError
from lmep.learning.bootstrap import FEWEST_GROUPS, Bootstrap, Interval
from lmep.learning.from_masks import Outlines, gather_outlines, steps_for
from lmep.learning.notes import Note, Notes
from lmep.learning.outline_copies import copies_among
from lmep.learning.outline_reading import Truth, read_each
from lmep.learning.splits import Split, divide, test_share
from lmep.learning.truth import GroundTruth, groups_of
from lmep.text import count
from lmep.workers.threads import thread_map

ANY = "any outline"


@dataclass(frozen=True)
class Overlap:
    """The Dice of one label, from 0 to 1, averaged over the images in which it was drawn or found."""

    label: str
    dice: float
    interval: Interval | None  #: 95%, by resampling patients
    images: int


@dataclass(frozen=True)
class OutlineEvaluation:
    """What `lmep.evaluate` gives with `from_masks`. An image is a picture, a volume or a series.

    Parameters
    ----------
    dice : float
        From 0 to 1, of all outlines against the background, whatever their labels.
    interval : (low, high) or None
        Its 95% interval, by resampling patients.
    labels : list
        The same, with the number of `images`, for each `label`.
    images, patients : int
    split : str
    notes : list

    Returns
    -------
    OutlineEvaluation

    Examples
    --------
    >>> lmep.OutlineEvaluation(0.8, (0.7, 0.9), [], 40, 20, "75/25", []).to_json()["dice"]
    0.8
    """

    dice: float
    interval: Interval | None
    labels: list[Overlap]
    images: int
    patients: int
    split: str
    notes: list[Note]

    def rows(self) -> list[Overlap]:
        """Each label, after all of them together if there are several.

        Returns
        -------
        list of Overlap
            Each has a `label`, its `dice` and `interval`, and the number of `images`.

        Examples
        --------
        >>> found = lmep.evaluate("lmep-demo/images", "lmep-demo/outlines.csv", from_masks=True, steps=2)
        >>> [row.label for row in found.rows()]
        ['any outline', 'abdomen-mr', 'head-ct']
        """
        return [Overlap(ANY, self.dice, self.interval, self.images)] * (len(self.labels) > 1) + self.labels

    def to_json(self) -> dict[str, Any]:
        """The figures and notes, with no path or ID.

        Returns
        -------
        dict

        Examples
        --------
        >>> lmep.OutlineEvaluation(0.8, (0.7, 0.9), [], 40, 20, "75/25", []).to_json()["patients"]
        20
        """
        return asdict(self) | {"notes": [note.text for note in self.notes]}


def evaluate_from_masks(
    source: Sources, plans: Sequence[str], seed: int, steps: int | None, options: Mapping[str, Any]
) -> OutlineEvaluation:
    """`lmep.evaluate` with `from_masks`."""
    plan, *others = plans
    if others:
        raise BadOption("`from_masks` trains a network for each fold, and takes one of `splits` at a time")
    test_share(plan)
    outlines, run = gather_outlines(source, options, notes := Notes()), Run.of(options)
    items = [frame.item for frame in outlines.frames]
    truth = _ground_truth(outlines, run, notes)
    sides = [item.columns.get("split", "") for item in items]
    splits = list(divide(truth, plan, "grouped", seed=seed, sides=sides))

    sums: dict[tuple[int, str], Any] = defaultdict(int)  # by group and series
    groups = {item.id: int(group) for item, group in zip(items, truth.groups, strict=True)}
    for split, mapper in zip(splits, _trained(outlines, splits, steps, seed, run), strict=True):
        work, held = partial(_overlaps, mapper, outlines.values), [outlines.frames[row] for row in split.test]
        for (item, _), overlaps in read_each(work, held, outlines.recipe.plane, run, notes):
            sums[groups[item.id], item.series] += overlaps
    both, sizes = np.array(list(sums.values())).transpose(1, 2, 0)
    bootstrap = Bootstrap(np.array([group for group, _ in sums]), seed)
    found = []
    for label, shared, size in zip([ANY, *outlines.labels], both, sizes, strict=True):
        if images := int(np.count_nonzero(size)):
            mean = bootstrap.mean(np.divide(2 * shared, size, out=np.full(len(size), np.nan), where=size > 0))
            found.append(Overlap(label, mean.value, mean.interval, images))
    if not found:
        raise LmepError("the held-out images have no outline, so there is no Dice: choose another split")
    first, patients = found[0], len({group for group, _ in sums})
    return OutlineEvaluation(first.dice, first.interval, found[1:], first.images, patients, plan, list(notes))


def _ground_truth(outlines: Outlines, run: Run, notes: Notes) -> GroundTruth:
    """What the splits must keep apart, with its caveats."""
    items = [frame.item for frame in outlines.frames]
    classes = [str(each.planes.labels.max()) for each in outlines.seen]  # folds get like shares of each
    patients = groups_of(items)
    truth = GroundTruth.of(classes, patients, copies_among(outlines.frames, outlines.recipe, run))
    if copies := truth.copies_across(numbered(patients)):
        notes.add(
            f"Found {count(len(copies), 'image')} with copies in other groups. No copy is trained on while "
            "another is tested.",
            [" = ".join(str(items[row]) for row in rows) for rows in copies],
        )
    if truth.group_count < 2:
        raise LmepError("all images are of one patient, so none can be held out: add others")
    if unknown := sum(item.patient_source in ("study", "series") for item in items):
        notes.add(
            f"No patient is known for {count(unknown, 'frame')}, so a study, series or file stands in. If a "
            "patient gave several, the figures are too high: name each in a label table's column 'group'."
        )
    if truth.group_count < FEWEST_GROUPS:
        notes.add(f"No intervals are given: they need {FEWEST_GROUPS} patients.")
    return truth


def _trained(
    outlines: Outlines, splits: Sequence[Split], steps: int | None, seed: int, run: Run
) -> list[Mapper]:
    """A model for each split. They share the cores."""
    cores, done = run.threads, counter(1)
    lengths = [steps or steps_for(len(split.train)) for split in splits]

    stopped = Event()

    def advance() -> None:
        if stopped.is_set():
            raise InterruptedError
        run.report(next(done), sum(lengths))

    def train(split: Split, length: int) -> Mapper:
        threads = max(cores // len(splits), 1)
        return outlines.train(split.train.tolist(), length, seed, threads, advance).mapper()

    with threadpool_limits(1), thread_map(cores) as each:
        try:
            return list(each(train, splits, lengths))
        finally:
            stopped.set()  # or Ctrl-C would wait for every network


def _overlaps(mapper: Mapper, values: dict[str, int], truth: Truth) -> NDArray[np.int64]:
    """For any outline and then each class: the pixels both drawn and found, and the sum of the two areas."""
    from lmep.kernels.sums import count_levels

    drawn, found = truth.labels(values), mapper(truth.frame())
    found[found == OUTSIDE] = 0
    classes = max(values.values()) + 1
    both = count_levels(drawn * (drawn == found))[:classes].astype(np.int64)
    sizes = (count_levels(drawn) + count_levels(found))[:classes].astype(np.int64)
    both[0], sizes[0] = np.count_nonzero(np.minimum(drawn, found)), sizes[1:].sum()
    return np.array([both, sizes])
