"""What is known about each labelled image: its label, its group, and which others are copies of it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from lmep.batch.duplicates import numbered
from lmep.items import Item
from lmep.reading.labels import one_spelling
from lmep.reading.patients import Patients

Protocol = Literal["grouped", "paper"]
Numbers = NDArray[np.intp]


@dataclass(frozen=True)
class GroundTruth:
    """Labels, groups and contents as numbers from 0, one of each for an image or annotated region."""

    names: list[str]  #: the labels' names, sorted
    labels: Numbers
    groups: Numbers
    contents: Numbers  #: equal for copies of one image

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        groups: Iterable[Hashable] | None = None,
        contents: Iterable[Hashable] | None = None,
    ) -> Self:
        """Number the items. Without groups or contents, each item has its own."""
        labels = list(map(one_spelling(labels).__getitem__, labels))
        names = sorted(set(labels))
        place = {name: number for number, name in enumerate(names)}
        own = range(len(labels))
        copies = numbered(own if contents is None else contents)
        joined = _join_copied_groups(numbered(own if groups is None else groups), copies)
        return cls(names, np.array([place[label] for label in labels], np.intp), joined, copies)

    @classmethod
    def from_items(cls, items: Sequence[Item], copies: Sequence[Hashable] | None = None) -> Self:
        """`copies` is equal for copies; by default, for the same pixels.

        Regions of one frame are no copies of each other: each may have a group of its own.
        """
        copies = copies or [item.digest or item.id for item in items]
        frames = Counter(copy for copy, _ in set(zip(copies, map(str, items), strict=True)))
        contents = [(copy,) if frames[copy] > 1 else row for row, copy in enumerate(copies)]
        return cls.of([item.label or "" for item in items], groups_of(items), contents)

    def take(self, rows: Numbers) -> "GroundTruth":
        """Some of the items. Labels keep their numbers."""
        groups, contents = (
            np.unique(each[rows], return_inverse=True)[1] for each in (self.groups, self.contents)
        )
        return GroundTruth(self.names, self.labels[rows], groups, contents)

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def group_count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def sizes(self) -> Numbers:
        """How many items have each label."""
        return np.bincount(self.labels, minlength=len(self.names))

    @cached_property
    def spread(self) -> Numbers:
        """How many groups each label occurs in."""
        pairs = np.unique(self.labels * self.group_count + self.groups)
        return np.bincount(pairs // self.group_count, minlength=len(self.names))

    def in_one_group(self) -> list[str]:
        """The labels that cannot be told from their group."""
        return [self.names[label] for label in np.flatnonzero(self.spread == 1)]

    def apart(self, rows: Numbers, others: Numbers) -> Numbers:
        """The `rows` that share neither a group nor their pixels with any of `others`."""
        same_group, same_pixels = (np.isin(each[rows], each[others]) for each in (self.groups, self.contents))
        return rows[~(same_group | same_pixels)]

    def candidates(self, protocol: Protocol) -> tuple[Numbers, Numbers]:
        """For each query, how many items could be returned, and how many of those have its label."""
        if protocol == "paper":
            return np.full(len(self), len(self)), self.sizes[self.labels]

        def outside(*same: Numbers) -> Numbers:
            groups, contents = self.groups, self.contents
            return (
                _peers(*same)
                - _peers(groups, *same)
                - _peers(contents, *same)
                + _peers(groups, contents, *same)
            )

        return outside(np.zeros_like(self.labels)), outside(self.labels)

    def copies_across(self, division: Numbers) -> list[list[int]]:
        """The sets of copies that lie on more than one side of `division`."""
        found: dict[int, list[int]] = {}
        for row in np.flatnonzero(_peers(self.contents) != _peers(self.contents, division)).tolist():
            found.setdefault(int(self.contents[row]), []).append(row)
        return list(found.values())


def groups_of(items: Sequence[Item]) -> list[str]:
    """Each item's patient, but one name for all the patients of whom it is unclear whether they are one."""
    names = {item.identity: item.patient for item in items}
    joined: dict[str, str] = {}
    for identities in Patients(names).inseparable():
        first, *others = {joined.get(names[each], names[each]): None for each in identities}
        joined = {name: first if to in others else to for name, to in joined.items()}
        joined |= dict.fromkeys(others, first)
    return [joined.get(item.patient, item.patient) for item in items]


def _peers(*columns: Numbers) -> Numbers:
    """For each row, the number of rows that equal it in all of `columns`, itself included."""
    key = np.ravel_multi_index(columns, [int(column.max()) + 1 for column in columns])
    _, kind, counts = np.unique(key, return_inverse=True, return_counts=True)
    return counts[kind]


def _join_copied_groups(groups: Numbers, contents: Numbers) -> Numbers:
    """Make one group of a scan and its export under another ID.

    A group joins the larger one that holds most of its images. Sharing any image would be too weak a test:
    one blank slice would join every patient to every other.
    """
    held = sorted(set(zip(groups.tolist(), contents.tolist(), strict=True)))
    size = Counter(group for group, _ in held)
    holder: dict[int, int] = {}
    for group, content in held:
        if size[group] > size[holder.setdefault(content, group)]:
            holder[content] = group
    shared = Counter((group, holder[content]) for group, content in held if holder[content] != group)
    home = np.arange(len(size))
    for group, larger in sorted(shared, key=lambda pair: (-size[pair[0]], pair[0])):
        if 2 * shared[group, larger] > size[group]:
            home[group] = home[larger]
    return numbered(home[groups].tolist())
