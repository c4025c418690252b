"""What a worker is given, and what it gives back."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmep.batch.pieces import Piece, Subtasks
from lmep.batch.shares import WHOLE, Share
from lmep.copies.thumbnails import Thumbnail
from lmep.descriptors.calibration import is_undeclared
from lmep.errors import LmepError, MissingExtra, NotAnImage, TooSmall, Unreadable
from lmep.items import Item, Skipped
from lmep.reading import Annotation, Frame, FrameInfo, Segment, is_url
from lmep.reading.content import CORRUPT
from lmep.reading.identity import Identity
from lmep.reading.lesions.measures import Measures
from lmep.reading.masks.mask_digest import mask_digest_of
from lmep.reading.seek_tables import SeekTable
from lmep.regions.storage import NO_CODES, RegionCodes

UNLABELLED = (Annotation(),)
CRASHED = "the decoder crashed, or ran out of memory"


@dataclass(frozen=True)
class Task:
    """One file or image in memory, and which of its parts are wanted."""

    path: str  #: for an array, a name such as "image 3"
    size: int = 0
    modified: int = 0
    inode: int = 0  #: tells the file from another of the same size and time
    annotations: tuple[Annotation, ...] = UNLABELLED
    everything: bool = False  #: also localisers, masks and later time points
    aside: str = ""  #: why its path leaves it out
    keep: frozenset[int] = frozenset()  #: frames to take, whatever else says
    #: The frame, digest and instance of what was described before. If all still hold, the outcome is empty.
    expected: tuple[tuple[int, bytes, str | None], ...] = ()
    image: Any = None  #: the array or Frame, if it is no file
    source: str = ""  #: the folder that was searched for it, where that decides its BIDS subject
    share: Share = WHOLE  #: of its frames
    piece: Piece | None = None  #: of a slide
    resume: tuple[str, int] | None = None  #: the `plan` of a slide that was begun, and its tiles done

    def identity(self, info: FrameInfo, row: Annotation) -> Identity:
        return Identity.of(info, row.group, self.source, shared=self.shared)

    @property
    def target(self) -> Any:
        """What to open: the file, or else the image in memory."""
        return self.path if self.image is None else self.image

    @property
    def shared(self) -> bool:
        """Whether its frames may differ in their group."""
        return len(self.annotations) > 1


@dataclass
class Described:
    """A frame, or an annotated part of one, with a vector for each recipe."""

    info: FrameInfo
    annotation: Annotation
    digest: bytes
    vectors: list[NDArray[np.float32] | str]  #: or why there is none
    seconds: list[float]
    eight_bit: bool = False
    hounsfield: bool = False
    undeclared: bool = False  #: it is scaled by its own values, though no header rules out CT
    mask_digest: bytes = b""
    codes: RegionCodes = NO_CODES
    thumbnail: Thumbnail | None = None
    measures: Measures | None = None  #: of a lesion, whose largest slice `info` is
    segment: Segment | None = None
    seek_table: SeekTable | None = None  #: of its file

    @classmethod
    def of(cls, frame: Frame, info: FrameInfo, row: Annotation, digest: bytes) -> "Described":
        """With no vector yet."""
        depth = frame.pixels.dtype == np.uint8, frame.hounsfield, is_undeclared(frame)
        return cls(info, row, digest, [], [], *depth, mask_digest=mask_digest_of(row.mask))

    def item(self, id: int, task: Task) -> Item:
        info, row, tags = self.info, self.annotation, tags_of(self.annotation)
        series, identity = info.series or task.path, task.identity(info, row)
        patient, source = identity.name
        image = info.path if task.image is None else row.part.image or task.image
        return Item(
            id=id,
            part=row.part._replace(image=image, frame=info.frame),
            series=series,
            patient=patient or series,
            patient_source=source,
            identity=identity,
            label=tags.pop("label", None),
            columns=tags,
            digest=self.digest,
            mask_digest=self.mask_digest,
            eight_bit=self.eight_bit,
            measures=self.measures,
            **{name: getattr(info, name) for name in _SHARED_FIELDS},
        )


_SHARED_FIELDS = ("position", "shape", "spacing", "modality", "body_part", "series_description", "study")
Outcome = list[Described | Skipped]


class Portion(Outcome):
    """What a share of a file's `frames` gave, frame by frame."""

    def __init__(self, parts: Iterable[Described | Skipped], frames: int) -> None:
        super().__init__(parts)
        self.frames = frames


def by_frame(annotations: Sequence[Annotation]) -> Callable[[int], list[Annotation]]:
    """Gives the annotations of a frame: the most specific one of the whole, and its parts."""
    rows: dict[int | None, list[Annotation]] = defaultdict(list)
    for row in annotations:
        rows[row.frame].append(row)

    def of(number: int) -> list[Annotation]:
        mine = [*rows.get(None, ()), *rows.get(number, ())]
        return [row for row in mine if row.part.whole][-1:] + [row for row in mine if not row.part.whole]

    return of


def tags_of(annotation: Annotation) -> dict[str, str]:
    """What a label table says of an image, by the key that filters use."""
    named = {"label": annotation.label, "group": annotation.group, "split": annotation.split}
    return {key: text for key, text in (annotation.columns | named).items() if text}


def failure(path: str, error: Exception) -> Skipped:
    """The account of a file that raised `error`. A MissingExtra is raised again: every file would fail."""
    if isinstance(error, MissingExtra):
        raise error
    if isinstance(error, NotAnImage) and not isinstance(error, Unreadable):
        return Skipped(path, str(error), "not an image")
    reason = str(error) if isinstance(error, LmepError) else f"{type(error).__name__}: {error}"
    cause = error.__cause__
    lasting = (
        isinstance(error, Unreadable | TooSmall)
        and not (is_url(path) or isinstance(cause, MemoryError) or getattr(cause, "errno", None))
        and os.access(path, os.R_OK)
    )
    return Skipped(path, reason, temporary=not lasting)


def crashed(task: Task) -> Outcome | Subtasks:
    if task.piece and len(task.piece.boxes) > 1:
        return Subtasks([replace(task, piece=piece) for piece in task.piece.singly()])
    if task.piece:
        return [*task.piece.skipped, Skipped(task.path, "a tile crashed the decoder", frames=1)]
    return [Skipped(task.path, CRASHED, temporary=True)]


def joined(task: Task, outcomes: Sequence[Outcome | Subtasks]) -> Outcome | Subtasks:
    """The outcome of a task from those of its shares. What one says of the whole file holds."""
    portions = [outcome for outcome in outcomes if isinstance(outcome, Portion)]
    if len(portions) < len(outcomes):
        return next(outcome for outcome in outcomes if not isinstance(outcome, Portion))
    frames = portions[0].frames
    beyond = sorted({row.frame for row in task.annotations if row.frame and row.frame >= frames})
    return _tally(chain.from_iterable(portions), frames) + [
        Skipped(task.path, f"the table lists frame {number}, but the last is {frames - 1}")
        for number in beyond
    ]


def _tally(parts: Iterator[Described | Skipped], frames: int) -> Outcome:
    """Join the frames that were skipped for one reason."""
    outcome: Outcome = []
    skipped: Counter[Skipped] = Counter()
    for part in parts:
        if isinstance(part, Skipped):
            skipped[part] += 1
        else:
            outcome.append(part)
    for skip in skipped:
        if skip.reason == CORRUPT:  # a file that fails one checksum is not trusted in its other pages
            return [skip]
    whole = frames == 1 or (not outcome and len(skipped) == 1)
    return outcome + [replace(skip, frames=0 if whole else number) for skip, number in skipped.items()]
