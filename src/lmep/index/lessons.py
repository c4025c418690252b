"""Learn from the labels of an index or of a table, and commit the result."""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lmep.batch import Progress
from lmep.collection import Collection
from lmep.descriptors import lookup
from lmep.errors import BadOption, LmepError
from lmep.index import browse, conditions, label_listing, learned
from lmep.index.snapshot import Reader, Snapshot
from lmep.index.writer import writing
from lmep.items import Item
from lmep.learning import metric_learning
from lmep.learning.gain import Learning, check_patients
from lmep.learning.labelled import check_labels
from lmep.learning.metric import Metric
from lmep.learning.networks import balanced_sample
from lmep.learning.points import Points, Space
from lmep.learning.relabelling import relabel
from lmep.learning.truth import GroundTruth
from lmep.output import checksum
from lmep.reading import is_path

_MOST_TEACHERS, _MOST_VALUES = 20_000, 1 << 25
_SAMPLE = 2000


class Lessons(NamedTuple):
    teachers: Collection  #: the labelled items
    outlines: list[Item]
    sample: Collection  #: of all items
    origins: dict[str, dict[str, Any]]  #: by kind: what tells later whether the labels have changed


def learn(reader: Reader, options: Mapping[str, Any]) -> Learning:
    """The index is locked only once there is something to commit."""
    progress = options.get("progress") or (lambda done, total: None)
    lessons = reader.read(lambda at: _lessons(at, reader, options))
    fits: list[Callable[[], tuple[Any, Learning]]] = []
    fits += [lambda: _learn_regions(lessons.outlines, reader, progress)] * bool(lessons.outlines)
    fits += [lambda: _learn_items(lessons)] * bool(lessons.teachers)
    if not fits:
        raise LmepError(
            "there are no labels to learn from: give a table with `labels`, or label items in the viewer"
        )
    found, refusals = [], []
    for fit in fits:
        try:
            found.append(fit())
        except LmepError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    for refusal in refusals:
        logging.getLogger("lmep").warning("Left aside: %s.", refusal)
    if adopted := [(model, result) for model, result in found if model]:
        with writing(reader) as writer:
            for model, result in adopted:
                facts = {
                    name: value for name, value in vars(result).items() if name not in ("adopted", "also")
                }
                learned.store(
                    writer.sql,
                    result.kind,
                    facts | {"gain": result.gain} | lessons.origins[result.kind],
                    model,
                )
                if isinstance(model, Metric):
                    writer.learn(model, progress)
    first, *others = sorted((result for _, result in found), key=lambda result: not result.adopted)
    return replace(first, also=next(iter(others), None))


def _lessons(snapshot: Snapshot, reader: Reader, options: Mapping[str, Any]) -> Lessons:
    everything, table = browse.collection(snapshot, None, reader.items), options.get("labels")
    origins: dict[str, dict[str, Any]]
    if table is not None:
        path = os.path.abspath(os.path.expanduser(table)) if is_path(table) else ""
        origins = {kind: {"table": path, "labels": checksum(path)} for kind in ("items", "regions")}
        listed, outlines = relabel(everything, options)
        teachers = listed.take([bool(item.label) for item in listed.items])
        numbers: Any = np.unique([item.label or "" for item in teachers.items], return_inverse=True)[1]
    elif options.get("columns"):
        raise BadOption("there is no table whose columns to name: give one with `labels`")
    else:
        origins = {kind: {"labels": mark} for kind, mark in label_listing.fingerprints(snapshot).items()}
        teachers, outlines = (
            browse.collection(snapshot, {"label": "?*"}, reader.items),
            label_listing.boxes(snapshot),
        )
        numbers = conditions.values(snapshot, "label")[1][
            slice(None) if teachers.rows is None else teachers.rows
        ]
    if len(teachers) > (most := min(_MOST_TEACHERS, max(_MOST_VALUES // everything.matrix.shape[1], 1000))):
        teachers = teachers.take(balanced_sample(numbers, most, 0))
    sample = everything.take(slice(None, None, -(-len(everything) // _SAMPLE) or 1))
    teachers = replace(teachers, items=list(teachers.items))
    return Lessons(_in_memory(teachers, snapshot), outlines, _in_memory(sample, snapshot), origins)


def _in_memory(collection: Collection, snapshot: Snapshot) -> Collection:
    """Scattered rows of a mapped file would each bring megabytes of their neighbours into the process."""
    rows = range(len(collection)) if collection.rows is None else collection.rows.tolist()
    return replace(collection, matrix=snapshot.generation.vectors.read(rows), rows=None)


def _learn_items(lessons: Lessons) -> tuple[Metric | None, Learning]:
    teachers, _, sample, _ = lessons
    truth, kind = GroundTruth.from_items(teachers.items), lookup(teachers.recipe.descriptor)
    if len(truth.names) == 1:
        raise LmepError(
            f"every labelled item has the label '{truth.names[0]}', and learning needs two: label some "
            "that differ, or give examples to one search with `like`"
        )
    check_labels(truth.names)
    check_patients(truth.group_count, "labels")
    points, everything = (Points.of(Space.of(each.vectors, kind)) for each in (teachers, sample))
    return metric_learning.learn(points, truth, everything)


def _learn_regions(outlines: list[Item], reader: Reader, progress: Progress) -> tuple[Any, Learning]:
    if not reader.regions:
        raise LmepError(
            "masks and boxes teach a search by region, and this index has no regions: build one with "
            "`regions=True`, or one of these parts with `labels`"
        )
    from lmep.learning.detecting import learn

    return learn(outlines, reader.recipe, progress)
