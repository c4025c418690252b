"""Tell a file's format by its content, and hand it to that format's module."""

import os
import re
from functools import cache, lru_cache
from importlib import import_module
from types import ModuleType

from lmep.errors import BadOption, NotAnImage, Unreadable
from lmep.reading.companions import header_of, stamp
from lmep.reading.content import GZIP, Content
from lmep.reading.frames import PLANES, Frames, decoding
from lmep.reading.locations import Source, absolute, is_url

# Each module has `load(content, plane) -> Frames`. DICOM comes first, as its preamble may be a TIFF header.
_SIGNATURES = [
    (module, re.compile(signature, re.DOTALL))
    for module, signature in [
        ("dicom.image", rb".{128}DICM"),
        ("pictures.png", rb"\x89PNG\r\n\x1a\n"),
        ("pictures.jpeg", rb"\xff\xd8\xff|\xff\x4f\xff\x51|\0\0\0\x0cjP  "),
        ("pictures.tiff", rb"II[*+]\0|MM\0[*+]"),
        ("pictures.netpbm", rb"P[2356]\s+(#|\d+\s)"),
        ("pictures.pillow", rb"BM.{12}[\x0c-\x7c]\0\0\0|GIF8[79]a|RIFF....WEBP|P[14]\s+(#|\d+\s)"),
        ("volumes.nifti", rb"\x5c\x01\0\0|\0\0\x01\x5c|\x1c\x02\0\0|\0\0\x02\x1c"),
        ("volumes.npy", rb"\x93NUMPY|PK\x03\x04.{26}[^\0/]{1,200}\.npy"),
        ("volumes.nrrd", rb"NRRD000\d"),
        ("volumes.metaimage", rb"([^\0\n]*\n){0,20}?\s*NDims\s*="),
        ("dicom.image", rb"(DICM)?[\x02\x08]\0.\0([A-Z]{2}|..\0\0)|\0\x08\0.[A-Z]{2}"),  # with no preamble
    ]
]
_IMAGE_NAME = re.compile(
    r"\.(dcm|dicom|ima|png|jpe?g|jp2|bmp|p[bgp]m|tiff?|nii|nrrd|nhdr|mh[ad]|np[yz])(\.gz)?$"
)
_MANY_FRAMES = 4096  # too many to fail one by one, if the file does not hold them
_OTHER_SLIDES = {
    ".mrxs": "3DHISTECH (MIRAX)", ".czi": "Zeiss (CZI)", ".vsi": "Olympus (VSI)", ".ets": "Olympus (VSI)",
    ".isyntax": "Philips (iSyntax)", ".i2syntax": "Philips (iSyntax)", ".vms": "Hamamatsu (VMS)",
    ".vmu": "Hamamatsu (VMU)", ".svslide": "Sakura", ".kfb": "KFBIO", ".sdpc": "Sqray",
}  # fmt: skip
_CLUTTER = re.compile(r"\._.*|\.ds_store|thumbs\.db|desktop\.ini")


def read(path: Source, plane: str | None = None) -> Frames:
    """Open an image file, a folder that holds one DICOM series, or the URL of a DICOMweb instance.

    Parameters
    ----------
    path
        DICOM, NIfTI, Analyze, NRRD, MetaImage, NumPy, TIFF, PNG, JPEG or another picture, whatever its name.
    plane : "axial", "coronal" or "sagittal", optional
        How to slice a volume; by default as it was acquired. DICOM and pictures stay as stored.

    Returns
    -------
    Frames
        A sequence of `Frame` that decodes on demand.

    Raises
    ------
    NotAnImage
        If the file holds no image. Its subclass `Unreadable` says that the file is damaged, truncated,
        forbidden or past a size limit; taking a frame may raise that too.

    Examples
    --------
    >>> frames = lmep.read("lmep-demo/query.dcm")
    >>> len(frames), frames[0].modality, frames[0].pixels.shape
    (1, 'CT', (128, 128))
    """
    return _held(_open(path, plane))


def read_to_index(path: Source, plane: str | None, spacing: int) -> Frames:
    """`read`, noting seek points about every `spacing` bytes of a compressed volume."""
    frames = _open(path, plane)
    frames.record_seek_points(spacing)
    return _held(frames)


def _held(frames: Frames) -> Frames:
    if len(frames) > _MANY_FRAMES:
        frames.verify()
    return frames


def _open(path: Source, plane: str | None) -> Frames:
    if plane is not None and plane not in PLANES:
        raise BadOption(f"unknown plane '{plane}': use one of {', '.join(PLANES)}")
    name = absolute(path)
    if os.path.isdir(name):
        from lmep.reading.series import read_series

        return read_series(name)
    with decoding():
        if is_url(name):
            from lmep.reading.dicomweb import retrieve

            module, content = "dicom.image", retrieve(name)
        else:
            content = Content.file(name)
            module = _format_of(content)
        frames: Frames = _reader(module).load(content, plane)
    return frames


def reopen(path: Source, plane: str | None = None, *, verify: bool = True) -> Frames:
    """`read`, remembering the last few files, so that paging through a volume decompresses it once.

    A caller that knows which pixels to expect need not `verify` the checksum of the whole file.
    """
    name = absolute(path)
    with decoding():
        return _remembered(name, plane, stamp(name), verify)


@lru_cache(maxsize=8)
def _remembered(path: str, plane: str | None, _stamp: object, verify: bool) -> Frames:
    frames = _open(path, plane)
    frames.use_seek_points()
    frames.verified |= not verify
    return _held(frames)


@cache
def _reader(module: str) -> ModuleType:
    return import_module(f"lmep.reading.{module}")


def _module_for(head: bytes) -> str:
    return next((module for module, signature in _SIGNATURES if signature.match(head)), "")


def _format_of(content: Content) -> str:
    name = os.path.basename(content.path).lower()
    if _CLUTTER.fullmatch(name):
        raise NotAnImage("a file of the operating system")
    if maker := _OTHER_SLIDES.get(os.path.splitext(name)[1]):  # some pass for a picture of their overview
        raise Unreadable(f"unsupported: a slide in the format of {maker}; convert it to OME-TIFF or DICOM")
    if content.head[128:132] != b"DICM" and (header := header_of(content.path)):
        raise NotAnImage(f"the pixel data of {header}, which is the file to read")
    if module := _module_for(content.head):
        return module
    if content.head.startswith(GZIP):
        from lmep.reading.streams import inflated_head

        if (module := _module_for(inflated_head(content))) in ("dicom.image", "volumes.nifti"):
            return module
        if module or not _IMAGE_NAME.search(name):
            raise NotAnImage("a compressed archive: unpack it first")
    if not content.size and not name.startswith("."):
        raise Unreadable("the file is empty")
    if suffix := _IMAGE_NAME.search(name):
        raise Unreadable(f"damaged: named {suffix[0]}, but its content is of no known image format")
    raise NotAnImage("not a known image format")
