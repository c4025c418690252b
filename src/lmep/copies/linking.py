"""Decide which proposed pairs are copies, and join them.

The next slice of a scan agrees with an image more than the next frame of an ultrasound clip does, yet only
the frame is a copy. So sections through a body must agree in their finest detail, and textures need not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmep.copies.comparison import Agreement, compare
from lmep.copies.grouping import Groups
from lmep.copies.proposals import FEWEST, LOOKS_ALIKE, Proposal, partners, propose
from lmep.copies.thumbnails import SIDE, Thumbnails
from lmep.kernels.poses import Rows
from lmep.workers.threads import in_threads

# Of `Agreement.fine`:
_SAME = 0.93  # CT slices 1.25 mm apart reach 0.88
_SAME_WHEN_SMALL = 0.96
_DAMAGED = 0.8  # with the one image that a changed copy fits best
_CLIPPED = 0.7  # the same, if a narrow window has flattened `_LOST` of the copy
_LOST = 0.2
_INTACT = 0.97
# Of `Agreement.loose` and `central`:
_NEARLY = 0.5  # other patients' ultrasound reaches 0.35
_MIDDLE = 0.35
_RIM = 0.4

_SMALL = 96  # pixels a side, below which other patients' anatomy agrees almost as well as a copy
_MANY_FOR_ANATOMY = 9  # keypoints
_FAINT = 6  # grey levels
_ROUNDS = 4
_BATCH = 256


class _Match(NamedTuple):
    pair: list[int]
    support: int
    agreement: Agreement


def link(
    thumbnails: Thumbnails,
    groups: Groups,
    neighbours: Rows,
    wanted: Callable[[Rows], NDArray[np.bool_]],
    threads: int,
) -> None:
    """Join the copies in `groups`. `neighbours` are more pairs to try; `wanted` picks among all."""
    open_rows = np.diff(thumbnails.keypoints()[0]) > 0
    neighbours = neighbours[open_rows[neighbours].all(axis=1)]
    tried, matches, digits = np.empty(0, np.int64), list[_Match](), np.array([len(thumbnails), 1], np.int64)
    judge = _Judge(thumbnails, groups, threads)
    # An image's closest copies take all its votes, so it searches again without those that it has found.
    for attempt in range(_ROUNDS):
        if not open_rows.any():
            break
        before = groups.sizes()
        pairs = np.concatenate([partners(thumbnails, groups, attempt, threads), neighbours])
        pairs = np.sort(pairs[open_rows[pairs].any(axis=1) & wanted(pairs)], axis=1)
        pairs = np.stack(np.divmod(np.setdiff1d(pairs @ digits, tried), len(thumbnails)), axis=1)
        proposals = propose(
            thumbnails, pairs[np.not_equal(*groups.of[pairs.T])].astype(np.int32, order="C"), threads
        )
        tried = np.append(
            tried, np.array([each.pair for each in proposals], np.int64).reshape(-1, 2) @ digits
        )
        found = list(judge.join_same(proposals))
        judge.join_nearly_same(found)
        matches += found
        open_rows = groups.sizes() > before
    judge.join_damaged(matches)


@dataclass
class _Judge:
    thumbnails: Thumbnails
    groups: Groups
    threads: int

    def join_same(self, proposals: list[Proposal]) -> Iterator[_Match]:
        """Join the pairs whose finest detail agrees. Yields all that agree at all."""
        for start in range(0, len(proposals), _BATCH):
            batch = list(filter(self._worth_a_look, proposals[start : start + _BATCH]))
            for (pair, _, support, _), found in zip(
                batch, list(in_threads(self._measure, batch, self.threads)), strict=True
            ):
                # Where only the rim agrees, it is a screen's text and scales that two scans share.
                if found.central < max(_MIDDLE, found.best - _RIM):
                    continue
                small = self.thumbnails.side(pair) < _SMALL
                if min(found.fine, found.central + 0.1) >= _SAME_WHEN_SMALL if small else found.fine >= _SAME:
                    self.groups.join(pair)
                if not small:
                    yield _Match(pair, support, found)

    def join_nearly_same(self, matches: list[_Match]) -> None:
        """Join frames of one moment, between which the probe or the tissue has moved a little."""
        for pair, support, found in matches:
            # The fewer keypoints vouch for a pair, or the smaller its pictures, the more they must agree.
            vouching = support * self.thumbnails.side(pair) / SIDE
            enough = _NEARLY - 0.08 if vouching >= 2 * FEWEST else _NEARLY if vouching >= FEWEST - 0.5 else 1
            unmoved = not found.moved and min(found.fine, found.loose) >= _NEARLY + 0.1
            # Nearly blank tiles have no keypoints to speak of, but no shape to share by chance either.
            faint = unmoved and all(self.thumbnails.picture(image).std() < _FAINT for image in pair)
            if (found.loose >= enough or faint) and self._may_differ(pair):
                self.groups.join(pair)

    def join_damaged(self, matches: list[_Match]) -> None:
        """Join a copy that has lost detail to the image that it fits best, not to the next slice."""
        taken: set[int] = set()
        for pair, support, found in sorted(matches, key=lambda match: -match.agreement.fine):
            changed = found.moved or found.best >= _INTACT or max(found.lost) >= _LOST / 5
            if not changed and found.fine < _SAME and self.groups.are_sections(pair):
                continue  # nothing was done to them, so they differ as two slices do
            clipped = [image for image, lost in zip(pair, found.lost, strict=True) if lost >= _LOST]
            best = not taken.issuperset(clipped) if clipped else taken.isdisjoint(pair)
            vouched = support >= _MANY_FOR_ANATOMY or not found.moved  # any two round cells can be aligned
            if best and vouched and found.fine >= (_CLIPPED if clipped else _DAMAGED):
                self.groups.join(pair)
            taken.update(pair)

    def _worth_a_look(self, proposal: Proposal) -> bool:
        """Every head shares a few keypoints with every other, so anatomy must offer more than that."""
        pair, _, support, gap = proposal
        strictness = 1 if self.thumbnails.side(pair) >= _SMALL else 2
        striking = support >= strictness * _MANY_FOR_ANATOMY or gap <= LOOKS_ALIKE / 2 / strictness
        return (striking or self._may_differ(pair)) and self.groups.may_join(pair)

    def _measure(self, proposal: Proposal) -> Agreement:
        pair, pose, support, gap = proposal
        first, second = map(self.thumbnails.picture, pair)
        hopeless, alike = (
            ((0.35, 0.35), LOOKS_ALIKE) if self._may_differ(pair) else ((0.55, 0.65), LOOKS_ALIKE / 2)
        )
        found = compare(first, second, pose, hopeless) if support >= FEWEST - 1 else Agreement()
        if not found.loose and gap <= alike:
            down, across = np.divide(second.shape, first.shape)  # too smooth for keypoints, or stretched
            found = compare(first, second, np.array([[across, 0, 0], [0, down, 0]]), hopeless)
        return found

    def _may_differ(self, pair: list[int]) -> bool:
        """Whether loose agreement will do: strangers never share a texture, as they do an anatomy."""
        textured = any(self.thumbnails.textured[image] for image in pair)
        return textured and self.thumbnails.side(pair) >= _SMALL and not self.groups.are_sections(pair)
