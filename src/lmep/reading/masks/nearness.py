"""The images that a mask may be paired with, and which of them lies nearest by its path."""

from typing import NamedTuple

from lmep.errors import LmepError
from lmep.reading.locations import parents


class Pairable(NamedTuple):
    files: tuple[str, ...]
    name: str  #: its path, or for a series that of its folder, with no suffix
    series: str = ""
    space: str = ""
    patient: str = ""
    instance: str = ""


def closest(mask: str, images: list[Pairable]) -> list[Pairable]:
    """Those whose paths share most with the mask's: first from the top, then in any place."""
    folders, words = set(parents(mask)), set(mask.lower().split("/")[:-1])

    def shared(image: Pairable) -> tuple[int, int, bool]:
        own = image.files[0].lower().split("/")[:-1]
        split = any(word.replace("labels", "images") in own for word in words if word.startswith("labels"))
        return len(folders.intersection(parents(image.files[0]))), len(words.intersection(own)), split

    scores = [shared(image) for image in images]
    best = max(scores)
    return [image for image, score in zip(images, scores, strict=True) if score == best]


def nearest(mask: str, images: list[Pairable]) -> Pairable:
    if len(found := closest(mask, images)) > 1:
        raise ambiguous(found)
    return found[0]


def ambiguous(images: list[Pairable]) -> LmepError:
    return LmepError(
        f"it could belong to {len(images)} images, such as {images[0].files[0]} and {images[1].files[0]}: "
        "pair them in a label table"
    )
