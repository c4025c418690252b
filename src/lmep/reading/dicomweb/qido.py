"""List a server's instances, study by study and series by series, which every QIDO-RS server supports."""

import logging
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import requests

from lmep.errors import Unreadable, needs_extra
from lmep.reading.dicomweb.connection import Address, Connection, Unreachable, connection
from lmep.reading.filters import Filter, Where, date_range

logging.getLogger("dicomweb_client").addHandler(logging.NullHandler())

PAGE = 1000

Match = dict[str, Any]

_UID_TAGS = {"studies": "0020000D", "series": "0020000E", "instances": "00080018"}
_FIELD_TAGS = {
    "studies": {"study": "0020000D", "study_date": "00080020"},
    "series": {"series": "0020000E", "modality": "00080060", "series_description": "0008103E"},
    "instances": {},
}
_UID = re.compile(r"[0-9A-Za-z][0-9A-Za-z._-]*")


def list_series(url: str, where: Where) -> Iterator[tuple[str, list[str], str]]:
    """Each series under `url`: the URL of its instances, their UIDs, and why there may be more."""
    address, wanted = Address.of(url), Filter(where)
    server = connection(address.service)
    server.forgive()

    def below(folder: str, uids: list[str]) -> Iterator[tuple[str, list[str], str]]:
        level = ("studies", "series", "instances")[len(uids)]
        named = address[1 + len(uids)]
        found, error = ([named], "") if named else _search(server, level, uids, wanted)
        if level == "instances":
            yield f"{folder}/instances", found, error
            return
        if error or not (found or uids):
            yield folder, [], error
        for uid in found:
            yield from below(f"{folder}/{level}/{uid}", [*uids, uid])

    try:
        yield from below(address.service, [])
    except Unreachable as error:
        yield url, [], str(error)


def _search(server: Connection, level: str, parents: list[str], wanted: Filter) -> tuple[list[str], str]:
    """The sorted UIDs of what may match, and why there may be more."""
    matches: dict[str, bool] = {}
    offset, error = 0, ""
    try:
        # A short page does not mean the last: only an empty one does.
        while True:
            page, more = server.attempt(partial(_page, server, level, parents, _query(level, wanted), offset))
            known = len(matches)
            for match in page:
                texts = {key: _text(match, tag) for key, tag in _FIELD_TAGS[level].items()}
                fits = all(wanted.accepts(key, text) for key, text in texts.items() if text)
                matches[_text(match, _UID_TAGS[level])] = fits
            if len(matches) == known:
                if page and (more or len(page) == PAGE):
                    error = f"the server lists only {known:,} {level} and cannot page: narrow it with --where"
                break
            offset += len(page)
    except Unreachable:
        raise
    except Unreadable as failure:
        error = str(failure)
    if not all(map(_UID.fullmatch, matches)):
        error = error or f"the server lists {level} with no valid UID"
    return sorted(uid for uid, fits in matches.items() if fits and _UID.fullmatch(uid)), error


def _page(
    server: Connection,
    level: str,
    parents: list[str],
    query: dict[str, str],
    offset: int,
    session: requests.Session,
) -> tuple[list[Match], bool]:
    """One page of matches, and whether the server warns that it has more."""
    with needs_extra("pacs", "Listing a DICOMweb server"):  # slow to import, and retrieval does without it
        from dicomweb_client import DICOMwebClient

    warnings: list[str] = []
    client = DICOMwebClient(
        server.service,
        session,
        callback=lambda response, **_: warnings.append(response.headers.get("Warning", "")),
        permissive_uid=True,
        timeout=server.timeout,
    )
    client.set_http_retry_params(retry=False)
    try:
        page = getattr(client, f"search_for_{level}")(
            *parents, search_filters=query, limit=PAGE, offset=offset
        )
    finally:
        session.hooks = requests.hooks.default_hooks()
    if not isinstance(page, list) or not all(isinstance(match, dict) for match in page):
        raise requests.JSONDecodeError("not a list of matches", "", 0)
    return page, any("additional results" in warning for warning in warnings)


def _query(level: str, wanted: Filter) -> dict[str, str]:
    """Those conditions that a server is sure to match at least as widely as `Filter` does."""
    single = {
        key: values[0]
        for key, values in wanted.values.items()
        if len(values) == 1 and values[0] and not {"*", "?", ",", "\\"} & set(values[0])
    }
    modality = single.get("modality", "").upper()
    query = {"Modality": modality, "SeriesInstanceUID": single.get("series", "")} if level == "series" else {}
    if level == "studies":
        query = {
            "ModalitiesInStudy": modality,
            "PatientID": single.get("patient", ""),
            "StudyInstanceUID": single.get("study", ""),
            "StudyDate": "-".join(date_range(single["study_date"])) if "study_date" in single else "",
        }
    return {keyword: value for keyword, value in query.items() if value}


def _text(match: Match, tag: str) -> str:
    element = match.get(tag)
    values = element.get("Value") if isinstance(element, dict) else None
    return str(values[0] or "").strip("\0 ") if isinstance(values, list) and values else ""
