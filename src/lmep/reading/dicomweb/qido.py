"""List a server's instances, study by study and series by series, and notice when it holds some back."""

import os
import re
import string
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta
from typing import Any
from urllib.parse import quote, urlencode

import requests

from lmep.errors import Unreadable
from lmep.reading.dicomweb.connection import Connection, Unreachable, connection
from lmep.reading.filters import Filter, Where, date_range
from lmep.reading.locations import Address

PAGE = 200  #: the most that Azure allows

Match = dict[str, Any]
Matches = dict[str, Match]  #: by UID

_LEVELS = ("studies", "series", "instances")
_UID_TAGS = ("0020000D", "0020000E", "00080018")
_COUNT_TAGS = ("00201206", "00201209", "")  #: of the series in a study, and the instances in a series
_DATE, _PATIENT = "00080020", "00100020"
_FIELD_TAGS: tuple[dict[str, str], ...] = (
    {"study": "0020000D", "study_date": _DATE},
    {"series": "0020000E", "modality": "00080060", "series_description": "0008103E"},
    {},
)
_UID = re.compile(r"[0-9A-Za-z][0-9A-Za-z._-]*")
_MORE = re.compile(r"additional\s+results|exceeded the maximum", re.IGNORECASE)
_REMEDY = "raise its limit on results (LimitFindResults and LimitFindInstances in Orthanc)"


def list_series(url: str, where: Where) -> Iterator[tuple[str, list[str], str]]:
    """Each series under `url`: the URL of its instances, their UIDs, and why there may be more."""
    address, wanted = Address.of(url), Filter(where)
    server = connection(address.service)
    server.forgive()

    def below(folder: str, depth: int, parent: Match) -> Iterator[tuple[str, list[str], str]]:
        level, named = _LEVELS[depth], address[1 + depth]
        if named:
            matches, error = {named: {} if address.instance else _named(server, folder, depth, named)}, ""
        else:
            matches, error = _children(server, folder, depth, parent, wanted)
        if not all(map(_UID.fullmatch, matches)):
            error = error or f"the server lists {level} with no valid UID"
        found = sorted(uid for uid in matches if _UID.fullmatch(uid) and _fits(matches[uid], depth, wanted))
        if level == "instances":
            yield f"{folder}/instances", found, error
            return
        if error or not (found or depth):
            yield folder, [], error
        for uid in found:
            yield from below(f"{folder}/{level}/{uid}", depth + 1, matches[uid])

    try:
        yield from below(address.service, 0, {})
    except Unreachable as error:
        yield url, [], str(error)


def _named(server: Connection, folder: str, depth: int, uid: str) -> Match:
    """What the server says of a study or series that the URL names: how much it holds."""
    matches, _ = _search(server, folder, depth, {("StudyInstanceUID", "SeriesInstanceUID")[depth]: uid})
    return matches.get(uid, {})


def _children(
    server: Connection, folder: str, depth: int, parent: Match, wanted: Filter
) -> tuple[Matches, str]:
    """All that lies directly below `folder`, and why there may be more."""
    if not depth:
        return _studies(server, folder, _study_query(wanted))
    matches, error = _search(server, folder, depth, {})
    stated = _text(parent, _COUNT_TAGS[depth - 1])
    expected = int(stated) if stated.isdecimal() else 0
    if len(matches) < expected or (error and matches):
        matches |= (described := _from_metadata(server, folder, depth))
        error = "" if len(described) >= len(matches) else error
    if len(matches) < expected:
        error = error or f"the server lists only {len(matches):,} of {expected:,} {_LEVELS[depth]}: {_REMEDY}"
    return matches, error


def _from_metadata(server: Connection, folder: str, depth: int) -> Matches:
    """The series or instances that WADO-RS knows of. It is slower than a search, but has no limit."""
    try:
        instances, _ = _get(server, f"{folder}/metadata", {})
    except Unreachable:
        raise
    except Unreadable:
        return {}
    uids = [_text(each, _UID_TAGS[depth]) for each in instances]
    counts = Counter(uids)
    return {
        uid: each | {_COUNT_TAGS[1]: {"Value": [counts[uid]]}}
        for uid, each in zip(uids, instances, strict=True)
    }


def _studies(server: Connection, service: str, query: dict[str, str]) -> tuple[Matches, str]:
    """No count of studies exists. But a server that stops at a limit gives others to a narrower search."""
    matches, error = _search(server, service, 0, query)
    for narrower in () if error or len(matches) < 2 else _partition(matches, query):
        some, failure = _search(server, service, 0, query | narrower)
        if failure or (some.keys() == matches.keys() and "PatientID" in narrower and _patients_differ(some)):
            break  # it does not know this kind of search
        if others := some.keys() - matches.keys():
            matches, error = _search(server, service, 0, query)  # they may have arrived just now
            if others - matches.keys():
                return (
                    matches,
                    f"the server lists only {len(matches):,} studies: narrow `where`, or {_REMEDY}",
                )
    return matches, error


