"""What earlier runs left in a segmentation's folder, which a new run adds to."""

import csv
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lmep.errors import BadOption
from lmep.reading import is_url, locate
from lmep.text import count, plain_cell

Record = dict[str, Any]

CLASSES, AREAS, MASKS = TABLES = "classes.csv", "areas.csv", "masks.csv"


@dataclass(frozen=True)
class Earlier:
    """The rows of the maps that are still in `folder`."""

    folder: str
    classes: dict[int, str] = field(default_factory=dict)
    areas: list[Record] = field(default_factory=list)
    masks: list[Record] = field(default_factory=list)

    @classmethod
    def read(cls, folder: str) -> "Earlier":
        with suppress(OSError, ValueError, KeyError, csv.Error):  # none, or not lmep's
            classes, areas, masks = (_rows(f"{folder}/{name}") for name in TABLES)
            there = {row["map"] for row in areas if os.path.isfile(f"{folder}/{row['map']}")}
            return cls(
                folder,
                {int(row["value"]): row["label"] for row in classes},
                [row for row in areas if row["map"] in there],
                [row for row in masks if row["mask"] in there and row["path"]],
            )
        return cls(folder)

    def maps(self) -> dict[str, str]:
        """The map of each image."""
        return {
            path if is_url(path := row["path"]) else locate(os.path.join(self.folder, path)): row["mask"]
            for row in self.masks
        }

    def check(self, classes: Mapping[int, str], replaced: Collection[str]) -> None:
        """Refuse to put maps of `classes` beside maps whose values mean something else."""
        if classes != self.classes and (staying := {row["map"] for row in self.areas}.difference(replaced)):
            raise BadOption(
                f"{self.folder} holds {count(len(staying), 'map')} of other classes than this model's, such "
                f"as {min(staying)}: choose another folder"
            )


def _rows(path: str) -> list[Record]:
    with open(path, encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    return [{name: plain_cell(cell) or None for name, cell in zip(header, row, strict=True)} for row in rows]
