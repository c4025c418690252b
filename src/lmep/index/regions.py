"""Search by region: the index's side of `lmep.regions`, which it loads only when a query needs it."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from lmep.descriptors import as_frame, lookup
from lmep.distances import pairwise
from lmep.errors import MissingExtra, NotAnImage
from lmep.index import filters, search
from lmep.index.items import Hit, Item
from lmep.index.queries import Part, Sample, combine
from lmep.index.search import Scope
from lmep.index.snapshot import Snapshot
from lmep.reading import Box, Frame
from lmep.records import cell
from lmep.text import count

if TYPE_CHECKING:
    from lmep.regions.search import Match

Result = TypeVar("Result")
THREADS = 4

SMALLER = "The query is smaller than the indexed images, so it is sought inside them."
WHOLE_IMAGES = (
    "The index has no regions, so the region is compared with whole images; "
    "one built with --regions says where in each the match is."
)


class Places:
    """The windows of an index that was built with regions, as one commit left them."""

    def __init__(self, snapshot: Snapshot, read: Callable[[Item], Frame]) -> None:
        assert snapshot.generation.regions
        self._snapshot, self._read = snapshot, read
        self.recipe, self.surveys = snapshot.recipe, snapshot.generation.regions.view(snapshot.rows)

    def as_part(self, query: Frame) -> Part | None:
        """What to search by if `query` is a crop that was saved alone; None for a whole image."""
        from lmep.regions.crops import as_crop

        crop = as_crop(query, self, filters.matching(self._snapshot, None))
        if crop is None:
            return None
        if crop.source is None:
            return Part(query, note=SMALLER)
        row, frame, box = crop.source
        (item,) = self._items([row])
        source = f"{item.path}, frame {item.frame}" if item.frame else item.path
        note = f"The query is a copy of the region {cell(box)} of {source}, and is read as that."
        return Part(frame, None, box, note)

    def nearest(
        self, wanted: Sequence[Sample], unwanted: Sequence[Sample], scope: Scope, own: set[int]
    ) -> tuple[list[Hit], list[str]]:
        """The hits, which are boxes like that of the first part among `wanted`, and notes on them."""
        from lmep.regions.probe import Probe
        from lmep.regions.search import find_matches

        def probe(sample: Sample) -> Probe:
            frame, mask, region, _ = sample.part or self._whole(sample)
            return Probe(frame, self.recipe, mask, region)

        wanted = sorted(wanted, key=lambda sample: sample.part is None)
        liked, disliked = list(map(probe, wanted)), list(map(probe, unwanted))
        vector = combine(wanted, unwanted, self.recipe)
        code = combine(
            [replace(sample, vector=probe.code) for sample, probe in zip(wanted, liked, strict=True)],
            [replace(sample, vector=probe.code) for sample, probe in zip(unwanted, disliked, strict=True)],
            self.recipe,
        )

        snapshot, distance = self._snapshot, scope.distance or lookup(self.recipe.descriptor).distance
        allowed = search.candidates(snapshot, scope, own, [sample for sample in unwanted if not sample.part])
        matches = find_matches(
            self,
            liked[0],
            code,
            lambda vectors: pairwise([vector], vectors, distance)[0],
            scope.k,
            np.ones(snapshot.rows, bool) if allowed is None else allowed,
            None if scope.per == "frame" else snapshot.array(scope.per),
        )
        return self._hits(matches, unwanted, scope)

    def visit(self, rows: Iterable[int], work: Callable[[int, Frame | None], Result]) -> dict[int, Result]:
        """What `work` makes of each row and its frame. Files are opened once each, side by side."""
        rows = list(rows)
        files: dict[str, list[tuple[int, Item]]] = {}
        for row, item in sorted(zip(rows, self._items(rows), strict=True), key=lambda pair: pair[0]):
            files.setdefault(item.path, []).append((row, item))

        def visit_file(frames: list[tuple[int, Item]]) -> list[tuple[int, Result]]:
            return [(row, work(row, self._frame(item))) for row, item in frames]

        with ThreadPoolExecutor(min(THREADS, os.cpu_count() or 1)) as threads:
            return dict(pair for pairs in threads.map(visit_file, files.values()) for pair in pairs)

    def _frame(self, item: Item) -> Frame | None:
        try:
            frame = as_frame(self._read(item))
        except (NotAnImage, MissingExtra):
            return None
        return frame if frame.shape == item.shape else None

    def _whole(self, sample: Sample) -> Part:
        image, _, region, _ = sample.example
        if sample.frame:
            return Part(sample.frame)
        assert isinstance(image, Item)
        return Part(self._read(image), None, region and Box(*region))

    def _items(self, rows: Sequence[int]) -> list[Item]:
        return self._snapshot.items(self._snapshot.ids(rows))

    def _hits(
        self, matches: "list[Match]", unwanted: Sequence[Sample], scope: Scope
    ) -> tuple[list[Hit], list[str]]:
        from lmep.regions.search import overlap

        refused = [
            (image.id, region)
            for image, _, region, _ in (sample.example for sample in unwanted)
            if isinstance(image, Item) and region
        ]
        found = zip(matches, self._items([match.row for match in matches]), strict=True)
        best: dict[object, tuple[Match, Item]] = {}
        for match, item in sorted(found, key=lambda pair: (pair[0].distance, pair[1].path, pair[1].frame)):
            if not any(id == item.id and overlap(match.box, Box(*box)) for id, box in refused):
                best.setdefault(match if scope.per == "frame" else getattr(item, scope.per), (match, item))
        chosen = list(best.values())[: scope.k]
        hits = [
            Hit(**vars(replace(item, region=match.box)), distance=match.distance, rank=rank)
            for rank, (match, item) in enumerate(chosen, 1)
        ]
        if rough := sum(not match.refined for match, _ in chosen):
            return hits, [
                f"The source of {count(rough, 'hit')} has gone or changed, so box and distance are "
                "estimates; lmep index brings the index up to date."
            ]
        return hits, []
