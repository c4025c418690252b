"""Tell masks from images, and find the image of a mask, by their paths."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from lmep.errors import LmepError
from lmep.reading.locations import parents, stem
from lmep.reading.masks.nearness import Pairable, ambiguous, closest, nearest
from lmep.reading.series import common_folder

IMAGE_SUFFIX = re.compile(
    r"\.(dcm|dicom|ima|png|jpe?g|jp2|bmp|gif|webp|p[bgp]m|tiff?|nii|nrrd|nhdr|mh[ad]|hdr|np[yz]"
    r"|svs|ndpi|scn|bif|geojson)(\.gz)?$"
)
_WORDS = r"masks?|brainmask|msk|segs?|dseg|probseg|segmentations?|labels?|gt|roi|ground[_ -]?truth"
_MASK_WORD = re.compile(rf"(^|[_. -])({_WORDS})([_ -]?\d{{1,2}}$|(?=[_. -]|\d|$))")
_PLAIN_MASK_WORD = re.compile(rf"(^|[_. -])({_WORDS})(?=[_. -]|\d|$)")
_IMAGE_WORD = re.compile(r"(^|[_. -])(images?|imaging|imgs?|volumes?|vol|scans?)(?=[_. -]|\d|$)")
_MASK_NAME = re.compile(rf"(?!(.*[_ -])?(no|non|with|without)[_ -])((.*[_. -])?({_WORDS})([_ -]?\d+)?)")
_MASK_FOLDER = re.compile(
    r"(.*[_ -])?(masks?|segs?|segmentations?|labels?(tr|ts|val?)?|gt|ground[_ -]?truth)"
)
_SUBJECT = re.compile(r"sub-[a-z0-9+]+(_ses-[a-z0-9+]+)?")


def is_mask(path: str, root: str | None) -> bool:
    if re.search(r"\.(seg\.nrrd|geojson)$", path.lower()):
        return True
    *folders, name = image_stem(path)[len(root or "") :].lower().split("/")
    return root is not None and bool(_MASK_NAME.fullmatch(name) or any(map(_MASK_FOLDER.fullmatch, folders)))


def image_stem(path: str) -> str:
    """A DICOM file may have dots in its name, and no extension."""
    return stem(path) if IMAGE_SUFFIX.search(path.lower()) else path


class ByName:
    def __init__(self, files: list[Pairable], stacks: list[Pairable], others: list[Pairable]) -> None:
        self._named: set[tuple[str, ...]] = set()
        self._keys: dict[tuple[int, str], list[Pairable]] = defaultdict(list)
        self._below: dict[str, list[Pairable]] = defaultdict(list)
        for image in [*files, *(stack for stack in stacks if len(stack.files) > 1)]:
            name = os.path.basename(image.name).lower()
            plain = _IMAGE_WORD.sub("", name)
            # nnU-Net numbers an image's channels, BraTS names them, and BIDS names the subject.
            channel = re.sub(r"[_-][a-z0-9]+$", "", plain)
            subject = _SUBJECT.match(name)
            for key in enumerate([name, plain, channel, subject[0] if subject else ""]):
                self._keys[key[0], _key(key[1])].append(image)
        for image in [*others, *stacks]:
            for folder in list(parents(image.files[0]))[:3]:
                self._below[folder].append(image)

    def note(self, masks: Iterable[str]) -> None:
        """Learn which images have a mask of their own name: a stray mask does not fall to those."""
        for mask in masks:
            with suppress(LmepError):
                self._named.update(image.files for image in self.of(mask, by_name=True))

    def of(self, mask: str, by_name: bool = False) -> list[Pairable]:
        name = os.path.basename(image_stem(mask)).lower()
        subject = _SUBJECT.match(name)
        names = [name, _PLAIN_MASK_WORD.sub("", name), _MASK_WORD.sub("", name)]
        keys = [(rank, _key(each)) for rank in range(3) for each in names]
        for key in [*keys, (3, _key(subject[0]) if subject else "")]:
            # A name that every case repeats says nothing: it must not lead into another case's folder.
            found = [each for each in self._keys.get(key, []) if key[1] and _may_pair(mask, each)]
            if channels := [each for each in found if each.name.endswith("_0000")]:
                found = channels
            if found:
                return closest(mask, found) if key[0] == 2 and not channels else [nearest(mask, found)]
        # A case's own folder may hold one scan, and masks that are named after what they mark.
        folder = os.path.dirname(mask)
        in_masks = _MASK_FOLDER.fullmatch(os.path.basename(folder).lower()) or not _key(names[2])
        found = self._below.get(folder) or (self._below.get(os.path.dirname(folder), []) if in_masks else [])
        if (
            len(found) == 1
            and not by_name
            and found[0].files not in self._named
            and not re.search(r"\d{2}", names[2])
        ):
            return found
        if 1 < len(found) < 9 and not _key(names[2]):
            raise ambiguous(found)
        raise LmepError("no image has its name")


def _may_pair(mask: str, image: Pairable) -> bool:
    """Whether the two paths number the same case, where they part."""
    shared = len(common_folder([mask, image.name]))
    mine, theirs = (
        {int(n) for n in re.findall(r"\d+", os.path.dirname(p)[shared:])} for p in (mask, image.name)
    )
    return mine <= theirs or theirs <= mine


def _key(name: str) -> str:
    return re.sub(r"[_. -]+", "_", name).strip("_")
