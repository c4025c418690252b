"""Read and describe what a user searches by, as the indexed images were."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lmep.descriptors import as_frame, lookup
from lmep.errors import LmepError
from lmep.index import conditions
from lmep.index.lesion_queries import read_lesion
from lmep.index.snapshot import Snapshot
from lmep.items import Item
from lmep.reading import Box, Frame, Part, Source, View, is_path, locate, resolve
from lmep.reading.part import with_box
from lmep.records import cell

QueryLike: TypeAlias = Source | NDArray[Any] | Frame | Item | Part

HEADERS_SEEN = 2000
SPACING_TOLERANCE = 1.1


@dataclass
class Query:
    """An example that has been read and described."""

    part: Part  #: as it was asked for, with its frame number decided
    vector: NDArray[np.float32]
    view: View | None = None  #: None for an indexed item, which needs no decoding
    by_region: bool = False  #: it is a region, a mask, or a crop that was saved alone
    lesion: Part | None = None  #: the whole of the lesion that `part` is a slice of


def listed(queries: Any) -> list[Any]:
    """One query, or several, as a list. An array or a `Part` is one."""
    one = isinstance(queries, str | np.ndarray | Part) or not isinstance(queries, Iterable)
    return [queries] if one else list(queries)


def read_query(snapshot: Snapshot, asked: QueryLike) -> Query:
    part = with_box(asked) if isinstance(asked, Part) else Part(asked)
    image = part.image
    if isinstance(image, Query):  # described elsewhere, as the viewer's uploaded lesions are
        return image
    if isinstance(image, str):
        locate(image)  # refuses a URL with a password, which the messages below would repeat
        image = snapshot.vector_named(image) or image
    if isinstance(image, Item) and part.whole:
        stored, vector = snapshot.stored(image)
        if image.region == stored.region:
            return Query(image.part._replace(image=image), vector)
        part = part._replace(region=image.region)  # a hit that marks a place in its frame
    try:
        return _described(snapshot, part)
    except LmepError as error:
        if not is_path(image):
            raise
        raise type(error)(f"{image}: {error}") from error


def _described(snapshot: Snapshot, part: Part) -> Query:
    recipe, item = snapshot.recipe, part.image if isinstance(part.image, Item) else None
    if recipe.lesions:
        lesion, view, named = read_lesion(snapshot, part)
        # The largest slice stands for the lesion, wherever the query is shown.
        shown = part._replace(image=item or view.frame, frame=view.frame.frame)
        shown = shown if part.mask is None and part.region else shown._replace(mask=view.mask, region=None)
        if lesion.place:
            shown = shown._replace(image=view.frame, vicinity=lesion.place.vicinity)
        return Query(shown, recipe.describe_lesion(lesion), view, lesion=named)
    if item and item.part.tile:
        item.read()  # any box of its slide will do, unless that has changed
        part, item = part._replace(image=item.path, frame=item.frame), None
    if (placed := recipe.placed(part)).tile:
        if part.region is not None and tuple(part.region) != placed.region:
            raise LmepError(f"the region {cell(Box(*part.region))} reaches outside the slide: move it")
        view = resolve(placed)
        return Query(placed, recipe.describe(view.frame, view.mask), view, True)
    view = resolve(part._replace(image=item.read(recipe.plane), frame=None) if item else part, recipe.plane)
    region = None if view.region is None else _inside(view.region, view.frame)
    view = view._replace(frame=as_frame(view.frame), region=region)
    part = part._replace(frame=view.frame.frame, region=region)
    if not item and recipe.scale != "declared" and lookup(recipe.descriptor).windowed:
        recipe.check_window([view.frame])
    crop = _as_crop(snapshot, view) if view.whole and snapshot.generation.regions else None
    view = crop or view
    return Query(
        part, recipe.describe(view.frame, view.mask, view.region), view, bool(crop) or not view.whole
    )


def _as_crop(snapshot: Snapshot, view: View) -> View | None:
    """What to search by if the query is a crop that was saved alone; None for a whole image."""
    from lmep.regions.crops import as_crop

    regions = snapshot.regions()
    crop = as_crop(view.frame, regions, conditions.matching(snapshot, None))
    if crop is None:
        return None
    if crop.source is None:
        return view._replace(
            note="The query is smaller than the indexed images, so it is sought inside them."
        )
    row, frame, box = crop.source
    note = f"The query is a copy of the region {cell(box)} of {regions.items[row]}, and is read as that."
    return View(frame, None, box, note)


def _inside(region: Box, frame: Frame) -> Box:
    rows, columns = frame.shape
    if min(region[:2]) < 0 or region[0] + region[2] > columns or region[1] + region[3] > rows:
        raise LmepError(
            f"the region {region[2]} x {region[3]} at {region[0]},{region[1]} reaches outside the "
            f"{columns} x {rows} image: move it, or make it smaller"
        )
    return region


def differences(snapshot: Snapshot, frame: Frame) -> Iterator[str]:
    """Notes on how a query differs from the indexed images."""
    depths, spacings = snapshot.remember("kinds of image", lambda: _kinds(snapshot))
    eight_bit = bool(frame.pixels.dtype == np.uint8)
    if depths == {not eight_bit}:
        yield (
            "The query has 8 bits, as a screenshot does, but the indexed images have more: "
            "search by the original file if you can."
            if eight_bit
            else "The query has more than 8 bits, but the indexed images have 8: levels may not compare."
        )
    if (
        frame.spacing
        and spacings
        and snapshot.recipe.spacing is None
        and snapshot.recipe.descriptor != "lesion"
    ):
        size, low, high = max(frame.spacing), min(spacings), max(spacings)
        if not low / SPACING_TOLERANCE <= size <= high * SPACING_TOLERANCE:
            indexed = " to ".join(dict.fromkeys((f"{low:.3g}", f"{high:.3g}")))
            yield (
                f"The query's pixel spacing is {size:.3g} mm, the indexed images' {indexed} mm: "
                "an index built with `spacing` resamples both alike."
            )


def _kinds(snapshot: Snapshot) -> tuple[set[bool], list[float]]:
    found = snapshot.sql.execute("SELECT text FROM header LIMIT ?", (HEADERS_SEEN,))
    headers = [json.loads(text) for (text,) in found]
    depths = {header["eight_bit"] for header in headers if "eight_bit" in header}
    return depths, [max(header["spacing"]) for header in headers if "spacing" in header]
