"""Find the files that a table means by a bare name, an ID or a patient."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from lmep.errors import LmepError
from lmep.reading.locations import stem

_WORD_END = re.compile(r"[_\-. ]")
_NUMBERED = re.compile(
    r"sub-([a-z0-9]+)|(?:patient|subject|case|slide|pat|pt|p)[_ -]?([0-9]+)(?![a-z0-9])", re.IGNORECASE
)
_SUBJECT, _FILE = -1, 10_000  # the places in a path that are no folder's depth


def loose(name: str) -> str:
    """`name` without what typing and spreadsheets change: letter case, and the zeros around a number."""
    name = unicodedata.normalize("NFC", name).casefold()
    number = name.removesuffix(".0")
    return number.lstrip("0") or "0" if number.isdecimal() else name


class Names:
    """Files, each with its source, found by the end of their path or by a folder that holds them."""

    def __init__(self, files: Mapping[str, str]) -> None:
        self._files = files

    def find(self, cell: str, accept: Callable[[str], bool]) -> list[str]:
        """The files or folders that `cell` fits best. Where several files do, `accept` may thin them out."""
        *folders, name = [part for part in re.split(r"[/\\]", cell) if part not in ("", ".")] or [""]
        above = list(map(loose, folders))
        for kind, paths in enumerate(self._by_name.get(loose(name), ())):
            paths = [path for path in paths if not above or _parts(path)[-len(above) - 1 : -1] == above]
            if len(paths) > 1 and kind < 2:
                paths = list(filter(accept, paths))
            exact = [path for path in paths if name in (own := os.path.basename(path), stem(own))]
            if paths:
                return exact or paths
        return []

    @cached_property
    def _by_name(self) -> dict[str, tuple[list[str], list[str], list[str]]]:
        """For each name, the files that have it, those that have it before their extension, and folders."""
        found: dict[str, tuple[list[str], list[str], list[str]]] = defaultdict(lambda: ([], [], []))
        seen = set()
        for path, source in self._files.items():
            folder, name = os.path.split(path)
            found[loose(name)][0].append(path)
            found[loose(stem(name))][1].append(path)
            while folder not in seen and len(folder) >= len(source):
                seen.add(folder)
                found[loose(os.path.basename(folder))][2].append(folder)
                folder = os.path.dirname(folder)
        return found


def patients_of(
    files: Mapping[str, str], patients: Iterable[str], patient_id: Callable[[str], str]
) -> dict[str, str]:
    """Which of `patients` each file belongs to, by its path from its source, else by its `patient_id`.

    A number is easily a slice's, a series' or a class's too. So it counts in the header first, and else only
    in the one place of the paths where numbers fit the table best.
    """
    spelled: dict[str, list[str]] = defaultdict(list)
    for patient in patients:
        spelled[loose(patient)].append(patient)

    def known(text: str) -> str:
        alike = spelled.get(loose(text), [])
        return text if text in alike else alike[0] if len(alike) == 1 else ""

    found: dict[str, str] = {}
    numbered: dict[int, dict[str, str]] = defaultdict(dict)
    unlisted, by_header = [], False
    for path, source in files.items():
        places = dict(_places(path, source, known))
        named = sorted({patient for patient in places.values() if not loose(patient).isdecimal()})
        own = "" if len(named) == 1 else patient_id(path)
        if patient := known(own) or (named[0] if len(named) == 1 else ""):
            found[path] = patient
            by_header = by_header or bool(own)
        elif named:
            raise LmepError(f"{path} fits the patients {' and '.join(named)}: add a column of paths")
        else:
            unlisted.append((path, own, places))
    for path, own, places in unlisted:
        if not (own and by_header):  # where the table goes by headers, this is someone else
            for place, patient in places.items():
                numbered[place][path] = patient
    names = [os.path.basename(path) for path in numbered.get(_FILE, ())]
    if len(set(names)) < len(names):
        del numbered[_FILE]  # 1.png in each of several folders is a slice

    def fit(place: int) -> tuple[int, int]:
        return len(numbered[place]) * len(set(numbered[place].values())), -place

    return found | (numbered[max(numbered, key=fit)] if numbered else {})


def _places(path: str, source: str, known: Callable[[str], str]) -> Iterator[tuple[int, str]]:
    """The patients that a path names, each with its place: a subject, a folder's depth, or the file."""
    top = os.path.dirname(os.path.dirname(path) if path == source else source)
    *folders, name = path[len(top) :].lstrip("/").split("/")
    for place, text in [*enumerate(folders), (_FILE, stem(name))]:
        # The longest beginning wins: P1_2 is P1's second scan, unless the table has a P1_2.
        starts = [text, *(text[: end.start()] for end in reversed(list(_WORD_END.finditer(text))))]
        if patient := next(filter(None, map(known, starts)), ""):
            yield place, patient
        elif (word := _NUMBERED.match(text)) and (patient := known(word[1] or word[2])):
            yield _SUBJECT, patient


def _parts(path: str) -> Sequence[str]:
    return [loose(part) for part in path.split("/")]
