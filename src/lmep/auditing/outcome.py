"""The result of an audit, in words, as JSON and as a label table."""

import html
import os
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from lmep import output
from lmep.auditing.findings import CopySet, Outlier, Shortcut, SuspectLabel
from lmep.auditing.group_table import label_table
from lmep.auditing.input_rows import InputRows
from lmep.batch.duplicates import Numbers
from lmep.collection import Collection
from lmep.learning.notes import Note
from lmep.reading.locations import absolute
from lmep.records import write_csv
from lmep.text import count, printable

GROUPS = output.Kind(
    "an audit's label table", output.begins(rb"(path,)?label,group,copy_set[,\n]"), editable=True
)
AUDIT = output.Kind("an audit", output.begins(rb"\s*<!doctype html>.*<title>Audit of a collection</title>"))


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """What `audit` found. Printing it gives a summary.

    Parameters
    ----------
    collection : Collection
        What was audited. A finding's `row` or `rows` count in it.
    copies : list of CopySet
        Each has `items`, `rows`, `exact`, `slices` and `crosses`. Those that cross labels, splits or patients
        come first.
    suspect_labels : list of SuspectLabel
        Each has `item`, `row`, `suggested` and `score`; the most doubtful first.
    outliers : list of Outlier
        Each has `item`, `row`, `reason` and `score`; the worst first.
    shortcuts : list of Shortcut
        Each has `column`, `accuracy`, `chance` and `example`.
    notes : list
    copy_groups, groups : arrays
        A number for each row: equal for copies, and for all that copies and patients join. The second suits
        scikit-learn's `GroupKFold`.
    given : optional
        The rows of the input, for `write_groups`.

    Returns
    -------
    Audit

    Examples
    --------
    >>> found = lmep.audit("lmep-demo/images", labels="lmep-demo/labels.csv")
    >>> found.copies, found.suspect_labels[0].item.label
    ([], 'cell')
    """

    collection: Collection
    copies: list[CopySet]
    suspect_labels: list[SuspectLabel]
    outliers: list[Outlier]
    shortcuts: list[Shortcut]
    notes: list[Note]
    copy_groups: Numbers = field(repr=False)
    groups: Numbers = field(repr=False)
    given: InputRows = field(default_factory=InputRows, repr=False)

    @property
    def labelled(self) -> bool:
        """Whether there are two labels or more, as suspect labels and shortcuts need."""
        return len({item.label for item in self.collection.items} - {None}) > 1

    @property
    def root(self) -> str:
        """The folder that holds all the files, with its closing slash."""
        paths = [item.path for item in self.collection.items]
        return os.path.commonprefix(paths).rpartition("/")[0] + "/"  # noqa: RUF071

    def summary(self) -> dict[str, str]:
        """A sentence on each kind of finding.

        Returns
        -------
        dict
            By the kind's title.

        Examples
        --------
        >>> lmep.audit("lmep-demo/images/retina").summary()["Suspect labels"]
        'not sought, as that needs two labels.'
        """
        copied = sum(len(found.rows) * found.slices for found in self.copies)
        copies = f"{copied:,} of {count(len(self.collection), 'image')}, in {count(len(self.copies), 'set')}."
        crossing = Counter(name for found in self.copies for name in found.crosses)
        if crossing:
            copies += (
                f" Sets that cross {', '.join(f'{name}: {number:,}' for name, number in crossing.items())}."
            )
        reasons = Counter(found.reason for found in self.outliers).most_common()
        shortcuts = [f"{found.column} ({found.accuracy:.0%})" for found in self.shortcuts]
        said = {
            "Copies": self.copies and copies,
            "Suspect labels": self.suspect_labels
            and f"{len(self.suspect_labels):,}, the most doubtful first.",
            "Outliers": reasons and ", ".join(f"{number:,} {reason}" for reason, number in reasons) + ".",
            "Shortcuts": shortcuts
            and f"{', '.join(shortcuts)}; chance gives {self.shortcuts[0].chance:.0%}.",
        }
        unsought = () if self.labelled else ("Suspect labels", "Shortcuts")
        return {
            name: str(
                text or ("not sought, as that needs two labels." if name in unsought else "none found.")
            )
            for name, text in said.items()
        }

    def to_json(self) -> dict[str, Any]:
        """All findings, as JSON can hold them.

        Returns
        -------
        dict
            What ``lmep audit --format json`` prints.

        Examples
        --------
        >>> lmep.audit("lmep-demo/images/retina").to_json()["images"]
        16
        """
        kinds = "copies", "suspect_labels", "outliers", "shortcuts"
        return {
            "images": len(self.collection),
            **{kind: [found.record() for found in getattr(self, kind)] for kind in kinds},
            "notes": [str(note) for note in self.notes],
        }

    def write_groups(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write a label table of all images, whose `group` joins copies and patients.

        It keeps every row of the table that was audited, also those whose image was skipped or is missing.

        Parameters
        ----------
        path : path
            The CSV file. Its column `copy_set` is the same for an image and its copies.
        force : bool
            Replace a file that is no such table.

        Examples
        --------
        >>> lmep.audit("lmep-demo/images/retina").write_groups("groups.csv")
        """
        rows, columns = label_table(self, os.path.dirname(absolute(path)))
        with (
            output.writing(path, GROUPS, force=force) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            write_csv(rows, columns, file)

    def write_report(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write one HTML file with pictures and a map. It holds images, file names and patient IDs.

        Parameters
        ----------
        path : path
        force : bool
            Replace a file that is no audit.

        Examples
        --------
        >>> lmep.audit("lmep-demo/images/retina").write_report("audit.html")
        """
        from lmep.auditing.page import render

        with output.writing(path, AUDIT, force=force) as scratch:
            scratch.write_text(render(self), "utf-8")

    def __repr__(self) -> str:
        lines = [f"{name}: {text}" for name, text in self.summary().items()]
        return "\n".join(map(printable, [f"Audited {count(len(self.collection), 'image')}.", *lines]))

    def _repr_html_(self) -> str:
        return "<br>".join(map(html.escape, repr(self).splitlines()))
