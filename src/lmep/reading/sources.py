"""List the files of a source, without opening them."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from lmep.output import Folder
from lmep.reading.companions import HEADERS, inode_of, stamp
from lmep.reading.filters import Where
from lmep.reading.limits import FOLDER_DEPTH
from lmep.reading.locations import Source, absolute, is_url, lies_in, locate, slashed

MASK = "mask"
SKIPPED = "matches `skip`"

CATALOGUE = "catalogue.sqlite"  #: the file that marks a folder as an index
# These hold copies, thumbnails, deleted files or the sample images of libraries.
_TOOL_FOLDER = re.compile(
    r"\.(git|hg|svn|ipynb_checkpoints|thumbnails|snapshots?|trash(es|-\d+)?)"
    r"|\$recycle\.bin|#recycle|@eadir|site-packages"
)

_VOLUME = r"\.(nii|nrrd|nhdr|mh[ad]|hdr)(\.gz)?"
_NOT_A_CLASS = r"(?!(.*[_ -])?(no|non|with|without)[_ -](mask|seg))"
_MASK_FILE = re.compile(
    rf"{_NOT_A_CLASS}.*[_.-](masks?|brainmask|seg|dseg|probseg|segmentation)([_-]\d{{1,2}})?(\.\w+)?(\.gz)?"
    rf"|(mask|seg|segmentation|labels?)([_-]?\d+)?{_VOLUME}|.*[_-](labels?|gt|msk){_VOLUME}"
    r"|mask[_-]?\d+\.\w+"
)
_MASK_FOLDER = re.compile(
    rf"masks|segmentations?|labels(tr|ts|va|val)|{_NOT_A_CLASS}.*[_ -](masks?|segs?|dseg|segmentations?)"
)
# These could name a class ("seg" is a kind of neutrophil), so they count only beside a folder of images.
_DOUBTFUL_FOLDER = re.compile(r"mask|segs?|labels?|gt|ground[_ -]?truth")
_IMAGE_FOLDER = re.compile(r"images?(tr|ts)?|imgs?|volumes?|scans?")


class Entry(NamedTuple):
    """A file, or a DICOMweb instance. Its size and time of change (ns) cover its companions too."""

    name: str
    size: int
    modified: int
    inode: int
    aside: str = ""  #: `MASK` or `SKIPPED`, if its path says so


class Listing(NamedTuple):
    """The files directly in one folder. `error` says why there may be more."""

    folder: str
    entries: list[Entry]
    error: str = ""


def walk(source: Source, *, skip: Iterable[str] = (), where: Where | None = None) -> Iterator[Listing]:
    """List every folder of `source`, in sorted order, following links once and passing over indexes.

    Parameters
    ----------
    source
        A file, a folder or a DICOMweb URL.
    skip
        Globs. One that matches a file or folder, by name or by any tail of its path, marks it `SKIPPED`.
    where
        Narrows what a DICOMweb server lists. The caller still has to filter.
    """
    root, globs = absolute(source), [skip] if isinstance(skip, str) else list(skip)
    skipped = _skip_rule(root, globs)
    if is_url(root):
        from lmep.reading.dicomweb import list_series

        for series, names, error in list_series(root, where or {}):
            asides = [SKIPPED if skipped and skipped(f"{series}/{name}") else "" for name in names]
            yield Listing(series, [Entry(n, 0, 0, 0, a) for n, a in zip(names, asides, strict=True)], error)
    elif os.path.lexists(root) and not os.path.isdir(root):
        folder, name = os.path.split(root)
        skipped = _skip_rule(folder, globs)
        yield Listing(folder, [Entry(name, *stamp(root), SKIPPED if skipped and skipped(root) else "")])
    else:
        yield from _walk_folders(root, skipped)


def _skip_rule(root: str, globs: list[str]) -> Callable[[str], object] | None:
    """Tests a path below `root`. What lies above does not count, so "*old*" spares /data/old/scans."""
    patterns = []
    for glob in globs:
        from_here = slashed(os.path.abspath(glob)).removeprefix(root)  # as a shell would take it
        spellings = {slashed(glob).removeprefix("**/"), from_here}
        patterns += [fnmatch.translate(spelling.strip("/")) for spelling in spellings]
    rule = re.compile(f"(?s:.*/)?(?:{'|'.join(patterns)})")
    return (lambda path: rule.match(path, len(root))) if globs else None


def _walk_folders(root: str, skipped: Callable[[str], object] | None) -> Iterator[Listing]:
    seen: set[tuple[int, int]] = set()
    pending = [(root, "", 0)]
    while pending:
        folder, aside, depth = pending.pop()
        if depth > FOLDER_DEPTH:
            yield Listing(folder, [], f"too deep: the limit is {FOLDER_DEPTH} folders below a source")
            continue
        try:
            status = os.stat(folder)
            if status.st_ino and (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            entries, folders = _scan(folder, aside)
        except OSError as error:
            yield Listing(folder, [], (error.strerror or str(error)).lower())
            continue
        if folder != root and os.path.exists(f"{folder}/{CATALOGUE}"):
            continue
        if skipped:
            entries = [e._replace(aside=SKIPPED) if skipped(f"{folder}/{e.name}") else e for e in entries]
        yield Listing(folder.rstrip("/") or folder, entries)  # the top of a drive ends in a slash
        beside_images = any(_IMAGE_FOLDER.fullmatch(child.name.lower()) for child in folders)
        for child in reversed(folders):
            name, path = child.name.lower(), slashed(child.path)
            if _TOOL_FOLDER.fullmatch(name) or (child.is_symlink() and _leads_back(path, root)):
                continue
            masks = _MASK_FOLDER.fullmatch(name) or (beside_images and _DOUBTFUL_FOLDER.fullmatch(name))
            inherited = aside or (MASK if masks else "")
            pending.append((path, SKIPPED if skipped and skipped(path) else inherited, depth + 1))


def _scan(folder: str, aside: str) -> tuple[list[Entry], list[os.DirEntry[str]]]:
    with os.scandir(folder) as children:
        found = sorted(children, key=attrgetter("name"))
    entries, folders, new = [], [], tuple.__new__
    for child in found:  # the loop that every unchanged file of a collection goes through
        try:
            if child.is_dir():
                folders.append(child)
                continue
            status = child.stat()
            entries.append(
                new(Entry, (child.name, status.st_size, status.st_mtime_ns, inode_of(status), aside))
            )
        except OSError:  # such as a broken link; reading it will name the cause
            entries.append(Entry(child.name, 0, 0, 0, aside))
    names = "/".join([entry[0] for entry in entries]).lower()
    if Folder.LIST in names:
        entries = [entry for entry in entries if entry.name != Folder.LIST]
    if any(hint in names for hint in ("mask", "msk", "seg", "label", "gt.", "hdr", ".mhd")):
        entries = [_looked_at(folder, entry) for entry in entries]
    return entries, folders


def _looked_at(folder: str, entry: Entry) -> Entry:
    if entry.name.endswith(HEADERS):
        entry = Entry(entry.name, *stamp(f"{folder}/{entry.name}"), entry.aside)
    if not entry.aside and _MASK_FILE.fullmatch(entry.name.lower()):
        entry = entry._replace(aside=MASK)
    return entry


def _leads_back(link: str, root: str) -> bool:
    """Whether a linked folder lies in `root`, and so is listed anyway, or holds it."""
    link, root = locate(link), locate(root)
    return lies_in(link, root) or lies_in(root, link)
