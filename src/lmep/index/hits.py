"""What comes out of a search, and out of a listing."""

import base64
import html
import io
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from lmep import output
from lmep.descriptors import Recipe
from lmep.items import Hit, Item
from lmep.reading import Part
from lmep.records import data_frame

if TYPE_CHECKING:
    from lmep.drawing.sheet import Setting

HIT_COLUMNS = ("query", "rank", "distance", "path", "frame", "series", "patient", "label", "region")


class Hits(list[Hit]):
    """A list of hits, the nearest first. In a notebook it shows itself as pictures.

    Parameters
    ----------
    hits : iterable of Hit
    examples : list of Part
        What was searched by.
    recipe : Recipe
        The index's.
    warnings, limits : iterable of str
        What was assumed about the query, and how the hits were limited. `notes` holds both.
    distance : str
        The name of the distance that ranked them.
    lesions : list of Part, optional
        For each example that is a slice of a lesion, all of that lesion.

    Returns
    -------
    Hits

    Examples
    --------
    >>> with lmep.Index("lmep-demo/index") as index:
    ...     hits = index.search("lmep-demo/query.dcm", k=5)
    >>> hits.sheet("hits.png")
    """

    def __init__(
        self,
        hits: Iterable[Hit],
        examples: list[Part],
        recipe: Recipe,
        warnings: Iterable[str] = (),
        limits: Iterable[str] = (),
        distance: str = "",
        lesions: Sequence[Part | None] = (),
    ) -> None:
        super().__init__(hits)
        self.lesions = list(lesions) or [None] * len(examples)
        self.examples, self.recipe, self.warnings = examples, recipe, list(dict.fromkeys(warnings))
        self.notes, self.distance = [*self.warnings, *limits], distance

    def sheet(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Draw the query beside its hits.

        Parameters
        ----------
        path : path
            The PNG file to write.
        force : bool
            Replace a file that is no earlier sheet.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.search("lmep-demo/query.dcm", k=3).sheet("hits.png")
        """
        with output.writing(path, output.SHEET, force=force) as scratch:
            scratch.write_bytes(sheet_png([self]))

    def to_pandas(self) -> Any:
        """The table of ``lmep search --format csv``, for pandas, which must be installed.

        Returns
        -------
        pandas.DataFrame

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.search("lmep-demo/query.dcm", k=3).to_pandas()["rank"].tolist()
        [1, 2, 3]
        """
        query = "; ".join(filter(None, (part.path for part in self.examples))) or None
        return data_frame((hit.record() | {"query": query} for hit in self), hit_columns(self))

    def _repr_html_(self) -> str:
        picture = base64.b64encode(sheet_png([self])).decode()
        notes = "".join(f"<br>{html.escape(note)}" for note in self.notes)
        return f'<p><img alt="The query and its hits" src="data:image/png;base64,{picture}">{notes}</p>'


def hit_columns(hits: Iterable[Hit]) -> list[str]:
    return [*HIT_COLUMNS, *["mask", "segment"] * any(hit.segment for hit in hits)]


def sheet_png(searches: Sequence[Hits], setting: "Setting | None" = None) -> bytes:
    """One sheet of several searches in one index."""
    from lmep.drawing.sheet import draw_sheet

    drawn, file = [(hits.examples, hits) for hits in searches], io.BytesIO()
    draw_sheet(drawn, searches[0].recipe, file, setting, (each for hits in searches for each in hits.lesions))
    return file.getvalue()


class Group(NamedTuple):
    """The frames that share a patient, a series or another value."""

    name: str
    frames: int
    cover: Item  #: the one in the middle
