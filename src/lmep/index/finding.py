"""One search, from the queries as they were given to the hits and their notes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lmep.descriptors import lookup
from lmep.distances import LEARNED, pairwise
from lmep.errors import LmepError
from lmep.index import conditions, ranking
from lmep.index.arrays import evenly
from lmep.index.hits import Hits
from lmep.index.learned import facts
from lmep.index.queries import Query, QueryLike, differences, read_query
from lmep.index.snapshot import Snapshot
from lmep.learning.marks import Vectors, moved
from lmep.vectors import VectorStore

_BACKGROUND, _BACKGROUND_VALUES = 400, 1 << 22
WHOLE_IMAGES = (
    "The index has no regions, so the region is compared with whole images; "
    "one built with `regions=True` says where in each the match is."
)


class Compared(NamedTuple):
    query: Query
    other: Query
    distance: float


def compare(snapshot: Snapshot, first: QueryLike, second: QueryLike, distance: str | None) -> Compared:
    query, other = read_query(snapshot, first), read_query(snapshot, second)
    name = _distance(snapshot, distance, [query])
    if name != LEARNED:
        length = pairwise([query.vector], [other.vector], name).item()
    elif _by_region(snapshot, [query]):
        from lmep.index import regions

        length = regions.compare(snapshot, query, other)
    else:
        assert snapshot.generation.metric
        embedded = snapshot.generation.metric.embed(other.vector[None])
        length = ranking.learned_distances(_learned_queries(snapshot, [query], [], False), embedded).item()
    return Compared(query, other, length)


def search(
    snapshot: Snapshot,
    asked: Sequence[QueryLike],
    like: Sequence[QueryLike],
    unlike: Sequence[QueryLike],
    scope: ranking.Scope,
) -> Hits:
    queries, more, unwanted = ([read_query(snapshot, one) for one in some] for some in (asked, like, unlike))
    wanted = queries + more
    own = ranking.own_numbers(snapshot, scope, queries)
    name, marked = _distance(snapshot, scope.distance, queries), bool(more or unwanted)
    if _by_region(snapshot, queries):
        from lmep.index import regions

        hits, remarks = regions.nearest(
            snapshot, wanted, unwanted, marked, replace(scope, distance=name), own
        )
    else:
        allowed = ranking.candidates(snapshot, scope, own, unwanted)
        if name == LEARNED:
            points = _learned_queries(snapshot, wanted, unwanted, marked)
            hits = ranking.nearest_learned(snapshot, points, scope, allowed)
        else:
            vectors, histogram = _vectors(wanted + unwanted), lookup(snapshot.recipe.descriptor).histogram
            point = _combined(snapshot, snapshot.generation.vectors, vectors, len(wanted), marked, histogram)
            (hits,) = ranking.nearest(snapshot, point[None], scope, allowed)
        remarks = [WHOLE_IMAGES] * any(query.by_region and not query.part.tile for query in queries)
    warnings = [
        *(query.view.note for query in wanted + unwanted if query.view and query.view.note),
        *remarks,
        *(note for query in queries if query.view for note in differences(snapshot, query.view.frame)),
    ]
    parts = [query.part for query in queries]
    limits = list(scope.notes(bool(own), len(hits)))
    if name == LEARNED:
        plain = lookup(snapshot.recipe.descriptor).distance
        limits.insert(
            0, f'Ranked by the distance learned from labels; `distance="{plain}"` gives the plain one.'
        )
    return Hits(hits, parts, snapshot.recipe, warnings, limits, name, [query.lesion for query in queries])


def _by_region(snapshot: Snapshot, queries: Sequence[Query]) -> bool:
    return bool(snapshot.generation.regions) and any(query.by_region for query in queries)


def _distance(snapshot: Snapshot, asked: str | None, queries: Sequence[Query]) -> str:
    """The name of the distance for these queries."""
    by_region = _by_region(snapshot, queries)
    learned = "regions" in facts(snapshot.sql) if by_region else bool(snapshot.generation.metric)
    if asked == LEARNED and not learned:
        what = "regions: give lmep learn masks or boxes" if by_region else "its items: run lmep learn"
        raise LmepError(f"the index has learned no distance for {what} first")
    return asked or (LEARNED if learned else lookup(snapshot.recipe.descriptor).distance)


def _vectors(queries: Sequence[Query]) -> Vectors:
    return np.array([query.vector for query in queries], np.float32)


def _learned_queries(snapshot: Snapshot, wanted: list[Query], unwanted: list[Query], marked: bool) -> Vectors:
    from lmep.learning.metric import as_queries

    metric, store = snapshot.generation.metric, snapshot.generation.embedded
    assert metric
    assert store
    embedded = metric.embed(_vectors(wanted + unwanted))
    query = as_queries(_combined(snapshot, store, embedded, len(wanted), marked))
    return np.vstack([query, *embedded[: len(embedded) == 1]])


def _combined(
    snapshot: Snapshot,
    store: VectorStore,
    vectors: Vectors,
    liked: int,
    marked: bool,
    histogram: bool = False,
) -> Vectors:
    """One query for the first `liked` of `vectors`: their mean, which marks move away from the background."""
    if not marked or not len(alive := np.flatnonzero(conditions.matching(snapshot, None))):
        return np.asarray(vectors[:liked].mean(axis=0))
    size = min(_BACKGROUND, max(_BACKGROUND_VALUES // store.length, 20))
    background = store.view(snapshot.rows)[evenly(alive, size)]
    return moved(vectors[:liked], vectors[liked:], background, histogram)
