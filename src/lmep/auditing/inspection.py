"""Run an audit."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from lmep.auditing.copy_sets import copy_groups, copy_sets, joined_patients
from lmep.auditing.input_rows import input_rows, table_of
from lmep.auditing.outcome import Audit
from lmep.auditing.outliers import outliers
from lmep.auditing.shortcuts import shortcuts
from lmep.auditing.suspects import suspect_labels
from lmep.batch.duplicates import find_copies, numbered
from lmep.batch.keywords import Options, check_names, recipe_of
from lmep.batch.run import Run
from lmep.collection import Collection
from lmep.descriptors import lookup
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.collecting import collect, is_described
from lmep.learning.folder_labels import folder_label, with_listed_groups
from lmep.learning.labelled import spelled_alike
from lmep.learning.notes import Note, Notes
from lmep.reading import Annotation, Part
from lmep.reading.identity import UNKNOWN
from lmep.text import count
from lmep.vectors.graph import condensed

_AXES = 256


def audit(source: Any, descriptor: str | None = None, **options: Unpack[Options]) -> Audit:
    """Find a collection's copies, suspect labels, outliers and shortcuts. No file is changed.

    Parameters
    ----------
    source : Collection, Index, or what `features` takes
        Labels are optional. Without `labels`, subfolders name the classes if they look like classes.
    descriptor : str, optional
        The vectors behind suspect labels and outliers. Copies are decided by their pixels.
    **options
        As for `features`.

    Returns
    -------
    Audit

    References
    ----------
    D. G. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60, 2004.

    Examples
    --------
    >>> image = lmep.read("lmep-demo/images/colon-ihc/colon-ihc-01.png")[0].pixels
    >>> other = lmep.read("lmep-demo/images/colon-ihc/colon-ihc-16.png")[0].pixels
    >>> lmep.audit([image, other, image.T[10:, 15:]]).copies[0].rows
    (0, 2)
    """
    notes = Notes()
    recipe = source.recipe if is_described(source) else recipe_of(options)
    recipe = replace(recipe, descriptor=lookup(descriptor).spec) if descriptor else recipe
    source = list(source) if isinstance(source, Iterator) else source
    check_names(options)
    table, in_order = table_of(source, options)
    (collection,) = collect(source, [recipe], options | {"labels": table}, notes, thumbnails=True)
    if not collection:
        raise LmepError("there is no image to audit: check the path and the filters")
    items = list(collection.items)
    given = input_rows(collection, table, in_order)
    if given.missing:  # the log has them already
        noun = "unmatched patient" if table and table.key == "group" else "missing path"
        notes.append(Note(f"The label table lists {count(len(given.missing), noun)}.", given.missing))
    if table is None and not any(item.label for item in items):
        given.files = _rows_of_failures(collection)
        items = _by_folders(items, collection.sources)
    collection = replace(collection, items=(items := spelled_alike(items)))

    copies = find_copies(collection, Run.of(options))
    copies.thumbnails.forget_keypoints()
    if unread := np.flatnonzero(copies.seen < 0).tolist():
        notes.add(
            f"The pixels of {count(len(unread), 'image')} are gone, have changed or were never given. "
            "Of those, only exact copies are found.",
            [str(items[row]) for row in unread],
        )
    groups = copy_groups(copies)
    patients = joined_patients(items, groups)
    suspects = []
    if any(item.label for item in items):
        points = condensed(collection.vectors, _AXES, root=lookup(collection.recipe.descriptor).histogram)
        suspects = suspect_labels(items, points, groups, patients)
    return Audit(
        replace(collection, thumbnails=None),
        copy_sets(items, groups, copies.exact),
        suspects,
        outliers(items, collection.vectors, copies, numbered(patients.tolist())),
        shortcuts(items, patients),
        list(notes),
        groups,
        patients,
        given,
    )


def _by_folders(items: list[Item], roots: Sequence[str]) -> list[Item]:
    with suppress(LmepError):  # the subfolders are patients or splits, and an audit needs no labels
        items = [replace(item, label=folder_label(roots, item)) for item in items]
    return with_listed_groups(items, roots)


def _rows_of_failures(collection: Collection) -> dict[str, tuple[Annotation, ...]]:
    """What their folders say of the files that gave no image."""
    items = list(collection.items)
    failed = {skip.path for skip in collection.skipped if skip.kind == "failed"}
    failed = set(filter(os.path.isfile, failed.difference(item.path for item in items)))
    if not failed:
        return {}
    stand_ins = [replace(items[0], part=Part(path, 0), identity=UNKNOWN) for path in sorted(failed)]
    told = _by_folders(items + stand_ins, collection.sources)[len(items) :]
    return {item.path: (Annotation(item.label or "", item.identity.group),) for item in told}
