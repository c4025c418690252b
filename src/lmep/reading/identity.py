"""Whose image it is."""

import re

from lmep.reading.frame import PatientSource

#: Where patients came from, in words.
PATIENT_SOURCES = {
    "group": "the label table",
    "BIDS": "BIDS names",
    "PatientID": "DICOM PatientID",
    "study": "studies with no patient ID",
    "series": "series or files with no patient ID",
}

# A folder such as "sub-set" is no subject: the label must hold a digit, or start a BIDS file name.
_SUBJECT = re.compile(r"(?<=[/\\])sub-(?:[a-zA-Z+]*[0-9][a-zA-Z0-9+]*(?=[/\\_.])|[a-zA-Z+]+(?=_[^/\\]*$))")
_PLACEHOLDER = re.compile(
    r"(anon|anonym|anonymous|anonymi[sz]ed|deidentified|removed|redacted|unknown|none|null|na|no|empty|dummy)?"
    r"(patient)?(id)?|0+|x+"
)


def patient_of(path: str, series: str, patient_id: str = "", study: str = "") -> tuple[str, PatientSource]:
    """The BIDS subject, else a real PatientID, else the study, else the series; and which it was."""
    if "sub-" in path and (subjects := _SUBJECT.findall(path)):
        return subjects[-1], "BIDS"
    if not _PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient_id).lower()):
        return patient_id, "PatientID"
    return (study, "study") if study else (series, "series")
