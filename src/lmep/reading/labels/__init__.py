"""Label tables, as cohorts keep them: `lines` loads, `headers` and `rows` interpret, and `naming` matches."""

from lmep.reading.labels.cohort import LabelTable, read_groups, read_labels
from lmep.reading.labels.headers import Columns
from lmep.reading.labels.rows import Annotation, Key, one_spelling

__all__ = ["Annotation", "Columns", "Key", "LabelTable", "one_spelling", "read_groups", "read_labels"]
