"""What gets one label map: a picture, a volume, a DICOM series or a slide. And what the map is called."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from lmep.descriptors import Recipe
from lmep.errors import LmepError, NotAnImage
from lmep.items import Item
from lmep.reading import locate, read_series, reopen
from lmep.reading.companions import stamp
from lmep.reading.series import Series, common_folder
from lmep.reading.slides import open_slide

_SUFFIX = re.compile(r"(\.ome)?\.[a-z][a-z\d]{1,4}(\.gz)?$", re.IGNORECASE)
_UNSAFE = re.compile(r'[<>:"\\|?*\x00-\x1f]')


@dataclass(frozen=True)
class ImageStack:
    path: str  #: the file, or the folder of a series
    files: tuple[str, ...]
    frames: Sequence[int]  #: those that the run takes
    patient: str
    pixels: int  #: in a frame
    group: str | None  #: its patient, if a label table named them
    slide: bool = False
    name: str = ""  #: of its outputs, with no suffix

    def open(self, plane: str | None) -> Any:
        """Its Frames, or its Slide."""
        if self.slide:
            return open_slide(self.path, any_tiles=True)
        if len(self.files) == 1:
            return reopen(self.files[0], plane)
        return _series(self.files, tuple(map(stamp, self.files)))


@lru_cache(2)  # a worker gets several pieces of a series
def _series(files: tuple[str, ...], _stamps: object) -> Series:
    return read_series(files)


def stacks_of(
    items: Iterable[Item], sources: Sequence[str], recipe: Recipe, earlier: Mapping[str, str]
) -> list[ImageStack]:
    """The stacks of a run's items. Their names mirror the folders under `sources`, and no two are alike.

    A stack that holds all the images of an `earlier` map keeps that name, and no other gets it.
    """
    series: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        series[item.series].append(item)
    stacks = [stack for members in series.values() for stack in _stacked(members, recipe)]
    sharing = Counter(folder for stack in stacks for folder in {stack.path, os.path.dirname(stack.files[0])})
    stacks = [
        replace(each, path=each.files[0])
        if each.files[1:] and (sharing[each.path] > 1 or not _fills_folder(each))
        else each
        for each in stacks
    ]
    folders = {stack.path for stack in stacks if stack.path not in stack.files}
    # A folder that is one series gives the map its name.
    root = common_folder([each + "/" * (os.path.isdir(each) and each not in folders) for each in sources])
    taken: set[str] = set()
    names = {name: _unique(_SUFFIX.sub("", name), taken) for name in dict.fromkeys(earlier.values())}
    mapped: dict[str, set[str]] = defaultdict(set)
    for path, old in earlier.items():
        mapped[old].add(path)
    named = []
    for stack in stacks:
        paths = {locate(path) for path in (stack.path, *stack.files) if earlier}
        own = (earlier[path] for path in sorted(paths & earlier.keys()))
        name = next((names.pop(each) for each in own if each in names and mapped[each] <= paths), None)
        named.append(replace(stack, name=name or _unique(_name(stack, root), taken)))
    return named


def _fills_folder(stack: ImageStack) -> bool:
    """Whether its folder holds no other series, which this run may have left out."""
    if not os.path.isdir(stack.path) or len(os.listdir(stack.path)) <= len(stack.files):
        return True
    try:
        return set(read_series(stack.path).files) == set(stack.files)
    except LmepError:
        return False


def _stacked(items: list[Item], recipe: Recipe) -> Iterator[ImageStack]:
    """The slices of one series that lie in a row in the patient, and each other file alone."""
    frames: dict[str, set[int]] = defaultdict(set)
    for item in items:
        frames[item.path].add(item.frame)
    facts = {
        item.path: (item.patient, item.shape[0] * item.shape[1], item.columns.get("group")) for item in items
    }
    for path in list(filter(recipe.slide, frames)):
        del frames[path]
        yield ImageStack(path, (path,), [0], *facts[path], slide=True)
    while len(frames) > 1 and (series := _placed(list(frames))):
        infos = map(series.info, range(len(series)))
        taken = [number for number, info in enumerate(infos) if info.frame in frames[info.path]]
        yield ImageStack(common_folder(series.files), tuple(series.files), taken, *facts[series.files[0]])
        for file in series.files:
            del frames[file]
    for path, numbers in frames.items():
        yield ImageStack(path, (path,), sorted(numbers), *facts[path])


def _placed(files: list[str]) -> Series | None:
    try:
        series = read_series(files)
    except NotAnImage:
        return None
    return series if len(series.files) > 1 and series.placement(0) is not None else None


def _name(stack: ImageStack, root: str) -> str:
    name = stack.path.removeprefix(root).strip("/") or os.path.basename(stack.path) or "series"
    name = _SUFFIX.sub("", name) if stack.path in stack.files else name
    return "/".join(_UNSAFE.sub("_", step).lstrip(".") or "_" for step in name.split("/"))


def _unique(name: str, taken: set[str]) -> str:
    """Also on a disk that ignores letter case, and beside the others' overlays."""
    number, free = 1, name
    while taken & (own := {free.casefold(), f"{free}.overlay".casefold()}):
        number += 1
        free = f"{name}-{number}"
    taken |= own
    return free
