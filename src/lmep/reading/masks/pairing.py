"""Which image each mask in a collection belongs to."""

import os
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lmep.errors import LmepError
from lmep.reading.content import Content
from lmep.reading.dicom.asides import aside
from lmep.reading.dicom.elements import DataSet
from lmep.reading.formats import read
from lmep.reading.frames import decoding
from lmep.reading.locations import Source, absolute
from lmep.reading.masks.by_name import IMAGE_SUFFIX, ByName, image_stem, is_mask
from lmep.reading.masks.by_reference import ByReference
from lmep.reading.masks.kinds import dicom_header
from lmep.reading.masks.nearness import Pairable
from lmep.reading.series import common_folder


class Pair(NamedTuple):
    """A mask and its image: one file, or the files of a DICOM series."""

    images: tuple[str, ...]
    mask: str


class Pairing(NamedTuple):
    """What `pair_masks` found."""

    pairs: list[Pair]
    unpaired: dict[str, str]  #: for each mask with no image, why
    bare: list[tuple[str, ...]]  #: the images and series with no mask


def masks_by_image(pairing: Pairing) -> defaultdict[str, list[str]]:
    """The masks of each file, which may be none."""
    masks = defaultdict(list)
    for pair in pairing.pairs:
        for image in pair.images:
            masks[image].append(pair.mask)
    return masks


def pair_masks(files: Iterable[Source], masks: Iterable[Source] | None = None) -> Pairing:
    """Pair each mask with its image.

    A DICOM segmentation or structure set goes with the series that it names, else with the one in its frame
    of reference. Any other mask goes with the nearest image of its name, less words such as ``_mask``.

    Parameters
    ----------
    files
        Images and masks. Only the headers of DICOM files are read.
    masks
        The files that are masks by their paths, as `walk` marks them. By default, that is told here.

    Returns
    -------
    Pairing

    Examples
    --------
    >>> found = pair_masks(["/set/images/a.png", "/set/masks/a.png", "/set/masks/b.png"])
    >>> found.pairs, list(found.unpaired)
    ([Pair(images=('/set/images/a.png',), mask='/set/masks/a.png')], ['/set/masks/b.png'])
    """
    known = {absolute(mask) for mask in masks or ()}
    paths = sorted({*map(absolute, files), *known})
    root = common_folder(paths)
    series: dict[str, list[Pairable]] = defaultdict(list)
    images, drawn, named = [], {}, []
    for path in paths:
        dataset = _header(path)
        modality = dataset.text("Modality") if dataset else ""
        if dataset and modality in ("SEG", "RTSTRUCT"):
            drawn[path] = dataset
        elif path in known or is_mask(path, root if masks is None else None):
            named += [path] if dataset or IMAGE_SUFFIX.search(path.lower()) else []
        elif dataset and dataset.short("Rows"):
            if not aside(dataset, modality, dataset.text("SeriesDescription")):
                uid, *facts = map(dataset.text, _FACTS)
                series[uid or path].append(Pairable((path,), image_stem(path), uid, *facts))
        elif IMAGE_SUFFIX.search(path.lower()) and not dataset:
            images.append(Pairable((path,), image_stem(path)))
    stacks = [_stack(slices) for slices in series.values()]
    names = ByName([*images, *(each for slices in series.values() for each in slices)], stacks, images)
    names.note(named)
    references = ByReference(stacks, series)
    series_of: dict[tuple[str, ...], tuple[str, ...]] = {
        (file,): stack.files for stack in stacks if stack.files[1:] for file in stack.files
    }
    pairing = Pairing([], {}, [])
    for mask in sorted([*drawn, *named]):
        try:
            found = references.of(mask, drawn[mask]) if mask in drawn else names.of(mask)
            for image in found:
                whole = series_of.get(image.files)  # a volume that is named like a slice spans its series
                pairing.pairs.append(Pair(whole if whole and _is_volume(mask) else image.files, mask))
        except LmepError as error:
            pairing.unpaired[mask] = str(error)
    taken = {pair.images[0] for pair in pairing.pairs}
    pairing.bare.extend(image.files for image in [*images, *stacks] if taken.isdisjoint(image.files))
    return pairing


_VOLUMES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_FACTS = ("SeriesInstanceUID", "FrameOfReferenceUID", "PatientID", "SOPInstanceUID")


def _header(path: str) -> DataSet | None:
    suffix = IMAGE_SUFFIX.search(path.lower())
    if suffix and suffix[1] not in ("dcm", "dicom", "ima"):
        return None
    try:
        with decoding():
            return dicom_header(Content.file(path))
    except LmepError:
        return None


def _is_volume(mask: str) -> bool:
    try:
        return mask.lower().endswith(_VOLUMES) and len(read(mask)) > 1
    except LmepError:
        return False


def _stack(slices: list[Pairable]) -> Pairable:
    files = tuple(each.files[0] for each in slices)
    return slices[0]._replace(files=files, name=os.path.dirname(files[0]) if files[1:] else slices[0].name)
