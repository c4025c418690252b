"""The calls of `Index` that learn a distance from labels."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lmep.batch import Progress
from lmep.descriptors import lookup
from lmep.errors import BadOption, LmepError
from lmep.index import conditions, label_listing, learned
from lmep.index.arrays import evenly
from lmep.index.label_calls import HasLabels
from lmep.index.snapshot import Snapshot
from lmep.index.writer import writing
from lmep.items import Item
from lmep.learning.marks import most_instructive
from lmep.output import checksum
from lmep.reading import Where

if TYPE_CHECKING:
    from lmep.learning.gain import Learning

_SCREENED, _COMPARED = 50_000, 1000


class Learns(HasLabels):
    @property
    def learned(self) -> list[str]:
        """What searches have a learned distance for: "items", "regions", both or neither."""
        return self._reader.read(lambda at: list(learned.facts(at.sql)))

    def learn(
        self,
        labels: Any = None,
        *,
        columns: Mapping[str, str] | None = None,
        progress: Progress | None = None,
    ) -> "Learning":
        """Fit a distance to the labels. If it gains on held-out patients, `search` uses it from then on.

        Parameters
        ----------
        labels : path or table, optional
            Learn from this table instead of the index's own labels and labelled boxes. On an index with
            regions, its masks and boxes teach a search by region what to look for. No item changes.
        columns : mapping, optional
            The table's own header for any known column.
        progress : callable, optional
            Called with the frames or rows done and their total.

        Returns
        -------
        Learning
            The gain with its interval, and whether the distance was `adopted`.

        Raises
        ------
        LmepError
            If there are no labels, fewer than five labelled patients, or whole images of one label only.

        Examples
        --------
        >>> with lmep.Index("learn.lmep", "inth") as index:
        ...     _ = index.add("lmep-demo/images", labels="lmep-demo/labels.csv")
        ...     index.learn().adopted, index.search("lmep-demo/query.dcm").distance
        (True, 'learned')
        """
        from lmep.index import lessons

        self._check_writable()
        return lessons.learn(self._reader, {"labels": labels, "columns": columns, "progress": progress})

    def forget(self) -> bool:
        """Remove all that `learn` has stored, so that searches go by the plain distance again.

        Returns
        -------
        bool
            Whether there was anything to remove.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.forget()
        False
        """
        if not self.learned:
            return False
        self._check_writable()
        with writing(self._reader) as writer:
            writer.sql.execute("DELETE FROM learned")
            writer.learn(None)
            writer.mark_untidy()  # so that the log keeps none of it
        return True

    def worth_labelling(self, k: int = 10, where: Where | None = None) -> list[Item]:
        """The unlabelled items whose labels would teach most, the best first.

        They stand for many others, lie far from what is labelled, and come from different patients. Once a
        distance has been learned, those whose label it doubts count for more.

        Parameters
        ----------
        k : int
        where : mapping, optional
            The values that they must have.

        Returns
        -------
        list of Item

        Examples
        --------
        >>> with lmep.Index("unlabelled.lmep") as index:
        ...     _ = index.add("lmep-demo/images")
        ...     [item.label for item in index.worth_labelling(3)]
        [None, None, None]
        """
        if k < 1:
            raise BadOption(f"k must be a whole number from 1 up, not {k!r}")
        return self._reader.read(lambda at: _worth_labelling(at, k, where))

    def _check_writable(self) -> None:
        if not self.writable:
            raise LmepError(
                f"the index {self._reader.folder} is read-only: copy it to change what it has learned"
            )


def status(snapshot: Snapshot) -> dict[str, Any] | None:
    """For `info`: what was learned for each kind of search, and whether its labels have changed since."""
    if not (kinds := learned.facts(snapshot.sql)):
        return None
    for kind, facts in kinds.items():
        now = checksum(facts["table"]) if "table" in facts else label_listing.fingerprints(snapshot)[kind]
        facts["stale"] = now not in (facts.pop("labels"), "")
    first, *others = kinds.values()
    return first | {
        "stale": any(facts["stale"] for facts in kinds.values()),
        "also": next(iter(others), None),
    }


def _worth_labelling(snapshot: Snapshot, k: int, where: Where | None) -> list[Item]:
    generation, known = snapshot.generation, conditions.values(snapshot, "label")[1] != 0
    rows = evenly(np.flatnonzero(conditions.matching(snapshot, where) & ~known), _SCREENED)
    if not len(rows):
        return []
    doubt, size = np.ones(len(rows), np.float32), max(_COMPARED, k)
    vectors, distance = generation.vectors.view(snapshot.rows), lookup(snapshot.recipe.descriptor).distance
    if generation.metric and generation.embedded:
        vectors, distance = generation.embedded.view(snapshot.rows), "l2"
        doubt = 1.001 - generation.metric.probabilities(vectors[rows]).max(axis=1)
    pool = evenly(np.flatnonzero(doubt >= np.sort(doubt)[-min(max(size, len(rows) // 5), len(rows))]), size)
    taught = vectors[evenly(np.flatnonzero(known), 2 * _COMPARED)]
    patients = snapshot.array("patient")[rows[pool]]
    chosen = most_instructive(vectors[rows[pool]], taught, distance, doubt[pool], patients, k)
    return snapshot.items(snapshot.ids(rows[pool][chosen]))
