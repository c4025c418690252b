"""Find sources and turn them into frames. A format's decoder loads when its first file is read."""

from lmep.reading.filters import FIELDS, Filter, Where, fold
from lmep.reading.formats import read, reopen
from lmep.reading.frame import Box, Frame, FrameInfo
from lmep.reading.frames import PLANES, Frames
from lmep.reading.labels import Annotation, LabelTable, read_labels
from lmep.reading.lesions.extent import Lesion
from lmep.reading.lesions.finder import resolve_lesion
from lmep.reading.locations import Source, is_path, is_url, locate
from lmep.reading.masks.drawing import Segment
from lmep.reading.masks.mask import Mask, read_mask
from lmep.reading.masks.outline import Outline
from lmep.reading.masks.pairing import Pair, Pairing, pair_masks
from lmep.reading.part import Example, HasPart, Part, View
from lmep.reading.pixels import to_grey
from lmep.reading.resolving import Resolver, resolve
from lmep.reading.series import Series, read_series
from lmep.reading.sources import MASK, SKIPPED, Entry, Listing, walk

__all__ = [
    "FIELDS", "MASK", "PLANES", "SKIPPED", "Annotation", "Box", "Entry", "Example", "Filter", "Frame",
    "FrameInfo", "Frames", "HasPart", "LabelTable", "Lesion", "Listing", "Mask", "Outline", "Pair", "Pairing",
    "Part", "Resolver", "Segment", "Series", "Source", "View", "Where", "fold", "is_path", "is_url", "locate",
    "pair_masks", "read", "read_labels", "read_mask", "read_series", "reopen", "resolve", "resolve_lesion",
    "to_grey", "walk",
]  # fmt: skip
