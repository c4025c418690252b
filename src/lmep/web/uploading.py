"""The route that decodes uploads. It hands the frames back, and keeps nothing.

Each upload gets a folder of its own, outside which `lmep.read` lets no header reach, and a process of
its own, which may crash or hang at no cost to the server.
"""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated

from anyio import from_thread, to_thread
from fastapi import APIRouter, File, Form, Request, UploadFile
from fastapi.responses import StreamingResponse

from lmep.errors import BadOption, Unreadable
from lmep.web import schemas
from lmep.web.decoder import MASK, PREFIX, REFUSED
from lmep.web.opened import Opened

UPLOAD_BYTES = 500_000_000
BODY_BYTES = UPLOAD_BYTES + 1_000_000  # with room for the names of the files
DECODER = [sys.executable, "-P", "-m", "lmep.web.decoder"]
DECODER_SECONDS = 120

router = APIRouter()


class Lines(StreamingResponse):
    media_type = "application/x-ndjson"


@router.post("/decode", response_class=Lines, status_code=200)
async def decode(
    request: Request,
    index: Opened,
    files: Annotated[list[UploadFile], File(default_factory=list)],
    mask: Annotated[list[UploadFile], File(default_factory=list)],
    image: Annotated[schemas.Id | None, Form(description="An indexed scan, in place of files.")] = None,
) -> Lines:
    """Every frame of the files, as one line of FrameJson each. Send a header together with its pixel file.

    A mask, sent as such or among the files, gives them outlines. The answer's header Lmep-Upload is JSON:
    its notes name what could not be read, and its segments say in which line each of the mask's is largest.
    """
    if bool(files) == (image is not None):
        raise BadOption("send either files, or the id of an indexed image")
    about = [str(index.folder), *([] if image is None else [str(image)])]
    frames, upload = await to_thread.run_sync(
        _decode, files, mask, about, request, limiter=request.app.state.decoders, abandon_on_cancel=True
    )
    return Lines(_chunks(frames), headers={"Lmep-Upload": upload})


def _decode(
    files: list[UploadFile], masks: list[UploadFile], about: list[str], request: Request
) -> tuple[IO[bytes], str]:
    """The frames, and the rest as JSON. The file has no name, so nothing stays however the server ends."""
    with TemporaryDirectory(prefix=PREFIX) as folder, ExitStack() as on_failure:
        Path(folder, MASK).mkdir()
        for file in files:
            _save(file, Path(folder))
        for file in masks:
            _save(file, Path(folder, MASK))
        frames = on_failure.enter_context(TemporaryFile())
        status, errors = _run([*DECODER, folder, *about], frames, request)
        if status == REFUSED:
            raise Unreadable(json.loads(errors.splitlines()[-1]))
        if status:
            raise Unreadable("the decoder crashed: the file is probably damaged")
        on_failure.pop_all()
    return frames, errors.splitlines()[-1].decode()


def _run(command: list[str], output: IO[bytes], request: Request) -> tuple[int, bytes]:
    """The decoder's status and standard error. It is ended if the page gives up, to make way for the next."""
    end = time.monotonic() + DECODER_SECONDS
    with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process:
        try:
            while time.monotonic() < end and not from_thread.run(request.is_disconnected):
                with suppress(subprocess.TimeoutExpired):
                    errors = process.communicate(timeout=0.1)[1]
                    return process.returncode, errors
        finally:
            process.kill()
    raise Unreadable(f"decoding took over {DECODER_SECONDS} s: use lmep search for this file")


def _save(file: UploadFile, folder: Path) -> None:
    name = PureWindowsPath(file.filename or "").name  # which splits at either slash
    try:
        copy = (folder / name).open("xb")
    except (OSError, ValueError):
        raise BadOption(f"cannot take a file named {name!r}: give each a plain name of its own") from None
    with copy:
        shutil.copyfileobj(file.file, copy)


def _chunks(frames: IO[bytes]) -> Iterator[bytes]:
    with frames:
        frames.seek(0)
        while chunk := frames.read(1 << 20):
            yield chunk
