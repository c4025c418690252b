"""Put the routes, the page and the guard together."""

import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, FastAPI, Request, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp

from lmep import __version__
from lmep.errors import LmepError
from lmep.index import Index
from lmep.learning.model import Model
from lmep.text import as_flags, printable
from lmep.web import (
    background,
    browsing,
    classifying,
    comparing,
    label_routes,
    schemas,
    searching,
    showing,
    uploading,
)
from lmep.web.guard import Guard

PAGE = Path(__file__).with_name("page")
THREADS = 8  # more would only hold more decoded frames at once
DECODERS = 2


def create_app(index: Index, token: str, names: Collection[str] = (), model: Model | None = None) -> ASGIApp:
    """The viewer of `index`, for those who have `token` and call the server localhost or one of `names`."""
    app = FastAPI(
        title="lmep",
        version=__version__,
        description="Search an lmep index. Every request needs the header 'Authorization: Bearer TOKEN'.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two load their code from the network
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
        exception_handlers={LmepError: _problem, RequestValidationError: _problem},
    )
    app.state.index, app.state.model = index, model
    app.state.jobs, app.state.writing = background.jobs_for(index), threading.Lock()
    bearer = Security(HTTPBearer(scheme_name="token"))  # for the schema: the guard does the checking
    api = APIRouter(prefix="/api", dependencies=[bearer], responses={"4XX": {"model": schemas.Problem}})
    for routes in (browsing, showing, searching, comparing, uploading, label_routes, background, classifying):
        api.include_router(routes.router)
    app.include_router(api)
    app.add_api_route("/", lambda: FileResponse(PAGE / "index.html"), include_in_schema=False)
    app.mount("/page", StaticFiles(directory=PAGE))
    return Guard(RequestBodyLimitMiddleware(app, uploading.BODY_BYTES), token, names)


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    to_thread.current_default_thread_limiter().total_tokens = THREADS
    app.state.decoders = CapacityLimiter(DECODERS)
    import_module("lmep.kernels.levels")  # Numba breaks if two threads import it at once
    threading.Thread(target=_warm_up, args=(app.state.index,), daemon=True).start()
    yield
    for job in app.state.jobs.values():
        job.stop()


def _warm_up(index: Index) -> None:
    """Load the decoder and the kernels while the user is still opening the browser."""
    with suppress(LmepError):
        for item in index.items(limit=1):
            index.search(item)
            showing.thumbnail(index, item.id)
            rows, columns = item.shape
            index.search(item, region=(columns // 4, rows // 4, columns // 2, rows // 2))


async def _problem(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):  # whose own answer would quote a whole upload
        first = error.errors()[0]
        return JSONResponse({"detail": printable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")}, 422)
    return JSONResponse({"detail": printable(as_flags(str(error)))}, 400)
