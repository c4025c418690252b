"""Routes for long work: POST starts it, and GET gives its progress and then its result."""

from typing import Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field
from xxhash import xxh3_64_intdigest

from lmep.errors import LmepError
from lmep.index import Index
from lmep.web.frame_json import ArrayJson, Text
from lmep.web.jobs import BackgroundJob
from lmep.web.long_work import WORK
from lmep.web.opened import Opened

Result = TypeVar("Result")

router = APIRouter()


class Status(BaseModel, Generic[Result]):
    """How the latest run of some long work stands."""

    state: Literal["idle", "running", "done", "failed"]
    number: int = Field(description="Counts the runs.")
    done: int = 0
    total: int = Field(0, description="0 while it is not known.")
    stale: bool = Field(description="The index has changed since, in a way that matters to the result.")
    detail: str = Field("", description="Why it failed.")
    result: Result | None = None


class Values(BaseModel):
    names: list[Text] = Field(description="The distinct values. The first is the empty one.")
    codes: ArrayJson = Field(description="Which of them each point has.")


def jobs_for(index: Index) -> dict[str, BackgroundJob]:
    # Labels move no point, so the map outlasts them.
    bases = {"map": lambda: xxh3_64_intdigest(index.ids().data)}
    return {name: BackgroundJob(name, index.folder, bases.get(name, lambda: index.revision)) for name in WORK}


def _add_routes(name: str, result: Any, description: str | None) -> None:
    def status(request: Request) -> Any:
        return request.app.state.jobs[name].status()

    def start(request: Request) -> Any:
        return request.app.state.jobs[name].start()

    for method, route, words in (("POST", start, description), ("GET", status, "How that stands.")):
        router.add_api_route(
            f"/{name}", route, methods=[method], response_model=Status[result], description=words
        )


for _name, _work in WORK.items():
    _add_routes(_name, _work.__annotations__["return"], _work.__doc__)


@router.get("/map/values")
def values(
    request: Request, index: Opened, key: Annotated[str, Query(description="A filter key.")]
) -> Values:
    """The label, patient or other value of each point of the map."""
    if not (layout := request.app.state.jobs["map"].result):
        raise LmepError("there is no map yet: POST /api/map first")
    names, codes = index.values(key, ArrayJson(**layout["ids"]).shaped(-1).astype(np.int64))
    return Values(names=names, codes=ArrayJson.of(codes))
