"""Which of the files under the sources a run takes."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from lmep.batch.task import UNLABELLED, Task
from lmep.errors import BadOption, LmepError
from lmep.reading import (
    FIELDS,
    SKIPPED,
    Entry,
    Filter,
    LabelTable,
    Listing,
    Source,
    Where,
    is_url,
    locate,
    read_labels,
    walk,
)
from lmep.text import count

log = logging.getLogger("lmep")

Sources = Source | Iterable["Sources"]
TAGS = ("label", "group", "split")
_PATIENT_COLUMN = re.compile(r"(patient|subject|participant|slide)_?(id)?")


@dataclass
class Selection:
    """The sources of a run, and the options that choose among their images."""

    sources: list[str]  #: none lies in another
    named: set[str]  #: as given: a file among them is taken whole
    labels: LabelTable | None
    where: dict[str, list[str]]  #: by folded key
    skip: Sequence[str]
    everything: bool

    @classmethod
    def of(
        cls,
        sources: Sources,
        labels: LabelTable | Source | None = None,
        where: Where | None = None,
        skip: Sequence[str] = (),
        everything: bool = False,
        spell: Callable[[Source], str] = locate,
    ) -> "Selection":
        """Check the options, so that a mistake stops a run before it starts."""
        named = {_existing(source, spell(source)) for source in each(sources)}
        if isinstance(labels, str | os.PathLike):
            labels = read_labels(labels)
        wanted = Filter(where)
        check_keys(wanted, [*FIELDS, *((*TAGS, *labels.columns) if labels else ())])
        outermost = sorted(path for path in named if named.isdisjoint(parents(path)))
        return cls(
            outermost, named, labels, wanted.values, [skip] if isinstance(skip, str) else skip, everything
        )

    def listings(self, source: str) -> Iterator[Listing]:
        # A server filters by its own headers, so it is not asked about what the label table may overrule.
        overruled = ("patient", *self.labels.columns) if self.labels else ()
        where = {key: values for key, values in self.where.items() if key not in overruled}
        failure = ""
        for listing in walk(source, skip=self.skip, where=where):
            # A list of studies that was cut short is followed by those that it did give.
            failure = listing.error if listing.folder == source else ""
            yield listing
        if failure:
            raise LmepError(f"cannot list {source}: {failure}")

    def task(self, path: str, entry: Entry) -> Task | None:
        """The task for a file, or None if the label table does not list it."""
        annotations = self.labels.annotations(path) if self.labels else UNLABELLED
        if not annotations:
            return None
        everything = self.everything or path in self.named
        named = everything or bool(self.labels and self.labels.names(path))
        aside = "" if named and entry.aside != SKIPPED else entry.aside
        return Task(path, entry.size, entry.modified, annotations, everything, aside)

    def remark_on_labels(self) -> None:
        """Say what in the label table is unlikely to be meant."""
        if not self.labels:
            return
        if missing := self.labels.missing:
            log.warning("The label table lists %s: %s", count(len(missing), "missing path"), some(missing))
        patients = [column for column in self.labels.columns if _PATIENT_COLUMN.fullmatch(column)]
        if patients and not any(row.group for rows in self.labels.rows.values() for row in rows):
            log.warning(
                "The label table's column %s serves only --where: name it group to make it the patient.",
                patients[0],
            )


def check_keys(where: Filter, known: Sequence[str]) -> None:
    for key in where.keys:
        if key not in known:
            raise BadOption(f"there is no '{key}' to filter on: use one of {', '.join(known)}")


def each(sources: Sources) -> Iterator[Source]:
    """The paths, whether given alone or in lists."""
    if isinstance(sources, str | os.PathLike):
        yield sources
    else:
        for inner in sources:
            yield from each(inner)


def some(paths: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(paths[:10]) + (", ..." if len(paths) > 10 else "")


def lies_in(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def parents(path: str) -> Iterator[str]:
    """The folders that hold `path`, the nearest first."""
    while (parent := os.path.dirname(path)) != path:
        yield (path := parent)


def _existing(source: Source, path: str) -> str:
    if not is_url(path) and not os.path.lexists(path):
        raise LmepError(f"{source} does not exist: check the path, and that its drive is mounted")
    return path