def _partition(studies: Matches, query: dict[str, str]) -> Iterator[dict[str, str]]:
    """Searches that together cover the whole, while each leaves out some of `studies` if that can be done."""
    dates = sorted(_text(study, _DATE) for study in studies.values())
    try:
        middle = date.fromisoformat(dates[len(dates) // 2])
        before, day, after = (f"{middle + timedelta(days):%Y%m%d}" for days in (-1, 0, 1))
    except (ValueError, OverflowError):
        dates = [""]
    else:
        first, last = query.get("StudyDate", "18000101-29991231").split("-")
        spans = (first, before), (day, day), (after, last)
        yield from ({"StudyDate": f"{start}-{end}"} for start, end in spans if start <= end)
    # Anonymised studies often have one date, or none.
    patients = [_text(study, _PATIENT) for study in studies.values()]
    if dates[0] in ("", dates[-1]) and "PatientID" not in query and any(patients):
        shared = len(os.path.commonprefix(patients)) if _patients_differ(studies) else 0  # noqa: RUF071
        for letter in string.digits + string.ascii_letters:
            yield {"PatientID": f"{'?' * shared}{letter}*"}


def _patients_differ(studies: Matches) -> bool:
    return len({_text(study, _PATIENT).lower() for study in studies.values()}) > 1


def _search(server: Connection, folder: str, depth: int, query: dict[str, str]) -> tuple[Matches, str]:
    """Every page of a search, and why there may be more."""
    url, offset, promised = f"{folder}/{_LEVELS[depth]}", 0, False
    matches: Matches = {}

    def add(page: list[Match]) -> bool:
        known = len(matches)
        matches.update((_text(match, _UID_TAGS[depth]), match) for match in page)
        return len(matches) > known

    try:
        # A short page does not mean the last: only an empty one does.
        while True:
            page, more = _get(server, url, query | {"limit": str(PAGE), "offset": str(offset)})
            if not add(page):
                break
            offset, promised = offset + len(page), more and len(page) < PAGE
        if len(page) == PAGE:  # it ignores the offset, but may give everything at once
            page, more = _get(server, url, query)
            promised = not add(page) or more
    except Unreachable:
        raise
    except Unreadable as failure:
        return matches, str(failure)
    cut = f"the server lists only {len(matches):,} {_LEVELS[depth]} and cannot page: narrow `where`"
    return matches, cut if promised else ""


def _get(server: Connection, url: str, query: dict[str, str]) -> tuple[list[Match], bool]:
    """The matches in one answer, and whether the server warns that it has more."""

    def request(session: requests.Session) -> tuple[list[Match], bool]:
        headers = {"Accept": "application/dicom+json, application/json"}
        params = urlencode(query, safe="*?/:", quote_via=quote)  # some versions of Orthanc decode nothing
        response = session.get(url, params=params, headers=headers, timeout=server.timeout)
        response.raise_for_status()
        response.encoding = "utf-8"
        page = response.json() if response.content else []
        page = [page] if isinstance(page, dict) else page
        if not isinstance(page, list) or not all(isinstance(match, dict) for match in page):
            raise requests.JSONDecodeError("not a list of matches", "", 0)
        return page, bool(_MORE.search(response.headers.get("Warning", "")))

    return server.attempt(request)


def _study_query(wanted: Filter) -> dict[str, str]:
    """Those conditions that a server is sure to match at least as widely as `Filter` does."""
    single = {
        key: values[0]
        for key, values in wanted.values.items()
        if len(values) == 1 and values[0] and not {"*", "?", ",", "\\"} & set(values[0])
    }
    query = {
        "ModalitiesInStudy": single.get("modality", "").upper(),
        "PatientID": single.get("patient", ""),
        "StudyInstanceUID": single.get("study", ""),
        "StudyDate": "-".join(date_range(single["study_date"])) if "study_date" in single else "",
    }
    return {keyword: value for keyword, value in query.items() if value}


def _fits(match: Match, depth: int, wanted: Filter) -> bool:
    texts = {key: _text(match, tag) for key, tag in _FIELD_TAGS[depth].items()}
    return all(wanted.accepts(key, text) for key, text in texts.items() if text)


def _text(match: Match, tag: str) -> str:
    element = match.get(tag)
    values = element.get("Value") if isinstance(element, dict) else None
    return str(values[0] or "").strip("\0 ") if isinstance(values, list) and values else ""
