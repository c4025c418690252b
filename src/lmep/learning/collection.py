"""Read a labelled collection once, and keep the images that every descriptor can describe."""

import hashlib
import os
import statistics
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from lmep.batch import Described, Skipped, describe_sources
from lmep.descriptors import Recipe, lookup
from lmep.errors import LmepError
from lmep.learning.folders import folder_label
from lmep.learning.items import Items
from lmep.learning.notes import Notes, listed
from lmep.learning.points import Space
from lmep.learning.results import Summary
from lmep.reading import Annotation, FrameInfo, locate
from lmep.text import count

Source = str | os.PathLike[str]

MOST_LABELS = 1000
# A descriptor that would cost the others more than this share of their images is left out instead.
_MOST_LOST = 0.1
# The principal components that a descriptor's classifiers take, where its definition says so.
_COMPONENTS = {"hit": 7}
_ORIGINS = {
    "group": "from the label table",
    "BIDS": "from BIDS names",
    "PatientID": "from DICOM PatientID",
    "study": "studies with no patient ID",
    "series": "series or files with no patient ID",
}


@dataclass(frozen=True)
class Sample:
    """A labelled frame, or an annotated part of one."""

    info: FrameInfo
    annotation: Annotation
    label: str
    digest: bytes

    @property
    def is_part(self) -> bool:
        return bool(self.annotation.region or self.annotation.mask)

    def __str__(self) -> str:
        return self.info.path + (f" frame {self.info.frame}" if self.info.frame else "")


class Features:
    """One descriptor's vectors. They wait in a scratch file, so that a suite needs the memory of just one."""

    def __init__(self, recipe: Recipe, file: IO[bytes]) -> None:
        self.recipe, self.descriptor = recipe, lookup(recipe.descriptor)
        self.described: list[bool] = []
        self._file = file
        self._seconds: list[float] = []

    def append(self, vector: NDArray[np.float32] | None, seconds: float) -> None:
        self.described.append(vector is not None)
        if vector is not None:
            self._file.write(np.ascontiguousarray(vector, np.float32).data)
            self._seconds.append(seconds)

    def seconds_per_image(self, workers: int) -> float:
        """The median time, but for the slowest image of each worker, which paid for compiling or loading."""
        return statistics.median_low(sorted(self._seconds)[: max(1, len(self._seconds) - workers)])

    def load(self, kept: NDArray[np.bool_]) -> NDArray[np.float32]:
        vectors = np.empty((np.count_nonzero(kept), self.descriptor.length), np.float32)
        for vector, row in zip(vectors, np.flatnonzero(kept[self.described]), strict=True):
            self._file.seek(int(row) * vector.nbytes)
            vector[:] = np.frombuffer(self._file.read(vector.nbytes), np.float32)
        return vectors


class Collection:
    """The samples of a run, the same for every descriptor."""

    def __init__(self, samples: list[Sample], features: list[Features], notes: Notes) -> None:
        self.notes = notes
        self.not_run: dict[str, str] = {}  #: why, by descriptor
        self.features = self._fitting(features)
        self._kept = np.all([each.described for each in self.features], axis=0)
        self.samples = [sample for sample, kept in zip(samples, self._kept, strict=True) if kept]
        if small := [str(sample) for sample, kept in zip(samples, self._kept, strict=True) if not kept]:
            notes.add(
                f"Left out of every figure: {count(len(small), 'image')} too small for some descriptor.",
                small,
            )
        labels = [sample.label for sample in self.samples]
        _check_labels(sorted(set(labels)))
        self.items = Items.of(
            labels, (sample.info.patient for sample in self.samples), _contents(self.samples)
        )

    def space(self, features: Features, distance: str | None = None) -> Space:
        kind = features.descriptor
        # d1 takes values as they come. A descriptor with a distance of its own has weighted them for it.
        mixed = not kind.histogram and kind.distance == "d1"
        vectors = features.load(self._kept)
        return Space(vectors, distance or kind.distance, kind.histogram, mixed, _COMPONENTS.get(kind.name, 0))

    def summary(self) -> Summary:
        members = list(zip(self.samples, self.items.groups.tolist(), strict=True))
        origins = {group: _ORIGINS[sample.info.patient_source] for sample, group in members}
        facts = [(sample.digest, sample.annotation.region, sample.label, group) for sample, group in members]
        return Summary(
            images=len(members),
            regions=sum(sample.is_part for sample in self.samples),
            labels=dict(zip(self.items.names, self.items.sizes.tolist(), strict=True)),
            groups=self.items.group_count,
            group_origins=dict(Counter(origins.values())),
            fingerprint=hashlib.sha256(repr(facts).encode()).hexdigest()[:16],
        )

    def _fitting(self, features: list[Features]) -> list[Features]:
        most = max(sum(each.described) for each in features)
        if not most:
            side = min(each.descriptor.smallest for each in features)
            raise LmepError(f"every image is too small: the descriptors need {side} x {side} pixels or more")
        for each in features:
            if sum(each.described) < (1 - _MOST_LOST) * most:
                lost, side = each.described.count(False), each.descriptor.smallest
                self.not_run[each.descriptor.spec] = reason = (
                    f"it needs {side} x {side} pixels, and {lost:,} of {len(each.described):,} are too small"
                )
                self.notes.add(f"{each.descriptor.spec} was not run: {reason}.")
        return [each for each in features if each.descriptor.spec not in self.not_run]


