"""Decode one upload: `python -m lmep.web.decoder FOLDER RECIPE` prints a line for each frame."""

import json
import math
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lmep.descriptors import Recipe
from lmep.errors import LmepError, MissingExtra, NotAnImage, Unreadable
from lmep.reading import Frames, read
from lmep.web.pixels import Pixels

DECODED_BYTES = 1_000_000_000  # a small file may unpack to far more than a browser tab can hold
DECODED_FRAMES = 10_000
PREFIX = "lmep-upload-"  #: of the name of an upload's folder
REFUSED = 3  #: the exit status when the last line of standard error gives the cause, as JSON


def decode(folder: Path, recipe: Recipe) -> Iterator[Pixels]:
    """The frames of the files in `folder`, series by series, each by position."""
    paths = sorted(folder.iterdir())
    files = _open(paths, recipe.plane)
    places = [(frames, number) for frames in files for number in range(len(frames))]
    if len(places) > DECODED_FRAMES:
        raise Unreadable(
            f"it has {len(places):,} frames, past the limit of {DECODED_FRAMES:,}: use lmep search"
        )
    _check_size(
        sum(len(frames) * math.prod(frames.info(0).shape) for frames in files)
    )  # a byte each, at least
    if len(files) > 1:
        places.sort(key=lambda place: ((info := place[0].info(place[1])).series, info.position or 0))
    size = 0
    for frames, number in places:
        with _naming(frames.path, paths):
            frame = frames[number]
        size += sum(
            values.nbytes for values in (frame.pixels, frame.colour, frame.valid) if values is not None
        )
        _check_size(size)
        # A path stands in for a missing series or patient, but this one is about to go.
        unknown = {key: "" for key in ("series", "patient") if getattr(frame, key) == frame.path}
        yield Pixels.of(frame, recipe.window, path=os.path.basename(frame.path), **unknown)


def _check_size(size: int) -> None:
    if size > DECODED_BYTES:
        raise Unreadable(f"its pixels take over {DECODED_BYTES // 10**6:,} MB: use lmep search")


def _open(paths: list[Path], plane: str | None) -> list[Frames]:
    """The images among `paths`. A volume's pixel file or a DICOMDIR may come along, but not alone."""
    files, others = [], []
    for path in paths:
        try:
            with _naming(path, paths):
                files.append(read(path, plane))
        except Unreadable:
            raise
        except NotAnImage as error:
            others.append(error)
    if not files:
        raise others[0]
    return files


@contextmanager
def _naming(path: str | Path, paths: list[Path]) -> Iterator[None]:
    try:
        yield
    except (NotAnImage, MissingExtra) as error:
        raise type(error)(f"{Path(path).name}: {error}" if len(paths) > 1 else error) from None


def main(folder: str, recipe: str) -> int:
    try:
        for pixels in decode(Path(folder), Recipe.from_json(json.loads(recipe))):
            sys.stdout.buffer.write(pixels.model_dump_json().encode() + b"\n")
    except LmepError as error:
        print(f"\n{json.dumps(str(error).replace(os.path.join(folder, ''), ''))}", file=sys.stderr)
        return REFUSED
    finally:
        if os.path.basename(folder).startswith(PREFIX):  # the server may have been killed meanwhile
            shutil.rmtree(folder, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
