"""The slices through an indexed lesion. Its scan stays open while the user scrolls."""

from functools import lru_cache

from lmep.errors import BadOption
from lmep.items import Item
from lmep.reading import Lesion, View
from lmep.reading.companions import stamp


def lesion_of(item: Item, plane: str | None) -> Lesion:
    """As `Item.lesion`, but it is opened anew only if one of its files has changed."""
    item.read(plane)
    lesion, stamps = _opened(item, plane)
    if stamps != {path: stamp(path) for path in stamps}:
        _opened.cache_clear()
        lesion, _ = _opened(item, plane)
    return lesion


def slice_of(item: Item, plane: str | None, number: int) -> View:
    lesion = lesion_of(item, plane)
    if number >= lesion.scan.depth:
        raise BadOption(f"there is no slice {number}: choose from 0 to {lesion.scan.depth - 1}")
    return lesion.view(number)


@lru_cache(4)
def _opened(item: Item, plane: str | None) -> tuple[Lesion, dict[str, tuple[int, int, int]]]:
    lesion = item.lesion(plane)
    files = [*lesion.scan.frames.files, *filter(None, [item.mask])]
    return lesion, {path: stamp(path) for path in files}
