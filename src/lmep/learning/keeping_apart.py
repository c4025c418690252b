"""Keep copies on one side of a split, and what is tested out of training."""

from itertools import compress
from typing import Any

from lmep.batch.duplicates import find_copies
from lmep.batch.run import Run
from lmep.collection import Collection
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.known_copies import KnownCopies
from lmep.learning.notes import Notes
from lmep.learning.truth import groups_of
from lmep.text import count


def is_test(item: Item) -> bool:
    return item.columns.get("split") == "test"


def copies_in(
    collection: Collection, source: Any, run: Run, notes: Notes, training: bool
) -> tuple[dict[int, int], set[int]]:
    """For each item's id, a number that it shares with its copies; and the ids that have near copies."""
    items = collection.items
    # Unless it is tested, a model needs copies only for its tuning folds, so the likely ones will do.
    quick = training and not any(map(is_test, items))
    known = KnownCopies(None if quick else source, items)
    if not (result := known.recall()):
        found = find_copies(collection, run, across_patients=True, quick=quick)
        result = found.groups.tolist(), found.near.tolist()
        if found.unread:
            notes.add(
                f"Near copies could not be sought among {count(found.unread, 'image')} whose sources are "
                "gone or have changed. Of those, only exact copies are kept on one side."
            )
        else:
            known.keep(*result)
    ids, (groups, near) = [item.id for item in items], result
    return dict(zip(ids, groups, strict=True)), set(compress(ids, near))


def without_test_rows(items: list[Item], copies: dict[int, int], notes: Notes) -> list[Item]:
    group = dict(zip((item.id for item in items), groups_of(items), strict=True))
    held = [group[item.id] for item in items if is_test(item)]
    if not (kept := [item for item in items if not is_test(item)]):
        raise LmepError("every labelled image has the split 'test', so none is left to train on")
    if held:
        notes.add(f"Not trained on: {count(len(held), 'image')} whose split is 'test'.")
    if shared := {group[item.id] for item in kept}.intersection(held):
        # Training on them would make the model look better on the test images than on new ones.
        apart = [item for item in kept if group[item.id] not in shared]
        notes.add(
            f"The table's split has {count(len(shared), 'group')} on both sides. Not trained on "
            f"either: their {count(len(kept) - len(apart), 'other image')}. Put each group on one side.",
            sorted(shared),
        )
        if not (kept := apart):
            raise LmepError("every group has images whose split is 'test': put each group on one side")
    tested = {copies.get(item.id) for item in items if is_test(item)}
    if len(apart := [item for item in kept if copies.get(item.id, -1) not in tested]) < len(kept):
        notes.add(f"Not trained on either: {count(len(kept) - len(apart), 'copy', 'copies')} of test images.")
    if not apart:
        raise LmepError("every image to train on is a copy of one whose split is 'test': correct the split")
    return apart
