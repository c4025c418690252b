"""A file's rows of label tables, as the catalogue keeps them from one run to the next."""

import json
import os
from collections.abc import Set
from itertools import compress
from typing import Any

from lmep.batch.task import UNLABELLED
from lmep.reading import Annotation, Box, Part
from lmep.reading.companions import stamp
from lmep.reading.locations import relative, slashed

Annotations = tuple[Annotation, ...]
_WHERE = ("frame", "region", "mask", "segment", "stamp")


def merged(stored: Annotations, listed: Annotations | None) -> Annotations:
    """What a run wants of a file. `listed` is None when the run has no table.

    A table decides the parts of a file that it lists, and never takes a whole frame away.
    """
    if listed is None:
        return stored if has_every_frame(stored) else UNLABELLED + stored
    restated = {note.frame for note in listed if not note.is_part}
    if None in restated:
        return listed
    return tuple(note for note in stored if not note.is_part and note.frame not in restated) + listed


def has_every_frame(annotations: Annotations) -> bool:
    return any(note.frame is None and not note.is_part for note in annotations)


def are_plain(annotations: Annotations) -> bool:
    """Whether they ask for the pixels that a run without a table does."""
    return annotations == UNLABELLED or (
        has_every_frame(annotations) and not any(note.is_part for note in annotations)
    )


def encode(annotations: Annotations, path: str) -> str | None:
    """As JSON. A mask is named from the image's folder, and stamped so that an edit to it shows."""
    if annotations == UNLABELLED:
        return None
    return json.dumps([_fields(note, path) for note in annotations], sort_keys=True)


def decode(text: str | None, path: str) -> Annotations:
    if text is None:
        return UNLABELLED
    return tuple(_annotation(path, fields) for fields in json.loads(text))


def pixels_needed(text: str | None, paired: Set[str] | None = None) -> set[str]:
    """Which pixels encoded annotations describe. Equal sets differ in labels only.

    Among lesions, a row for the whole file stands for the masks that are `paired` with it.
    """
    rows = json.loads(text) if text else [{}]
    if paired is not None:
        rows = [each for row in rows for each in _by_mask(row, paired)]
    is_part = list(map(_is_part, rows))
    parts = {str([row.get(key) for key in _WHERE]) for row in compress(rows, is_part)}
    wholes = {row.get("frame") for row, part in zip(rows, is_part, strict=True) if not part}
    return parts | ({"None"} if None in wholes else set(map(str, wholes)))


def _is_part(row: dict[str, Any]) -> bool:
    return bool(row.get("region") or row.get("mask") or row.get("segment"))


def _by_mask(row: dict[str, Any], paired: Set[str]) -> list[dict[str, Any]]:
    if not _is_part(row):
        return [row | {"mask": mask} for mask in paired]
    return [row | {"stamp": None} if row["mask"] in paired else row]  # the file's own stamp covers those


def relative_mask(annotation: Annotation, path: str) -> str | None:
    return annotation.mask and relative(annotation.mask, os.path.dirname(path))


def absolute_mask(stored: str, path: str) -> str:
    return slashed(os.path.normpath(os.path.join(os.path.dirname(path), stored)))


def _fields(annotation: Annotation, path: str) -> dict[str, Any]:
    stamped = stamp(annotation.mask) if annotation.mask and os.path.exists(annotation.mask) else None
    fields = vars(annotation) | {"frame": annotation.frame, "region": annotation.region, "stamp": stamped}
    del fields["part"]
    segment = {"segment": annotation.segment} if annotation.segment else {}
    return fields | {"mask": relative_mask(annotation, path)} | segment


def _annotation(path: str, fields: dict[str, Any]) -> Annotation:
    frame, region, mask, segment, _ = (fields.pop(key, None) for key in _WHERE)
    part = Part(None, frame, region and Box(*region), mask and absolute_mask(mask, path), segment)
    return Annotation(part=part, **fields)
