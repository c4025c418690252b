"""The contact sheet: each query beside its hits."""

import logging
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from lmep.descriptors import Recipe
from lmep.descriptors.windows import Window, to_levels
from lmep.drawing.closeup import draw_closeup, shown_pixels
from lmep.drawing.display import CT, ct_window
from lmep.drawing.overview import draw_overview
from lmep.drawing.style import FAINT, INK, MATCH, PAPER, QUERY, fitted, font, signature
from lmep.errors import LmepError
from lmep.items import Hit, Item
from lmep.reading import Part, View, resolve
from lmep.reading.lesions.finder import resolve_lesion
from lmep.reading.lesions.measures import diameter_of
from lmep.text import printable
from lmep.workers.threads import in_threads

log = logging.getLogger("lmep")

SIDE, GAP, CAPTION, LINE, ACROSS = 224, 14, 62, 18, 5
OVERVIEW = 112
MOST_PANELS = 600
THREADS = 4


@dataclass
class Panel:
    part: Part
    lines: tuple[str, str, str]
    colour: str
    window: Window | None = None


class Setting(NamedTuple):
    """How the viewer showed and steered a search, so that its sheet can do the same."""

    window: Window | None = None  #: of the query; CT hits share that of a CT query
    marks: Sequence[tuple[str, Part]] = ()  #: each is drawn below the query, under its title
    heading: str = ""


def draw_sheet(
    searches: Sequence[tuple[Sequence[Part], Sequence[Hit]]],
    recipe: Recipe,
    destination: IO[bytes],
    setting: Setting | None = None,
    lesions: Iterable[Part | None] = (),
) -> None:
    """Write a PNG of each search, as its queries and its hits, one below the other.

    `lesions` has, for each query in turn, the lesion that it is a slice of.
    """
    wholes = iter(lesions)
    placed: list[tuple[int, int, Panel]] = []
    top, (chosen, marks, heading) = 0, setting or Setting()
    for queries, hits in searches:
        titles = [f"Query{_size(_diameter(part, next(wholes, None), recipe))}" for part in queries]
        examples = [*zip(titles, queries, strict=True), *marks]
        placed += [(top + row, 0, _query(*example)) for row, example in enumerate(examples)]
        placed += [(top + at // ACROSS, 1 + at % ACROSS, _hit(hit)) for at, hit in enumerate(hits)]
        top += max(len(examples), -(-len(hits) // ACROSS))
    if len(placed) > MOST_PANELS:
        log.warning("The sheet shows the first %d of %d images.", MOST_PANELS, len(placed))
        del placed[MOST_PANELS:]
    rows, columns = 1 + max(place[0] for place in placed), 1 + max(place[1] for place in placed)
    beside = (OVERVIEW + GAP // 2) * any(bool(panel.part.tile or panel.part.vicinity) for *_, panel in placed)

    def left(column: int) -> int:
        return GAP + column * (SIDE + beside + GAP) + (GAP if column else 0)

    said = textwrap.wrap(printable(heading), left(columns) // 8)
    start = GAP + len(said) * LINE + GAP // 2 * bool(said)
    sheet = Image.new("RGB", (left(columns), start + rows * (SIDE + CAPTION + GAP)), PAPER)
    for number, line in enumerate(said):
        ImageDraw.Draw(sheet).text((GAP, GAP + number * LINE), line, INK, font(13))
    first = _view(placed[0][2].part, recipe)
    # One window for all CT, so that they compare.
    ct = recipe.window or CT
    if first and first.frame.hounsfield:
        ct = chosen or recipe.window or ct_window(shown_pixels(first))
    placed[0][2].window = chosen
    images = in_threads(lambda place: _image(place[2], recipe, ct), placed, THREADS)
    for (row, column, panel), image in zip(placed, images, strict=True):
        corner = left(column), start + row * (SIDE + CAPTION + GAP)
        sheet.paste(image or _absent(), corner)
        if image and (overview := draw_overview(panel.part, OVERVIEW, panel.colour)):
            sheet.paste(overview, (corner[0] + SIDE + GAP // 2, corner[1]))
        _caption(ImageDraw.Draw(sheet), corner, panel)
    signed = signature()
    if heading:
        signed.add_itxt("Description", printable(heading))
    sheet.save(destination, "PNG", compress_level=2, pnginfo=signed)


def _query(title: str, part: Part) -> Panel:
    return Panel(part, (title, *_name(part.path, part.frame)), QUERY)


def _hit(hit: Hit) -> Panel:
    name, folder = _name(hit.path, hit.frame)
    segment = hit.segment if hit.segment not in ("1", "255") else ""  # a plain mask's value says nothing
    about = " · ".join(filter(None, (hit.label, segment, hit.known_patient)))
    place = f"at {hit.region.x}, {hit.region.y}" if hit.part.tile and hit.region else ""
    lines = (
        f"{hit.rank}   distance {hit.distance:.4g}" + _size((hit.measures or {}).get("diameter_mm")),
        name,
        " · ".join(filter(None, (about, place))) or folder,
    )
    return Panel(hit.part._replace(image=hit), lines, MATCH)


def _diameter(query: Part, lesion: Part | None, recipe: Recipe) -> float | None:
    """It is found only now, so that a search with no sheet does not pay for it."""
    if lesion is None:
        return (query.image.measures or {}).get("diameter_mm") if isinstance(query.image, Item) else None
    try:
        return diameter_of(resolve_lesion(lesion, recipe.plane, spacing=recipe.spacing))
    except (LmepError, OSError):
        return None


def _size(diameter: float | None) -> str:
    if not diameter:
        return ""
    return f"   {diameter:.0f} mm" if diameter >= 9.95 else f"   {diameter:.2g} mm"


def _name(path: str, frame: int | None) -> tuple[str, str]:
    return Path(path).name + (f", frame {frame}" if frame else ""), Path(path).parent.name


def _view(part: Part, recipe: Recipe) -> View | None:
    try:
        if isinstance(item := part.image, Item):
            own_mask = isinstance(part.mask, str) and part.mask == item.mask  # then that is checked too
            part = part._replace(image=item.view(recipe.plane, masked=own_mask).frame)
        view = resolve(part, recipe.plane)
        if recipe.lesions and view.region and view.mask is None:  # show what a rough box was taken to mean
            view = view._replace(mask=resolve_lesion(Part(view.frame, region=view.region)).view().mask)
        return view._replace(frame=recipe.calibrate(view.frame))
    except (LmepError, OSError):
        return None


def _image(panel: Panel, recipe: Recipe, ct: Window) -> Image.Image | None:
    if (view := _view(panel.part, recipe)) is None:
        return None
    window = panel.window or (ct if view.frame.hounsfield else recipe.window)
    if panel.window and (colour := view.frame.colour) is not None and colour.dtype == np.uint8:
        view = view._replace(frame=replace(view.frame, colour=to_levels(colour, None, panel.window)))
    return draw_closeup(view, SIDE, panel.colour, window)


def _absent() -> Image.Image:
    square = Image.new("RGB", (SIDE, SIDE), "#232830")
    ImageDraw.Draw(square).text((SIDE / 2, SIDE / 2), "image not available", FAINT, font(13), anchor="mm")
    return square


def _caption(draw: ImageDraw.ImageDraw, corner: tuple[int, int], panel: Panel) -> None:
    styles = (panel.colour, 14, 7), (INK, 12, 27), (FAINT, 12, 44)
    for line, (colour, size, down) in zip(panel.lines, styles, strict=True):
        draw.text(
            (corner[0], corner[1] + SIDE + down), fitted(printable(line), size, SIDE), colour, font(size)
        )
