"""The long work that the viewer offers, and what comes of each kind."""

from collections.abc import Callable

import numpy as np
from pydantic import BaseModel, Field

from lmep.batch import Progress
from lmep.collection import LazyItems
from lmep.errors import LmepError
from lmep.index import Index
from lmep.text import as_flags
from lmep.web.frame_json import ArrayJson, Text

SUGGESTED = 24


class CollectionMap(BaseModel):
    """The map of the collection."""

    ids: ArrayJson = Field(description="Of the image at each point.")
    points: ArrayJson = Field(description="x and y of each, in turn.")


class CopiesJson(BaseModel):
    ids: list[int]
    across: list[str] = Field(description="Which of labels, patients and splits they cross.")


class Suspect(BaseModel):
    ids: tuple[int]
    suggested: Text


class OutlierJson(BaseModel):
    ids: tuple[int]
    reason: Text


class Findings(BaseModel):
    """What `lmep audit` finds, the worst first."""

    copies: list[CopiesJson]
    suspects: list[Suspect]
    outliers: list[OutlierJson]
    notes: list[Text] = Field(
        description="A sentence on each kind of finding, and what could not be checked."
    )


class Lesson(BaseModel):
    """What `lmep learn` reports."""

    learned: bool = Field(description="False if there was no gain, so that nothing has changed.")
    before: float = Field(description="The share of held-out patients' hits that are right.")
    after: float
    summary: list[Text]


class Suggestions(BaseModel):
    ids: list[int] = Field(description="Unlabelled images, those whose label would teach most first.")


def lay_out(index: Index, progress: Progress) -> CollectionMap:
    """Lay out the map of the collection."""
    from lmep.auditing.embedding import embed

    collection = index.collection()
    if not len(items := collection.items):
        raise LmepError("the index is empty: add images with lmep index")
    ids = items.ids if isinstance(items, LazyItems) else np.array([item.id for item in items])
    return CollectionMap(ids=ArrayJson.of(ids), points=ArrayJson.of(embed(collection, progress)))


def inspect(index: Index, progress: Progress) -> Findings:
    """Run `lmep audit` on the index."""
    from lmep import audit

    found = audit(index, progress=progress)
    return Findings(
        copies=[
            CopiesJson(ids=[item.id for item in each.items], across=each.crosses) for each in found.copies
        ],
        suspects=[Suspect(ids=(each.item.id,), suggested=each.suggested) for each in found.suspect_labels],
        outliers=[OutlierJson(ids=(each.item.id,), reason=each.reason) for each in found.outliers],
        notes=[
            *(f"{title}: {words}" for title, words in found.summary().items()),
            *(as_flags(note.text) for note in found.notes),
        ],
    )


def learn(index: Index, progress: Progress) -> Lesson:
    """Run `lmep learn`."""
    found = index.learn(progress=progress)
    rest = "Searches now rank by it." if found.adopted else "What was learned earlier still holds."
    return Lesson(
        learned=found.adopted,
        before=found.plain,
        after=found.learned,
        summary=[as_flags(str(found)), *[rest] * bool(index.learned)],
    )


def suggest(index: Index, _: Progress) -> Suggestions:
    """Choose the images whose label would teach most."""
    return Suggestions(ids=[item.id for item in index.worth_labelling(SUGGESTED)])


#: By route. The docstrings and the types of the results go into the API's schema.
WORK: dict[str, Callable[[Index, Progress], BaseModel]] = {
    "map": lay_out,
    "audit": inspect,
    "learning": learn,
    "suggestions": suggest,
}
