"""Run an audit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from lmep.auditing.copy_sets import copy_groups, copy_sets, joined_patients
from lmep.auditing.outcome import Audit
from lmep.auditing.outliers import outliers
from lmep.auditing.shortcuts import shortcuts
from lmep.auditing.suspects import suspect_labels
from lmep.batch.duplicates import find_copies, numbered
from lmep.batch.keywords import Options, recipe_of
from lmep.batch.run import Run
from lmep.descriptors import lookup
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.collecting import collect, is_described
from lmep.learning.folder_labels import folder_label, with_listed_groups
from lmep.learning.labelled import spelled_alike
from lmep.learning.notes import Notes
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
    (collection,) = collect(source, [recipe], options, notes, thumbnails=True)
    if not collection:
        raise LmepError("there is no image to audit: check the path and the filters")
    items = list(collection.items)
    if options.get("labels") is None and not any(item.label for item in items):
        items = with_listed_groups(_with_folder_labels(items, collection.sources), collection.sources)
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
    )


def _with_folder_labels(items: list[Item], roots: Sequence[str]) -> list[Item]:
    try:
        return [replace(item, label=folder_label(roots, item)) for item in items]
    except LmepError:  # the subfolders are patients or splits, and an audit needs no labels
        return items
