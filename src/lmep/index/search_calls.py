"""The calls of `Index` that search."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.distances import LEARNED
from lmep.errors import BadOption, LmepError
from lmep.index import finding, ranking
from lmep.index.browse_calls import Browses
from lmep.index.hits import Hits
from lmep.index.queries import QueryLike, listed
from lmep.index.ranking import Exclude, Per, Scope
from lmep.reading import Part, Source, Where


class Searches(Browses):
    def search(
        self,
        query: QueryLike | list[QueryLike],
        k: int = 10,
        *,
        frame: int | None = None,
        region: tuple[int, int, int, int] | None = None,
        mask: Source | NDArray[Any] | None = None,
        segment: str | int | None = None,
        like: QueryLike | Sequence[QueryLike] = (),
        unlike: QueryLike | Sequence[QueryLike] = (),
        where: Where | None = None,
        exclude: Exclude = "patient",
        per: Per | None = None,
        distance: str | None = None,
    ) -> Hits:
        """The `k` nearest images. Filters apply before the cut, and ties rank by path, then frame.

        Parameters
        ----------
        query : path, array, Frame, Item, Example, or a list of them
            Several are combined into one query.
        k : int
        frame : int, optional
            Which frame of the query's file, from 0; by default the middle one.
        region : (x, y, width, height), optional
            Search by this box. In an index of lesions, it is a rough one around a lesion.
        mask : path or array, optional
            Search by what it marks. In an index of lesions, it counts across all its slices.
        segment : str or int, optional
            The name or value of the one segment of the mask to take.
        like, unlike : a query, or a list of them
            More examples, and counter-examples, which become a small classifier for this one search.
            `exclude` does not apply to them.
        where : mapping, optional
            The values that hits must have, such as ``{"label": "tumor"}``.
        exclude : {"patient", "series", "none"}
            Leave out the query's own.
        per : "series", "patient" or "frame", optional
            Give each of these once, by its best frame. By default each series, or each lesion.
        distance : str, optional
            By default ``"learned"`` once `learn` has found a gain, and else the descriptor's own.

        Returns
        -------
        Hits
            A list of `Hit`, with `notes` on what was assumed and left out.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     hits = index.search("lmep-demo/query.dcm", k=3, where={"modality": "MR"})
        >>> [hit.label for hit in hits]
        ['abdomen-mr', 'abdomen-mr', 'abdomen-mr']
        """
        scope = Scope(k, where, exclude, per or ("frame" if self.recipe.lesions else "series"), distance)
        scope.check(self.recipe.descriptor)
        part = frame, region, mask, None if segment is None else str(segment)
        asked = [one if isinstance(one, Part) else Part(one, *part) for one in listed(query)]
        if not asked:
            raise BadOption("there is nothing to search by: give at least one image")
        like, unlike = listed(like), listed(unlike)
        self._warn_if_empty()
        return self._reader.read(lambda at: finding.search(at, asked, like, unlike, scope))

    def compare(self, query: QueryLike, other: QueryLike, distance: str | None = None) -> finding.Compared:
        """Two images as a search reads and describes them, and the distance that it would give.

        Parameters
        ----------
        query, other : path, array, Frame, Item or Example
        distance : str, optional
            As for `search`.

        Returns
        -------
        Compared
            The `distance`, and `query` and `other`, each with its `part` and `vector`.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.compare("lmep-demo/query.dcm", "lmep-demo/images/cell/cell-01.png").distance > 0
        True
        """
        Scope(1, None, "none", "frame", distance).check(self.recipe.descriptor)
        return self._reader.read(lambda at: finding.compare(at, query, other, distance))

    def nearest(
        self,
        vector: ArrayLike,
        k: int = 10,
        *,
        where: Where | None = None,
        per: Per = "frame",
        distance: str | None = None,
    ) -> Any:
        """Search by vectors. No patient is left out, and no learned distance is used.

        Parameters
        ----------
        vector : array
            One vector, or a matrix of them, which are all searched for in one scan.
        k, where, per, distance : optional
            As for `search`, but by default each frame may be a hit.

        Returns
        -------
        list of Hit
            For a matrix, such a list for each row.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     item = index.items()[0]
        ...     index.nearest(index.vector(item), k=1)[0].id == item.id
        True
        """
        scope = Scope(k, where, "none", per, distance)
        scope.check(self.recipe.descriptor)
        if distance == LEARNED:
            raise BadOption("nearest compares plain vectors: use search for the learned distance")
        matrix = self._matrix(np.atleast_2d(vector))
        self._warn_if_empty()
        found = self._reader.read(
            lambda at: ranking.nearest(at, matrix, scope, ranking.candidates(at, scope))
        )
        return found if np.ndim(vector) == 2 else found[0]

    def _warn_if_empty(self) -> None:
        if not self._reader.read(lambda at: at.rows):
            logging.getLogger("lmep").warning(
                "The index %s is empty: check its name, or add images to it.", self._reader.folder
            )

    def _matrix(self, vectors: ArrayLike) -> NDArray[np.float32]:
        matrix, length = np.asarray(vectors, np.float32), self._reader.descriptor.length
        if matrix.ndim != 2 or matrix.shape[1] != length:
            raise LmepError(
                f"{self.recipe.descriptor} has {length} values a vector, but these have shape {matrix.shape}"
            )
        return matrix
