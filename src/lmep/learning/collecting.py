"""The collections that a source gives: its own vectors if it has them, or else those of its images."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from lmep.batch import RecipeOptions, RunOptions, describe_sources
from lmep.batch.keywords import check_names, pick
from lmep.batch.lesion_job import NO_MASK
from lmep.collection import Collection
from lmep.descriptors import Recipe
from lmep.errors import BadOption, LmepError
from lmep.items import Skipped
from lmep.learning.notes import Notes
from lmep.learning.relabelling import relabel
from lmep.text import count


def is_described(source: object) -> bool:
    """Whether `source` is a Collection or an Index, whose vectors need no decoding."""
    return isinstance(source, Collection) or callable(getattr(source, "collection", None))


def collect(
    source: Any, recipes: Sequence[Recipe], options: Mapping[str, Any], notes: Notes, **settings: Any
) -> list[Collection]:
    """A collection for each recipe. A Collection or an Index gives its own, if `options` agree with it."""
    check_names(options)
    if not is_described(source):
        found = describe_sources(source, recipes, options, **settings)
        _account_for(found, notes)
        return found
    what = "collection" if isinstance(source, Collection) else "index"

    def has_tiles() -> bool:
        return (
            any(item.part.tile for item in source.items)
            if what == "collection"
            else "tiles" in source.totals()
        )

    try:
        for asked in {recipe.descriptor for recipe in recipes}:
            source.recipe.check(has_tiles, descriptor=asked, **pick(options, RecipeOptions))
    except LmepError as error:
        raise type(error)(f"cannot use the {what}: {error}") from None
    allowed = {
        *RecipeOptions.__annotations__,
        *RunOptions.__annotations__,
        "labels",
        "columns",
        *["where"] * (what == "index"),
    }
    for name in options.keys() - allowed:
        if hasattr(options[name], "shape") or options[name] not in (None, False, (), [], {}):
            raise BadOption(
                f"`{name}` chooses among sources, and this {what} is described already: leave it out"
            )
    described = source if what == "collection" else source.collection(options.get("where"))
    if options.get("labels") is None:
        return [described]
    listed, outlines = relabel(described, options)
    if outlines:
        raise LmepError(
            f"the table's masks and boxes are not the items of this {what}: give the images as the source"
        )
    return [listed]


def too_small(collection: Collection, found: list[Collection]) -> list[Skipped]:
    """What this collection skipped, and some other did not."""
    common = set(collection.skipped).intersection(*(each.skipped for each in found))
    return [skip for skip in collection.skipped if skip not in common]


def _account_for(found: list[Collection], notes: Notes) -> None:
    if not any(found) and (failed := [skip for skip in found[0].skipped if skip.kind == "failed"]):
        raise LmepError(f"no image could be described. The first is {failed[0].path}: {failed[0].reason}")
    own = set(too_small(found[0], found))
    skipped = [skip for skip in found[0].skipped if skip not in own]
    failures: dict[str, str] = {}
    for skip in skipped:
        if skip.kind == "failed":  # each of a file's frames may give a reason of its own
            failures.setdefault(skip.path, f"{skip.path}: {skip.reason}")
    if failures:
        files = count(len(failures), "file")
        notes.add(f"Skipped, in whole or part: {files} that gave an error.", list(failures.values()))
    left_out: Counter[str] = Counter()
    for skip in skipped:
        if skip.kind == "left out":
            left_out[skip.reason] += skip.frames or 1
    if left_out:
        why = (
            "for want of a mask"
            if left_out.keys() == {NO_MASK}
            else "by the options, or as masks or localisers"
        )
        notes.add(
            f"Left out {why}: {count(left_out.total(), 'image')}.",
            [f"{reason}: {number:,}" for reason, number in left_out.items()],
        )
