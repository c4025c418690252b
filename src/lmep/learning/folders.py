"""Labels from first-level subfolders, where their names can be classes."""

import re

from lmep.errors import LmepError
from lmep.reading import FrameInfo

_SOMEONE = "a patient, study or series"
_NOT_CLASSES = {
    "a kind of file": r"""
        (images?|imgs?|masks?|labels?|annotations?|segmentations?) ([-_ ]?(tr|ts|train|test|val))?
        | data(set)? | raw(data)? | sourcedata | derivatives | scans? | slices | tiles | patches | volumes
        | dicoms? | dcm | nifti | png | jpe?g | tiff?""",
    "a split": r"""
        (train(ing)?|test(ing)?|val(id(ation)?)?|dev|holdout) ([-_ ]?(set|data|images?))?
        | (fold|split|batch) [-_ ]?\d+""",
    _SOMEONE: r"""
        (sub|ses)-[a-z]*\d\w* | (lidc-idri|tcga)-.+ | (pa|s|st|se) [-_ ]?\d{3,} | p [-_ ]?(0\d+|\d{3,})
        | (patient|pat|pt|subject|subj|sub|case|id|study|series|scan|exam|slide) [-_ ]?\d\w*
        | \d+(\.\d+){3,} | \d{5,} | \d{4}-\d\d-\d\d""",
}
_PATTERNS = {kind: re.compile(names, re.IGNORECASE | re.VERBOSE) for kind, names in _NOT_CLASSES.items()}


def folder_label(root: str, info: FrameInfo) -> str:
    """The first-level subfolder of `root` that holds a frame, or '' if it lies in none."""
    name, inside, _ = info.path.removeprefix(root.rstrip("/") + "/").partition("/")
    if not inside or not name:
        return ""
    kinds = [kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(name)]
    if kinds or name in (info.patient, info.study, info.series):
        raise LmepError(
            f"the subfolder '{name}' names {kinds[0] if kinds else _SOMEONE}, not a class: "
            "give a table of path,label with --labels, or a folder that has one subfolder for each class"
        )
    return name