@contextmanager
def gather(
    source: Source,
    recipes: Sequence[Recipe],
    labels: Source | None,
    *,
    hold_out: bool = False,
    **reading: Any,
) -> Iterator[Collection]:
    """Describe the labelled images under `source`. `hold_out` leaves out the table's test rows.

    `reading` goes to `describe_sources`.
    """
    root, notes = locate(source), Notes()
    if labels is None and (table := Path(source, "labels.csv")).is_file():
        notes.add(
            "The source holds a label table, which is used only when named with --labels.", [str(table)]
        )
    samples: list[Sample] = []
    unlabelled: list[str] = []
    held = 0
    with ExitStack() as stack:
        features = [Features(recipe, stack.enter_context(tempfile.TemporaryFile())) for recipe in recipes]
        parts: Any = describe_sources(source, recipes, labels=labels, **reading)
        for part in described(stack.enter_context(closing(parts)), notes):
            label = folder_label(root, part.info) if labels is None else part.annotation.label
            sample = Sample(part.info, part.annotation, label, part.digest)
            if not label:
                unlabelled.append(str(sample))
            elif hold_out and part.annotation.split == "test":
                held += 1
            else:
                samples.append(sample)
                for each, vector, seconds in zip(features, part.vectors, part.seconds, strict=True):
                    each.append(vector, seconds)
        if held:
            notes.add(f"Not trained on: {count(held, 'image')} whose split is 'test'.")
        if not samples:
            remedy = (
                "check the table's paths and labels"
                if labels
                else "give --labels, or one subfolder for each class"
            )
            raise LmepError(f"found no labelled image in {source}: {remedy}")
        if unlabelled:
            notes.add(f"Left out: {count(len(unlabelled), 'image')} with no label.", unlabelled)
        yield Collection(samples, features, notes)


def described(parts: Iterable[Described | Skipped], notes: Notes) -> Iterator[Described]:
    """The frames that were described. At the end, the others are accounted for in `notes`."""
    failed: list[str] = []
    left_out: Counter[str] = Counter()
    found = False
    for part in parts:
        if isinstance(part, Described):
            found = True
            yield part
        elif part.kind == "failed":
            failed.append(f"{part.path}: {part.reason}")
        elif part.kind == "left out":
            left_out[part.reason] += part.frames or 1
    if failed and not found:
        raise LmepError(f"no image could be described. The first is {failed[0]}")
    if failed:
        notes.add(
            f"Skipped, in whole or part: {count(len(failed), 'file')} that gave an error.",
            failed,
        )
    if left_out:
        reasons = [f"{reason}: {number:,}" for reason, number in left_out.items()]
        notes.add(
            f"Left out by the options, or as masks or localisers: {count(left_out.total(), 'image')}.",
            reasons,
        )


def _contents(samples: list[Sample]) -> list[object]:
    """What copies of an image share. Regions of one frame are no copies: each may have its own group."""
    frames = Counter(digest for digest, _ in {(sample.digest, str(sample)) for sample in samples})
    return [sample.digest if frames[sample.digest] > 1 else row for row, sample in enumerate(samples)]


def _check_labels(names: list[str]) -> None:
    if len(names) < 2:
        raise LmepError(
            f"every image has the label {listed(names)}: give a collection with two labels or more"
        )
    if len(names) > MOST_LABELS:
        raise LmepError(
            f"there are {len(names):,} labels, and at most {MOST_LABELS:,} are taken: check the label column"
        )
