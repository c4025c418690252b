"""Learn from the labels of an index or of a table, and commit the result."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lmep.batch import Progress
from lmep.collection import Collection
from lmep.descriptors import lookup
from lmep.errors import BadOption, LmepError
from lmep.index import browse, conditions, label_listing, learned
from lmep.index.snapshot import Reader, Snapshot
from lmep.index.teachers import record, remaining
from lmep.index.writer import Writer, writing
from lmep.items import Item
from lmep.learning import metric_learning
from lmep.learning.gain import Learning, check_patients
from lmep.learning.labelled import check_labels
from lmep.learning.metric import Metric
from lmep.learning.networks import balanced_sample
from lmep.learning.points import Points, Space
from lmep.learning.relabelling import paired_outlines, relabel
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
    sampled: list[int]  #: the ids of `sample`
    newest: int  #: the last id of the index


def learn(reader: Reader, options: Mapping[str, Any]) -> Learning:
    """The index is locked only once there is something to commit."""
    progress = options.get("progress") or _silent
    lessons = reader.read(lambda at: _lessons(at, reader, options))
    if not (kinds := ["regions"] * bool(lessons.outlines) + ["items"] * bool(lessons.teachers)):
        raise LmepError(
            "there are no labels to learn from: give a table with `labels`, or label items in the viewer"
        )
    found, refusals = [], []
    for kind in kinds:
        try:
            found.append(_fit(kind, lessons, reader, progress))
        except LmepError as error:
            refusals.append(error)
    if not found:
        raise refusals[0]
    for refusal in refusals:
        logging.getLogger("lmep").warning("Left aside: %s.", refusal)
    if adopted := [(model, result) for model, result in found if model]:
        with writing(reader) as writer:
            for model, result in adopted:
                _store(writer, model, result, lessons, progress)
    first, *others = sorted((result for _, result in found), key=lambda result: not result.adopted)
    return replace(first, also=next(iter(others), None))


def learn_again(writer: Writer, reader: Reader, kind: str) -> None:
    """Fit a kind to the items that are left, or forget it if they teach nothing. All must be committed."""
    model, why = None, "shows no gain"
    try:
        lessons = reader.read(lambda at: _lessons_left(at, reader, kind))
        model, result = _fit(kind, lessons, reader, _silent)
    except LmepError as error:
        why = f"cannot be done, as {error}"
    if model:
        _store(writer, model, result, lessons, _silent)
        return
    writer.sql.execute("DELETE FROM learned WHERE kind = ?", (kind,))
    if kind == "items":
        writer.learn(None)
    logging.getLogger("lmep").warning(
        "Searches go by the plain distance again. That learned for %s rested on images that have gone, "
        "and learning without them %s.",
        kind,
        why,
    )


def _silent(done: int, total: int) -> None:
    pass


def _store(writer: Writer, model: Any, result: Learning, lessons: Lessons, progress: Progress) -> None:
    facts = {name: value for name, value in vars(result).items() if name not in ("adopted", "also")}
    facts |= {"gain": result.gain} | lessons.origins[result.kind]
    of_items = isinstance(model, Metric)
    items = lessons.teachers.items if of_items else lessons.outlines
    ids = sorted({item.id for item in items}.union(lessons.sampled if of_items else ()))
    learned.store(writer.sql, facts, model, ids, "table" in facts and record(items, lessons.newest))
    writer.mark_untidy()  # some may have gone while it was fitted
    if of_items:
        writer.learn(model, progress)


def _lessons_left(snapshot: Snapshot, reader: Reader, kind: str) -> Lessons:
    if not (recorded := learned.teachers(snapshot.sql, kind)):
        return _lessons(snapshot, reader, {})
    facts, items = learned.facts(snapshot.sql)[kind], list(remaining(snapshot, recorded, kind == "regions"))
    items, outlines = (items, []) if kind == "items" else ([], items)
    everything = browse.collection(snapshot, None, reader.items)
    teachers = replace(everything, items=items, rows=snapshot.rows_of([item.id for item in items]))
    origin = {name: facts[name] for name in ("table", "labels")}
    return _loaded(snapshot, everything, teachers, outlines, {kind: origin})


def _lessons(snapshot: Snapshot, reader: Reader, options: Mapping[str, Any]) -> Lessons:
    everything, table = browse.collection(snapshot, None, reader.items), options.get("labels")
    origins: dict[str, dict[str, Any]]
    if table is not None:
        path = os.path.abspath(os.path.expanduser(table)) if is_path(table) else ""
        origins = {kind: {"table": path, "labels": checksum(path)} for kind in ("items", "regions")}
        listed, outlines = relabel(everything, options)
        if reader.regions and not outlines:
            outlines = paired_outlines(listed)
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
    return _loaded(snapshot, everything, teachers, outlines, origins)


def _loaded(
    snapshot: Snapshot,
    everything: Collection,
    teachers: Collection,
    outlines: list[Item],
    origins: dict[str, dict[str, Any]],
) -> Lessons:
    sample = everything.take(slice(None, None, -(-len(everything) // _SAMPLE) or 1))
    assert sample.rows is not None
    teachers = _in_memory(replace(teachers, items=list(teachers.items)), snapshot)
    (newest,) = snapshot.sql.execute("SELECT coalesce(max(id), 0) FROM items").fetchone()
    return Lessons(
        teachers, outlines, _in_memory(sample, snapshot), origins, snapshot.ids(sample.rows), newest
    )


def _in_memory(collection: Collection, snapshot: Snapshot) -> Collection:
    """Scattered rows of a mapped file would each bring megabytes of their neighbours into the process."""
    rows = range(len(collection)) if collection.rows is None else collection.rows.tolist()
    return replace(collection, matrix=snapshot.generation.vectors.read(rows), rows=None)


def _fit(kind: str, lessons: Lessons, reader: Reader, progress: Progress) -> tuple[Any, Learning]:
    if kind == "regions":
        return _learn_regions(lessons.outlines, reader, progress)
    return _learn_items(lessons.teachers, lessons.sample)


def _learn_items(teachers: Collection, sample: Collection) -> tuple[Metric | None, Learning]:
    if not teachers:
        raise LmepError("no item has a label")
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
