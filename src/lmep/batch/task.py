"""A worker's job: turn one file into vectors. Pixels never leave the worker."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from lmep.descriptors import Recipe
from lmep.errors import LmepError, MissingExtra, NotAnImage, TooSmall, Unreadable
from lmep.reading import FIELDS, Annotation, Filter, Frame, FrameInfo, Frames, Mask, is_url, read, read_mask
from lmep.regions.store import NO_SURVEY, Survey

SkipKind = Literal["not an image", "left out", "failed"]
UNLABELLED = (Annotation(),)


@dataclass(frozen=True)
class Job:
    """What is done to every file of a run."""

    recipes: tuple[Recipe, ...]  #: they share a plane
    where: Filter
    mask: str | None = None
    dry_run: bool = False  #: read headers only
    threads: int = 1  #: for the frames of one file
    regions: bool = False  #: also survey each frame's windows


@dataclass(frozen=True)
class Task:
    """One file, and which of its frames are wanted."""

    path: str
    size: int = 0
    modified: int = 0
    annotations: tuple[Annotation, ...] = UNLABELLED
    everything: bool = False  #: also localisers, masks and later time points
    aside: str = ""  #: why its path leaves it out
    keep: frozenset[int] = frozenset()  #: frames to take, whatever else says


@dataclass
class Described:
    """A frame, or an annotated part of one, with a vector for each recipe."""

    info: FrameInfo
    annotation: Annotation
    digest: bytes  #: of the pixels, to tell copies
    vectors: list[NDArray[np.float32] | None]
    problems: list[str]  #: why a vector is None
    seconds: list[float]
    eight_bit: bool = False
    hounsfield: bool = False
    survey: Survey = NO_SURVEY


@dataclass(frozen=True)
class Skipped:
    """A file, or some of its frames, that gave no vector."""

    path: str
    reason: str
    kind: SkipKind = "failed"
    frames: int = 0  #: 0 for the whole file
    passing: bool = False  #: the cause lies outside the file, so another try may work


Outcome = list[Described | Skipped]


def describe_file(task: Task, job: Job) -> Outcome:
    """Describe the wanted frames of a file, each decoded once, and account for the others."""
    if task.aside and not task.keep:
        return [Skipped(task.path, task.aside, "left out")]
    try:
        frames = read(task.path, job.recipes[0].plane)
    except Exception as error:
        return [_failure(task.path, error)]
    masks, annotations_of = _Masks(frames, job), by_frame(task.annotations)

    def describe(number: int) -> Outcome:
        return list(_describe_frame(frames, number, annotations_of(number), task, job, masks))

    if job.threads > 1 and len(frames) > 1:
        with ThreadPoolExecutor(job.threads) as threads:
            outcomes = list(threads.map(describe, range(len(frames))))
    else:
        outcomes = list(map(describe, range(len(frames))))
    outcome = _tally(chain.from_iterable(outcomes), len(frames))
    beyond = sorted({note.frame for note in task.annotations if note.frame and note.frame >= len(frames)})
    return outcome + [
        Skipped(task.path, f"the table lists frame {number}, but the last is {len(frames) - 1}")
        for number in beyond
    ]


def by_frame(annotations: Sequence[Annotation]) -> Callable[[int], list[Annotation]]:
    """Gives the annotations of a frame: the most specific one of the whole, and its parts."""
    rows: dict[int | None, list[Annotation]] = defaultdict(list)
    for note in annotations:
        rows[note.frame].append(note)

    def of(number: int) -> list[Annotation]:
        mine = [*rows.get(None, ()), *rows.get(number, ())]
        return [note for note in mine if not note.is_part][-1:] + [note for note in mine if note.is_part]

    return of


def tags_of(annotation: Annotation) -> dict[str, str]:
    """What a label table says of an image, by the key that filters use."""
    named = {"label": annotation.label, "group": annotation.group, "split": annotation.split}
    return {key: text for key, text in (annotation.columns | named).items() if text}


class _Masks:
    """The masks of one file, each opened once."""

    def __init__(self, frames: Frames, job: Job) -> None:
        self._count, self._job = len(frames), job
        self._open: dict[str, Mask] = {}

    def of(self, info: FrameInfo, annotation: Annotation) -> NDArray[np.bool_] | None:
        if not (path := annotation.mask or self._job.mask):
            return None
        if path not in self._open:
            self._open[path] = read_mask(path, self._job.recipes[0].plane)
        return self._open[path].of(info, self._count)


def _describe_frame(
    frames: Frames, number: int, annotations: list[Annotation], task: Task, job: Job, masks: _Masks
) -> Iterator[Described | Skipped]:
    frame, digest = None, b""
    for annotation in annotations:
        try:
            info = frames.info(number)
            if number not in task.keep and (reason := _why_left_out(info, annotation, task, job)):
                yield Skipped(task.path, reason, "left out")
            elif job.dry_run:
                yield Described(info, annotation, b"", [], [], [])
            elif (mask := masks.of(info, annotation)) is not None and not mask.any():
                yield Skipped(task.path, "the mask is empty there", "left out")
            else:
                frame = frame or frames[number]
                digest = digest or _digest(frame)
                yield _describe(frame, info, digest, annotation, mask, job)
        except MissingExtra:
            raise  # the descriptor's: it would fail on every file alike
        except Exception as error:
            yield _failure(task.path, error)


def _why_left_out(info: FrameInfo, annotation: Annotation, task: Task, job: Job) -> str:
    if not task.everything and annotation.frame is None and (task.aside or info.aside):
        return task.aside or info.aside
    if job.where.keys:
        fields = {key: getattr(info, key) for key in FIELDS} | {"patient": annotation.group or info.patient}
        if not job.where.matches(fields | tags_of(annotation)):
            return "no match for --where"
    return ""


def _describe(
    frame: Frame,
    info: FrameInfo,
    digest: bytes,
    annotation: Annotation,
    mask: NDArray[np.bool_] | None,
    job: Job,
) -> Described:
    described = Described(
        info, annotation, digest, [], [], [], frame.pixels.dtype == np.uint8, frame.hounsfield
    )
    for recipe in job.recipes:
        start = time.perf_counter()
        try:
            vector, problem = recipe.describe(frame, mask, annotation.region), ""
        except TooSmall as error:
            if len(job.recipes) == 1:
                raise
            vector, problem = None, str(error)
        described.vectors.append(vector)
        described.problems.append(problem)
        described.seconds.append(time.perf_counter() - start)
    if job.regions:
        from lmep.regions.windows import survey

        described.survey = survey(frame, job.recipes[0], mask, annotation.region)
    return described


def _digest(frame: Frame) -> bytes:
    return xxh3_64_digest(np.ascontiguousarray(frame.pixels if frame.colour is None else frame.colour).data)


def _failure(path: str, error: Exception) -> Skipped:
    if isinstance(error, NotAnImage) and not isinstance(error, Unreadable):
        return Skipped(path, str(error), "not an image")
    reason = str(error) if isinstance(error, LmepError) else f"{type(error).__name__}: {error}"
    cause = error.__cause__
    lasting = (
        isinstance(error, Unreadable | TooSmall)
        and not (is_url(path) or isinstance(cause, MemoryError) or getattr(cause, "errno", None))
        and os.access(path, os.R_OK)
    )
    return Skipped(path, reason, passing=not lasting)


def _tally(parts: Iterator[Described | Skipped], frames: int) -> Outcome:
    """Join the frames that were skipped for one reason."""
    outcome: Outcome = []
    skipped: dict[Skipped, int] = {}
    for part in parts:
        if isinstance(part, Skipped):
            skipped[part] = skipped.get(part, 0) + 1
        else:
            outcome.append(part)
    whole = frames == 1 or (not outcome and len(skipped) == 1)
    return outcome + [replace(skip, frames=0 if whole else number) for skip, number in skipped.items()]
