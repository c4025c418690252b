"""`Index`, the face of this package, and its calls that build it. It inherits the rest."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike

from lmep.batch import RecipeOptions, Run, Selection, SourceOptions, Sources
from lmep.batch.keywords import check_names
from lmep.batch.lesion_selection import LesionSelection
from lmep.batch.pipeline import job_for
from lmep.batch.selection import each
from lmep.descriptors import Recipe
from lmep.descriptors.external import CANNOT_DESCRIBE, External
from lmep.errors import BadOption, LmepError
from lmep.index import browse, catalogue, entries, lesion_rows, moves, update
from lmep.index.learn_calls import Learns, status
from lmep.index.plan import Report
from lmep.index.search_calls import Searches
from lmep.index.snapshot import Reader, Snapshot
from lmep.index.writer import discard_if_empty, writing
from lmep.reading import Source


class Index(Searches, Learns):
    """A searchable collection of images, kept in a folder.

    Any number of threads and processes may search it while one adds to it. Each call sees what has been
    committed so far.

    Parameters
    ----------
    folder : path
        Created if it is missing or empty.
    descriptor : str, optional
        The index remembers it: None means "as stored", and one that contradicts the stored one is refused.
    regions : bool, optional
        Also index windows of each frame, so that a search can say where the match is.
    create : bool
        If false, a missing index is an error.
    **options
        How to read (`window`, `spacing`, `tile`, `plane`, `lesions`). They are remembered like `descriptor`.

    Returns
    -------
    Index
        A context manager, which closes it.

    Examples
    --------
    >>> with lmep.Index("scans.lmep") as index:
    ...     report = index.add("lmep-demo/images")
    ...     len(index.search("lmep-demo/query.dcm", k=10))
    10
    """

    def __init__(
        self,
        folder: Source = ".lmep",
        descriptor: str | None = None,
        *,
        regions: bool | None = None,
        create: bool = True,
        **options: Unpack[RecipeOptions],
    ) -> None:
        check_names(options, RecipeOptions)
        asked = Recipe(descriptor, **options)
        if regions and asked.lesions:
            raise BadOption("an index holds `regions` or `lesions`, not both: build one of each")
        self.folder = Path(folder).expanduser().resolve()
        self._made_folder = not self.folder.exists()
        if not catalogue.exists(self.folder):
            if not create:
                raise LmepError(
                    f"there is no index at {folder}: build one with lmep index, or name the folder of one"
                )
            catalogue.create(self.folder, asked, bool(regions))
        self._reader = Reader(self.folder)
        self.regions = self._reader.regions
        try:
            self.recipe.check(lambda: "tiles" in self.totals(), descriptor=descriptor, **options)
            if regions not in (None, self.regions):
                raise LmepError(
                    f"it was built {'with' if self.regions else 'without'} regions: build another"
                )
        except LmepError as error:
            self.close()
            raise LmepError(f"cannot use the index {folder}: {error}") from None

    def add(self, *sources: Sources, dry_run: bool = False, **options: Unpack[SourceOptions]) -> Report:
        """Describe what is new or changed under `sources`, and drop what is surely gone from them.

        Parameters
        ----------
        *sources : paths or DICOMweb URLs, or lists of them
        dry_run : bool
            Read headers only, and change nothing.
        **options
            What to take (`labels`, `columns`, `segment`, `where`, `skip`, `all`) and where to run (`jobs`,
            `scheduler`, `progress`).

        Returns
        -------
        Report
            The numbers of files `added`, `changed`, `unchanged` and `removed`, and in `skipped` those that
            gave no vector.

        Examples
        --------
        >>> with lmep.Index("ct.lmep", "lbp") as index:
        ...     index.add("lmep-demo/images", where={"modality": "CT"}).added
        16
        """
        check_names(options, SourceOptions)
        named = list(each(sources))
        selection = self._reader.read(lambda at: _select(at, named, options))
        if selection.given:
            raise BadOption(
                "an index stores paths, so it takes no array, Frame or Example: "
                "describe them with lmep.features, and give its vectors to add_vectors"
            )
        if selection.mask:
            raise BadOption("an index takes no `mask`: name each image's mask in a label table")
        if isinstance(self._reader.descriptor, External):
            raise BadOption(CANNOT_DESCRIBE)
        job = job_for([self.recipe], selection, dry_run=dry_run, regions=self.regions)
        report = update.update(self._reader, selection, job, Run.of(options))
        self._reader.read(lambda at: None)  # takes up the scale that a first run has settled
        return report

    def add_vectors(
        self,
        names: Sequence[str],
        vectors: ArrayLike,
        *,
        series: Sequence[str] | None = None,
        patients: Sequence[str] | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        """Add features that were computed elsewhere, all or none.

        Parameters
        ----------
        names : sequence of str
            A hit's `path` is its name. A name that was added before gets the new vector.
        vectors : array
            A row for each name, as long as the descriptor's. ``"external:length=N"`` takes any embedding.
        series, patients, labels : sequence of str, optional
            One for each name. By default each is its own series and patient, and has no label.

        Examples
        --------
        >>> with lmep.Index("embeddings.lmep", "external:length=3") as index:
        ...     index.add_vectors(["a", "b", "c"], np.eye(3))
        ...     index.nearest([0, 0.9, 0.2], k=1)[0].path
        'b'
        """
        matrix = self._matrix(vectors)
        columns = [
            None if given is None else ["" if text is None else str(text) for text in given]
            for given in (names, series, patients, labels)
        ]
        for title, column in zip(("names", "series", "patients", "labels"), columns, strict=True):
            if column is not None and len(column) != len(matrix):
                raise BadOption(
                    f"there are {len(matrix)} vectors but {len(column)} {title}: give one for each"
                )
        if columns[0]:
            with writing(self._reader) as writer:
                entries.put_vectors(writer, columns[0], matrix, *columns[1:])

    def remove(self, *paths: Sources) -> int:
        """Drop items from the index. No source is touched.

        Parameters
        ----------
        *paths : paths or names, or lists of them
            Files, folders with all that lies below them, or the names of added vectors.

        Returns
        -------
        int
            How many files or vectors were dropped.

        Examples
        --------
        >>> with lmep.Index("cells.lmep", "lbp") as index:
        ...     report = index.add("lmep-demo/images/cell")
        ...     index.remove("lmep-demo/images/cell/cell-01.png")
        1
        """
        with writing(self._reader) as writer:
            return moves.remove(writer, each(paths))

    def info(self) -> dict[str, Any]:
        """How the index was built, how much it holds, and what was skipped. It checks the catalogue too.

        Returns
        -------
        dict
            What ``lmep info --format json`` prints.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.info()["descriptor"]
        'pyramid'
        """
        stored = self.recipe.to_json()
        built = {
            "format": catalogue.FORMAT,
            "length": self._reader.descriptor.length,
            "regions": self.regions,
        }
        return stored | built | self._reader.read(lambda at: browse.info(at) | {"learned": status(at)})

    def totals(self) -> dict[str, Any]:
        """Count what the index holds.

        Returns
        -------
        dict
            The numbers of `files`, `frames`, `series` and `patients`, and of `lesions` or `tiles` if it has
            any. `patient_sources` says where the patients came from.

        Examples
        --------
        >>> with lmep.Index("lmep-demo/index") as index:
        ...     index.totals()["patients"]
        20
        """
        return self._reader.read(lambda at: at.remember("totals", lambda: browse.totals(at)))

    @property
    def revision(self) -> int:
        """Grows with each commit, so that a viewer can tell cheaply that something has changed."""
        return self._reader.read(lambda at: at.revision)

    def discard_if_empty(self) -> None:
        """Close the index, and delete it if it holds no vector, to make way for one with other options.

        Examples
        --------
        >>> lmep.Index("empty.lmep").discard_if_empty()
        >>> Path("empty.lmep").exists()
        False
        """
        discard_if_empty(self._reader, self._made_folder)

    def close(self) -> None:
        """Let go of the index's files, as the end of a ``with`` block does.

        Examples
        --------
        >>> index = lmep.Index("lmep-demo/index")
        >>> index.close()
        """
        self._reader.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Index({os.fspath(self.folder)!r}, descriptor={self.recipe.descriptor!r})"


def _select(snapshot: Snapshot, sources: Sources, options: SourceOptions) -> Selection:
    spell = partial(snapshot.roots.spell, snapshot.sql)
    if not snapshot.recipe.lesions:
        return Selection.of(sources, options, spell)
    selection = LesionSelection.of(sources, options, spell)
    selection.elsewhere = lesion_rows.masks_elsewhere(snapshot.sql, snapshot.roots, selection.sources)
    return selection
