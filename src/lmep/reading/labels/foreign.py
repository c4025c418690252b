"""Find the files that a table names by their absolute paths on another machine, or before a move."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from lmep.reading.labels.naming import loose
from lmep.reading.locations import locate, parents

_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_SPLIT = re.compile(r"(train|test|val)(ing|id|idation)?(?![a-z])", re.IGNORECASE)


def has_foreign_drive(path: str) -> bool:
    return bool(_DRIVE.match(path)) and not os.path.isabs(path)


class Relocation:
    """Where the `lost` paths are among `files`, each of which comes with its source.

    A path means the one file or folder that shares its longest ending. What comes before that ending is a
    folder that has moved. All below it have moved alike, so a file that is missing there takes no namesake.
    """

    def __init__(self, lost: Collection[str], files: Mapping[str, str]) -> None:
        claims: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for path, (file, parts) in _by_ending(lost, _with_folders(files) if lost else (), 1).items():
            claims[file].append((parts, path))
        matches = {}
        for file, rivals in claims.items():
            *others, (parts, path) = sorted(rivals)
            if (not others or others[-1][0] < parts) and not _across_splits(path, file, parts):
                matches[path] = file, path.rsplit("/", parts)[0], file.rsplit("/", parts)[0]
        moved = {old for _, old, _ in matches.values()}
        self._files: dict[str, str] = {}
        self._folders: dict[str, set[str]] = defaultdict(set)
        for path, (file, old, new) in matches.items():
            if moved.isdisjoint(_above(old)):
                self._files[path] = file
                self._folders[old].add(new)

    def find(self, path: str) -> str:
        """The place of a lost path, or of any other that has moved with them; '' if it has none."""
        if path in self._files:
            return locate(self._files[path])
        places = {new + path.removeprefix(old) for old in _above(path) for new in self._folders.get(old, ())}
        found = list(filter(os.path.exists, places))
        return locate(found[0]) if len(found) == 1 else ""


def _across_splits(path: str, file: str, parts: int) -> bool:
    """Whether the folders before their last `parts` name two splits, as in train/1.png and test/1.png."""
    found = (_SPLIT.match(os.path.basename(each.rsplit("/", parts)[0])) for each in (path, file))
    return len({split[1].lower() for split in found if split}) == 2


def _above(path: str) -> list[str]:
    """The folders that hold `path`, with the root as the empty text before its first slash."""
    return [folder.rstrip("/") for folder in parents(path)]


def _with_folders(files: Mapping[str, str]) -> set[str]:
    found = set(files)
    for path, source in files.items():
        for folder in parents(path):
            if folder in found or len(folder) < len(source):
                break
            found.add(folder)
    return found


def _by_ending(lost: Iterable[str], files: Iterable[str], depth: int) -> dict[str, tuple[str, int]]:
    """For each path, the one file with its longest ending, and the number of parts in that.

    All of them agree in the last `depth` - 1 parts.
    """
    by_name: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, paths in enumerate((lost, files)):
        for path in paths:
            if len(parts := path.split("/")) > depth:
                by_name[loose(parts[-depth])][side].append(path)
    found: dict[str, tuple[str, int]] = {}
    for some, fitting in by_name.values():
        if some and fitting:
            found |= dict.fromkeys(some, (fitting[0], depth)) if len(fitting) == 1 else {}
            found |= _by_ending(some, fitting, depth + 1)
    return found
