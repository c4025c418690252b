"""The tables of a segmentation: what each map measures, and the maps as a label table of masks."""

import io
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from lmep.output import Folder
from lmep.reading import is_url, locate
from lmep.reading.locations import lies_in, relative
from lmep.records import write_csv
from lmep.segmentation.earlier import AREAS, CLASSES, MASKS, Earlier, Record
from lmep.segmentation.mapping import Mapped
from lmep.segmentation.stacks import ImageStack

_MEASURES = "area_mm2", "volume_ml"


class AreaTables:
    """The rows of the maps so far."""

    def __init__(self, classes: Mapping[int, str]) -> None:
        self._classes, self._labels = classes, [label for value, label in classes.items() if value]
        self._rows: list[tuple[Record, int]] = []  # each with the number of pixels that its share is of
        self._masks: list[Record] = []

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, stack: ImageStack, name: str, mapped: Mapped) -> None:
        """Take in the map that was written as `name`."""
        place = {"path": stack.path, "map": name, "patient": stack.patient}
        for number, (label, pixels) in enumerate(zip(self._labels, mapped.pixels, strict=True)):
            sizes = (each[number] if each else None for each in (mapped.areas, mapped.volumes))
            self._rows.append((place | _measured(label, pixels, mapped.within, sizes), mapped.within))
        self._masks += _mask_rows(stack, name, self._labels, mapped.pixels)

    def empty(self) -> list[str]:
        """The images in which nothing lies within."""
        return list(dict.fromkeys(row["path"] for row, within in self._rows if not within))

    def rescanned(self) -> list[str]:
        """The patients whose totals lack a volume, as they have several scans."""
        maps = {(row["patient"], row["map"]) for row, _ in self._rows if row["volume_ml"] is not None}
        return sorted(patient for patient, number in Counter(each for each, _ in maps).items() if number > 1)

    def areas(self) -> list[Record]:
        return _without_unknown([row for row, _ in self._rows])

    def totals(self) -> list[Record]:
        """The areas, summed for each patient. Volumes are not: two scans may show one organ twice."""
        alike, totals = defaultdict(list), []
        for row, within in self._rows:
            alike[row["patient"], row["label"]].append([row["pixels"], within, *map(row.get, _MEASURES)])
        for (patient, label), rows in alike.items():
            pixels, within_all, area, volume = (
                None if None in each else sum(each) for each in zip(*rows, strict=True)
            )
            sizes = area, volume if len(rows) == 1 else None
            totals.append({"patient": patient} | _measured(label, pixels, within_all, sizes))
        return _without_unknown(totals)

    def write(self, folder: Folder, earlier: Earlier) -> None:
        """Write the tables, with the rows of the earlier maps that were not made anew."""
        new, alike = {row["mask"] for row in self._masks}, earlier.classes == self._classes
        areas = [row for row in earlier.areas if alike and row["map"] not in new]
        areas = _without_unknown([*areas, *(row for row, _ in self._rows)])
        masks = [row for row in earlier.masks if alike and row["mask"] not in new]
        masks += (row | {"path": _movable(row["path"], earlier.folder)} for row in self._masks)
        classes = [{"value": value, "label": label} for value, label in self._classes.items()]
        for name, records in (CLASSES, classes), (AREAS, areas), (MASKS, masks):
            write_csv(records, list(records[-1]), text := io.StringIO())
            with folder.writing(name) as scratch:
                scratch.write_text(text.getvalue(), "utf-8", "backslashreplace", newline="")


def _movable(path: str, folder: str) -> str:
    """The way from `folder`, if `path` is likely to move with it, as part of one project."""
    if is_url(path):
        return path
    projects = os.path.dirname(folder), locate(os.curdir)
    together = any(
        each != os.path.dirname(each) and lies_in(folder, each) and lies_in(path, each) for each in projects
    )
    return relative(path, folder) if together else path


def _measured(label: str, pixels: Any, within: Any, sizes: Iterable[float | None]) -> Record:
    rounded = {name: size and float(f"{size:.7g}") for name, size in zip(_MEASURES, sizes, strict=True)}
    share = round(pixels / within, 8) if within else None
    return {"label": label, "pixels": pixels, "share": share, **rounded}


def _without_unknown(rows: list[Record]) -> list[Record]:
    unknown = [name for name in _MEASURES if all(row.get(name) is None for row in rows)]
    return [{name: value for name, value in row.items() if name not in unknown} for row in rows]


def _mask_rows(
    stack: ImageStack, mask: str, classes: Sequence[str], pixels: Sequence[int]
) -> Iterator[Record]:
    """A row for each class that the map holds; for an empty map, one that says there is nothing."""
    held: list[tuple[int | None, str | None]]
    held = [(value, label) for value, label in enumerate(classes, 1) if pixels[value - 1]]
    # A series that shares its folder with other images can only be named by its files.
    paths = stack.files if stack.path in stack.files else [stack.path]
    for path in paths:
        for value, label in held or [(None, None)]:
            yield {"path": path, "mask": mask, "segment": value, "label": label, "group": stack.group}
