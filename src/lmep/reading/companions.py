"""Volumes that keep their pixels in files beside the header."""

import os
import re
import stat
from contextlib import suppress

from lmep.errors import Unreadable
from lmep.reading.locations import lies_in, slashed

HEADERS = (".hdr", ".hdr.gz", ".mhd", ".nhdr", ".HDR", ".MHD", ".NHDR")
_63_BITS = 2**63 - 1
_DATA_NAME = re.compile(r"(.*?)\.(img|raw|zraw|dat|bin)(\.gz|\.bz2)?", re.IGNORECASE | re.DOTALL)
_DATA_LINE = re.compile(r"^(?:ElementDataFile\s*=|data ?file:)[ \t]*(.*)", re.MULTILINE | re.IGNORECASE)
_NUMBERED = re.compile(r"(.*%\d{0,2}d\S*)\s+(-?\d{1,6})\s+(-?\d{1,6})\s+(-?[1-9]\d*)(\s+\d)?")


def data_files(header: str) -> list[str]:
    """The files that hold the pixels of an Analyze, NIfTI, MetaImage or NRRD header, in order."""
    if pair := re.fullmatch(r"(.*)\.hdr(\.gz)?", header, re.IGNORECASE | re.DOTALL):
        names = [pair[1] + suffix for suffix in (".img", ".img.gz", ".IMG")]
        return [next(filter(os.path.exists, names), names[0])]
    with open(header, "rb") as file:
        text = os.fsdecode(file.read(1 << 20))
    line = _DATA_LINE.search(text)
    if not line or (name := line[1].strip()).upper() == "LOCAL":
        return []
    if name.split()[:1] == ["LIST"]:
        names = [entry.strip() for entry in text[line.end() :].splitlines() if entry.strip()]
    elif numbered := _NUMBERED.fullmatch(name):
        first, last, step = map(int, numbered.group(2, 3, 4))
        names = []
        for number in range(first, last + (1 if step > 0 else -1), step):
            names.append(numbered[1] % number)
            if not os.path.exists(os.path.join(os.path.dirname(header), names[-1])):
                break  # the first that is missing will be named
    else:
        names = [name]
    # A header from a stranger must not turn any file of this machine into pixels.
    folder = os.path.dirname(header)
    paths = [slashed(os.path.normpath(os.path.join(folder, name))) for name in names]
    if not all(lies_in(path, folder) for path in paths):
        raise Unreadable("the header names pixel data outside its own folder: move the data beside it")
    return paths


def header_of(path: str) -> str | None:
    """The name of the header whose pixels `path` holds, if there is one of the same stem."""
    if data := _DATA_NAME.fullmatch(path):
        for header in filter(os.path.isfile, (data[1] + suffix for suffix in HEADERS)):
            with suppress(OSError, ValueError, TypeError):
                if path in data_files(header):
                    return os.path.basename(header)
    return None


def stamp(path: str) -> tuple[int, int, int]:
    """The size, the time of last change in ns, and the `inode_of` a file together with its companions.

    All are 0 for a URL, or a file that cannot be reached: reading that will name the cause.
    """
    try:
        statuses = [os.stat(path)]
        if stat.S_ISDIR(statuses[0].st_mode):  # a series
            statuses += (os.lstat(f"{folder}/{name}") for folder, _, names in os.walk(path) for name in names)
    except OSError:
        return 0, 0, 0
    if path.endswith(HEADERS):
        with suppress(OSError, ValueError, TypeError):
            statuses += map(os.stat, data_files(path))
    size, modified = sum(each.st_size for each in statuses), max(each.st_mtime_ns for each in statuses)
    return size, modified, sum(map(inode_of, statuses)) & _63_BITS


def inode_of(status: os.stat_result) -> int:
    """Differs once another file has taken this one's name or content, even at the same size and time."""
    return (status.st_ino * 1_000_003 + status.st_ctime_ns) & _63_BITS
