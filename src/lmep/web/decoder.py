"""Decode one upload: `python -m lmep.web.decoder FOLDER INDEX [ID]` prints a line for each frame.

The last line of standard error is JSON: the cause of a refusal, or else an `Upload`.
"""

import json
import math
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lmep.descriptors import Recipe
from lmep.errors import LmepError, MissingExtra, NotAnImage, Unreadable
from lmep.index import Index
from lmep.reading import Frames, pair_masks, read, read_mask, read_series, reopen
from lmep.text import as_flags, count
from lmep.web.frame_json import FrameJson, Upload
from lmep.web.uploaded_mask import Outlined

DECODED_BYTES = 1_000_000_000  # a small file may unpack to far more than a browser tab can hold
DECODED_FRAMES = 10_000
PREFIX = "lmep-upload-"  #: of the name of an upload's folder
MASK = f"{PREFIX}mask"  #: the folder inside it for files that were sent as the mask
REFUSED = 3  #: the exit status of a refusal
NAMED = 3  # of the files that are left out, so many are named
_BARE_PIXELS = re.compile(r"\.(img|z?raw)(\.gz)?$", re.IGNORECASE)
BARE = "it holds bare pixels: open it together with its .hdr, .mhd or .nhdr"


class Failures(list[LmepError]):
    """Why files or frames were left out. One damaged slice must not cost the rest of its series."""

    def __init__(self, named: bool) -> None:
        self._named = named

    @contextmanager
    def caught(self, path: str | Path) -> Iterator[None]:
        try:
            yield
        except (NotAnImage, MissingExtra) as error:
            if type(error) is NotAnImage and _BARE_PIXELS.search(str(path)):
                error = NotAnImage(BARE)
            self.append(type(error)(f"{Path(path).name}: {error}") if self._named else error)

    @property
    def damage(self) -> list[LmepError]:
        """Those that lost an image. A volume's pixel file or a DICOMDIR may simply come along."""
        return [error for error in self if type(error) is not NotAnImage]

    def notes(self) -> list[str]:
        if not (damage := self.damage):
            return []
        causes = "; ".join(dict.fromkeys(map(str, damage[:NAMED]))) + "; …" * (len(damage) > NAMED)
        return [f"Left out {count(len(damage), 'image')} that cannot be read ({causes})."]


def decode(folder: Path, recipe: Recipe, upload: Upload, indexed: Sequence[str] = ()) -> Iterator[FrameJson]:
    """The frames in `folder` or else in `indexed`, by series and position. It fills in `upload`."""
    paths, mask = _scan_and_mask(folder)
    failures, files = Failures(named=len(paths) > 1), []
    for path in indexed or paths:
        with failures.caught(path):
            files.append(read(path, recipe.plane))
    outlined = None
    if mask and files:
        files = files if len(files) == 1 else [_one_stack(files)]
        outlined = Outlined(files[0], read_mask(mask, recipe.plane), recipe)
    size, shown = 0, []
    for frames, number in _in_order(files):
        frame = None
        with failures.caught(frames.info(number).path):
            frame = frames[number]
        if frame is None:
            continue
        size += sum(
            values.nbytes for values in (frame.pixels, frame.colour, frame.valid) if values is not None
        )
        _check_size(size)
        shown.append(number)
        # A path stands in for a missing series or patient, but this one is about to go.
        known = {key: "" for key in ("series", "patient") if getattr(frame, key) == frame.path}
        file = frames if frames.path == frame.path else reopen(frame.path, recipe.plane)
        outlines = outlined.on(number) if outlined else []
        yield FrameJson.of(frame, recipe, file, path=os.path.basename(frame.path), outlines=outlines, **known)
    if not shown:
        raise next(
            iter(failures.damage or failures), NotAnImage("it is a mask: open its scan with it, or first")
        )
    upload.notes += failures.notes()
    if outlined:
        outlined.tell(upload, shown)


def _scan_and_mask(folder: Path) -> tuple[list[str], str | None]:
    """A mask may be sent as such, or among the files of its scan."""
    paths = sorted(str(path) for path in folder.iterdir() if path.is_file())
    sent = sorted(map(str, folder.glob(f"{MASK}/*")))
    headers = [path for path in sent if not _BARE_PIXELS.search(path)]
    if sent and len(headers) != 1:
        raise NotAnImage("open one mask at a time" if headers else BARE)
    paired = [pair.mask for pair in pair_masks(paths).pairs] if len(paths) > 1 else []
    return [path for path in paths if path not in paired], next(iter(headers or paired), None)


def _one_stack(files: list[Frames]) -> Frames:
    try:
        return read_series(frames.path for frames in files)
    except NotAnImage:
        raise NotAnImage("a mask needs one scan: open one file, or the files of one DICOM series") from None


def _in_order(files: list[Frames]) -> list[tuple[Frames, int]]:
    places = [(frames, number) for frames in files for number in range(len(frames))]
    if len(places) > DECODED_FRAMES:
        raise Unreadable(
            f"it has {len(places):,} frames, past the limit of {DECODED_FRAMES:,}: use lmep search"
        )
    pixels = sum(len(frames) * math.prod(frames.info(0).shape) for frames in files)
    _check_size(pixels)  # each takes a byte, or more
    if len(files) > 1:
        places.sort(key=lambda place: ((info := place[0].info(place[1])).series, info.position or 0))
    return places


def _check_size(size: int) -> None:
    if size > DECODED_BYTES:
        raise Unreadable(f"its pixels take over {DECODED_BYTES // 10**6:,} MB: use lmep search")


def _files_of(index: Index, id: int) -> list[str]:
    """The files of an indexed image's series. Each is refused if it no longer holds what was indexed."""
    if (part := index.item(id).part).tile or part.vicinity:
        raise LmepError(
            "a slide is too large to send with a mask: draw a box, or use lmep search with `mask`"
        )
    if index.recipe.lesions:
        return index.item(id).lesion(index.recipe.plane).scan.frames.files
    firsts = {(item := index.item(each)).path: item for each in index.series(index.item(id))}
    for item in firsts.values():
        index.read(item)
    return list(firsts)


def main(folder: str, index_folder: str, id: str = "") -> int:
    def tell(news: object) -> None:
        inside = (json.dumps(os.path.join(each, ""))[1:-1] for each in (Path(folder, MASK), folder))
        print("", re.sub("|".join(map(re.escape, inside)), "", json.dumps(news)), sep="\n", file=sys.stderr)

    try:
        with Index(index_folder, create=False) as index:
            recipe, indexed = index.recipe, _files_of(index, int(id)) if id else []
        for frame in decode(Path(folder), recipe, upload := Upload(), indexed):
            sys.stdout.buffer.write(frame.model_dump_json().encode() + b"\n")
        tell(upload.model_dump())
    except LmepError as error:
        tell(as_flags(str(error)))
        return REFUSED
    finally:
        if os.path.basename(folder).startswith(PREFIX):  # the server may have been killed meanwhile
            shutil.rmtree(folder, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
