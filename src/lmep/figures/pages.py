"""What the HTML reports share: one style, text that stays text, and small pictures."""

import base64
import io
import logging
from importlib.resources import files
from typing import Any

from lmep.descriptors import Recipe
from lmep.errors import LmepError
from lmep.items import Item
from lmep.learning.notes import percent
from lmep.text import as_flags, count, printable

_THUMBNAIL = 160


def fill(package: str, template: str, /, **values: Any) -> str:
    """A template of `package`, filled with `values`."""
    import jinja2

    def plain(value: Any) -> Any:
        return printable(value) if type(value) is str else value

    pages = jinja2.Environment(
        autoescape=True,
        finalize=plain,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals.update(percent=percent, count=count, zip=zip)
    pages.filters.update(percent=percent, as_flags=as_flags)
    style = files(__package__).joinpath("report.css").read_text("utf-8")
    page = pages.from_string(files(package).joinpath(template).read_text("utf-8"))
    return page.render(style=style, **values)


def thumbnail(item: Item, recipe: Recipe) -> str:
    """The part of a frame that was described, as a data URL; '' if the file has gone or changed since."""
    from PIL import Image

    from lmep.drawing.closeup import draw_closeup
    from lmep.drawing.display import picture
    from lmep.drawing.style import MATCH

    try:
        view = item.view(recipe.plane)
    except (LmepError, OSError) as error:
        logging.getLogger("lmep").warning("No picture of %s in the report: %s", item, error)
        return ""
    view = view._replace(frame=recipe.calibrate(view.frame))
    if view.mask is not None:
        image = draw_closeup(view, _THUMBNAIL, MATCH, recipe.window)
    else:
        image = Image.fromarray(picture(view.frame, recipe.window))
        if box := view.region:
            image = image.crop((box[0], box[1], box[0] + box[2], box[1] + box[3]))
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(data := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
