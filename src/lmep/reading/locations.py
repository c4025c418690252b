"""The one spelling of a file, a folder or a URL."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple, TypeGuard
from urllib.parse import urlsplit

from lmep.errors import BadOption

Source = str | os.PathLike[str]

_RESOURCE = re.compile(
    r"(.*?//.+?)(?:/studies(?:/([^/]+)(?:/series(?:/([^/]+)(?:/instances(?:/([^/]+))?)?)?)?)?)?"
)


class Address(NamedTuple):
    """The parts of a URL that names a service, or a study, series or instance in it."""

    service: str
    study: str | None
    series: str | None
    instance: str | None

    @classmethod
    def of(cls, url: str) -> "Address":
        parts = _RESOURCE.fullmatch(url)
        return cls(parts[1], *parts.groups()[1:]) if parts else cls(url, None, None, None)


def is_path(image: object) -> TypeGuard[Source]:
    return isinstance(image, str | os.PathLike)


def is_url(source: Source) -> bool:
    """Whether `source` names a DICOMweb service, not a file."""
    return os.fspath(source)[:8].lower().startswith(("http://", "https://"))


def locate(source: Source) -> str:
    """The canonical absolute path or URL of `source`. A file that is a link keeps its own name.

    Raises
    ------
    BadOption
        For a URL that could carry credentials, which would then be stored and shown with every path; and
        for an empty path, as an unset variable gives, which would otherwise mean the working folder.
    """
    if not (name := os.fspath(source)):
        raise BadOption("a path is empty: write . for the working folder")
    if is_url(name):
        return _canonical_url(name)
    name = os.path.expanduser(name)
    if os.path.isdir(name):
        return slashed(os.path.realpath(name))
    folder, base = os.path.split(slashed(name).rstrip("/"))
    return slashed(os.path.join(os.path.realpath(folder), base))


def absolute(path: Source) -> str:
    """`path` from the root, through the links that it names: their names may tell a class or a subject."""
    name = os.fspath(path)
    if is_url(name) or os.pardir in slashed(name).split("/"):
        return locate(name)
    return slashed(os.path.abspath(os.path.expanduser(name)))


def slashed(path: str) -> str:
    """`path` with the forward slashes that located paths have, on Windows too: C:/scans, //server/share."""
    return path.replace(os.sep, "/")


def relative(path: str, folder: Source) -> str:
    """The way from `folder` to `path`; or `path` itself where there is none, as to another drive."""
    try:
        return slashed(os.path.relpath(path, folder))
    except ValueError:
        return path


def lies_in(path: str, folder: str) -> bool:
    """Whether the located `path` is `folder` or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _canonical_url(url: str) -> str:
    # These messages leave the URL out, since it may hold a password.
    if "@" in url:
        raise BadOption(
            "a URL must not hold a name or password: set LMEP_PACS_USER and LMEP_PACS_PASSWORD instead"
        )
    if "?" in url or "#" in url:
        raise BadOption(
            "a DICOMweb URL takes no query: filter with `where`, and put a token in LMEP_PACS_TOKEN"
        )
    try:
        parts = urlsplit(url)
        usable = parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise BadOption("the URL names no valid host and port: write it as https://HOST:PORT/dicom-web")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def parents(path: str) -> Iterator[str]:
    """The folders that hold `path`, the nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def stem(path: str) -> str:
    """Without its extension, which may be double, as in .nii.gz, .ome.tif and .seg.nrrd."""
    return re.sub(r"(?i)(\.ome|\.seg)?\.[a-z][a-z0-9]{0,6}(\.gz|\.bz2)?$", "", path)
