"""A trained classifier: save it, load it, and label new images with it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmep.batch import SourceOptions, Sources
from lmep.batch.keywords import check_names
from lmep.dense.mapper import MOST_CLASSES, Mapper
from lmep.dense.outliner import Outliner
from lmep.dense.scanning import Scanner
from lmep.dense.whole import map_whole
from lmep.descriptors import Recipe, lookup
from lmep.descriptors.recipe import MaskLike
from lmep.descriptors.validity import Image
from lmep.distances import as_table, check_finite
from lmep.errors import BadOption, LmepError
from lmep.learning import modelfile
from lmep.learning.classifiers import Classifier, Neighbours
from lmep.learning.points import Points, Space
from lmep.learning.prediction import Prediction, Predictions, in_common
from lmep.learning.sizes import all_deep, check_fit, described_size
from lmep.learning.suitability import described_for
from lmep.reading import Part, Source, resolve, resolve_lesion
from lmep.reading.part import with_box

Per = Literal["frame", "series", "patient"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """A trained classifier, with the recipe that turns images into its vectors. It holds no path or ID.

    Get one from `lmep.train` or `Model.load`.

    Parameters
    ----------
    recipe : Recipe
    classifier, distance : str
    labels : dict
        The number of training images of each.
    modalities, depths : list of str
        Of the training images. The depths are "8-bit" and "high-depth".
    on_regions : bool
        Whether it was trained on annotated parts of images only.
    size : [rows, columns] or None
        Of a typical training image or region, as the descriptor saw it.
    largest_patch : [rows, columns] or None
        Of the largest, if all were small patches. Images many times that size are refused.
    pixel_size : float or None
        Theirs, in mm, if all gave one.
    colour : bool or None
        Whether they were in colour, if that counts and they were of one kind.

    Returns
    -------
    Model

    Examples
    --------
    >>> lmep.train("lmep-demo/images", descriptor="lbp").save("tissue.model")
    >>> lmep.Model.load("tissue.model").predict("lmep-demo/query.dcm")[0].label
    'head-ct'
    """

    # A new field with a default is saved and loaded as it is. Older files get the default.
    recipe: Recipe
    classifier: str
    distance: str
    labels: dict[str, int]
    modalities: list[str]
    depths: list[str]
    on_regions: bool
    size: list[int] | None = None
    largest_patch: list[int] | None = None
    pixel_size: float | None = None
    colour: bool | None = None
    fitted: Classifier | Outliner = field(repr=False)

    @property
    def classes(self) -> dict[int, str]:
        """The label that each value of a map from `segment` stands for."""
        rest = "background" if isinstance(self.fitted, Outliner) else "unclassified"
        return dict(enumerate([rest, *self.labels]))

    @property
    def vectors_held(self) -> int:
        """How many vectors of training images, or of small clusters of them, the classifier needs to keep."""
        if isinstance(self.fitted, Outliner):
            return 0
        head = self.fitted.head
        held = head.points if isinstance(head, Neighbours) else head.centres
        return 0 if held is None else len(held)

    def save(self, path: Source, *, force: bool = False) -> None:
        """Write the model to one file.

        Parameters
        ----------
        path : path
        force : bool
            Replace a file that is not a model.

        Examples
        --------
        >>> lmep.train("lmep-demo/images", descriptor="lbp").save("tissue.model")
        """
        facts = {name: value for name, value in vars(self).items() if name != "fitted"}
        kind = "outliner" if isinstance(self.fitted, Outliner) else "classifier"
        modelfile.write(path, kind, facts | {"recipe": self.recipe.to_json()}, self.fitted.arrays(), force)

    @classmethod
    def load(cls, path: Source) -> "Model":
        """Read a saved model. The file holds numbers and text only, so loading it runs no code.

        Parameters
        ----------
        path : path

        Returns
        -------
        Model

        Examples
        --------
        >>> lmep.train("lmep-demo/images", descriptor="lbp").save("tissue.model")
        >>> lmep.Model.load("tissue.model").labels["retina"]
        16
        """
        with modelfile.understood(path):
            header, arrays = modelfile.read(path)
            facts: Any = {each.name: header[each.name] for each in fields(cls) if each.name in header}
            facts["recipe"], labels = Recipe.from_json(header["recipe"]), len(header["labels"])
            if header["kind"] == "outliner":
                return cls(**facts, fitted=Outliner.from_arrays(arrays, labels))
            model = cls(**facts, fitted=Classifier.from_arrays(arrays, labels, header["distance"]))
            # Arrays that do not fit each other fail here, and not after an hour of reading.
            model._prediction(model.probabilities([np.zeros(lookup(model.recipe.descriptor).length)])[0])
        return model

    def probabilities(self, vectors: ArrayLike) -> NDArray[np.float64]:
        """Score vectors that have been computed already.

        Parameters
        ----------
        vectors : array
            A row for each image, described by the model's `recipe`.

        Returns
        -------
        float64 array
            A row for each vector, and a column for each of `labels`.

        Examples
        --------
        >>> found = lmep.features("lmep-demo/images", "lbp")
        >>> lmep.train(found).probabilities(found.vectors[:3]).shape
        (3, 5)
        """
        table = check_finite(as_table(vectors, lookup(self.recipe.descriptor).length))
        return self._classifier().probabilities(Points.of(Space(table, self.distance)))

    def classify(
        self,
        image: Image,
        mask: MaskLike | None = None,
        region: Sequence[int] | None = None,
        *,
        segment: str | int | None = None,
    ) -> Prediction:
        """Label one image, or a part of it.

        Parameters
        ----------
        image : array, Frame or path
            A file gives its middle frame.
        mask, region, segment : optional
            As for `lmep.describe`. A model of lesions takes the mask, or its segment, across all slices.

        Returns
        -------
        Prediction

        Examples
        --------
        >>> model = lmep.train("lmep-demo/images", descriptor="lbp")
        >>> model.classify(lmep.read("lmep-demo/query.dcm")[0]).label
        'head-ct'
        """
        recipe = self.recipe
        part = with_box(Part(image, None, region, mask, None if segment is None else str(segment)))
        if recipe.lesions:
            vector = recipe.describe_lesion(resolve_lesion(part, recipe.plane, spacing=recipe.spacing))
        else:
            view = resolve(recipe.placed(part), recipe.plane)
            vector = recipe.describe(view.frame, view.mask, view.region)
            if self.largest_patch and view.mask is None:
                check_fit(self.largest_patch, described_size(view.frame, view.region, recipe), "the image")
        return self._prediction(self.probabilities([vector])[0])

    def predict(
        self, *sources: Sources, per: Per = "frame", tile: int | None = None, **options: Unpack[SourceOptions]
    ) -> Predictions:
        """Label every frame under `sources`.

        Parameters
        ----------
        *sources : what `lmep.features` takes; or one Collection or Index with the model's recipe
        per : {"frame", "series", "patient"}
            A series or patient gets the mean of its frames' scores, and the label whose mean is highest.
        tile : int, optional
            For a model of patches: cut slides and other large images into tiles of this side.
        **options
            What to take and where to run, as for `lmep.features`. A table given as `labels` lists the
            images, regions, masks or groups to take; its labels are not read.

        Returns
        -------
        Predictions
            A list of `Prediction`.

        Examples
        --------
        >>> model = lmep.train("lmep-demo/images", descriptor="lbp")
        >>> found = model.predict("lmep-demo/images", labels="lmep-demo/labels.csv", per="patient")
        >>> len(found), found[0].frames
        (20, 4)
        """
        check_names(options, SourceOptions)
        self._classifier()  # refuses a model of pixels before anything is read
        if per not in ("frame", "series", "patient"):
            raise BadOption(f"cannot sum up per {per!r}: choose frame, series or patient")
        found = described_for(self, sources, tile, options)
        items, cases = list(found.items), defaultdict(list)
        for row, item in enumerate(items):
            cases[row if per == "frame" else getattr(item, per)].append(row)
        scores = self.probabilities(found.vectors)
        predictions = (
            self._prediction(scores[rows].mean(axis=0), **in_common([items[row] for row in rows]))
            for rows in cases.values()
        )
        return Predictions(predictions, per)

    def segment(self, image: Any, within: Any = None, *, step: int | None = None) -> NDArray[np.uint8]:
        """The class of every pixel. `lmep.segment` does this for many files, and writes the maps.

        Parameters
        ----------
        image : array, Frame, or the path of an image, a volume, a folder of one series or a slide
        within : "lungs", "tissue", or a mask as a path or an array, optional
            Where to classify. On a slide, the default is tissue.
        step : int, optional
            The pixels between the windows of a model of patches; by default about an eighth of their side.

        Returns
        -------
        uint8 array
            Rows by columns, after the frames if there are several. `classes` names the values. A slide's map
            is halved until no side is over 4,096.

        Raises
        ------
        LmepError
            If the model does not fit the image.

        Examples
        --------
        >>> model = lmep.train("lmep-demo/images")
        >>> labels = model.segment("lmep-demo/query.dcm")
        >>> labels.shape, model.classes[labels[64, 64]]
        ((128, 128), 'head-ct')
        """
        return map_whole(self.mapper(step), image, within)

    def mapper(self, step: int | None = None) -> Mapper:
        """The part of the model that `segment` applies to each frame.

        Parameters
        ----------
        step : int, optional
            As for `segment`.

        Returns
        -------
        callable
            It takes a Frame, and gives the class of each pixel.

        Examples
        --------
        >>> mapper = lmep.train("lmep-demo/images").mapper()
        >>> mapper(lmep.read("lmep-demo/query.dcm")[0]).shape
        (128, 128)
        """
        if step is not None and step < 1:
            raise BadOption(f"`step` must be 1 or more, not {step}")
        seen = self.pixel_size, self.modalities, all_deep(self.depths), self.colour
        if isinstance(self.fitted, Outliner):
            return Mapper(self.recipe, self.fitted, *seen)
        if self.recipe.lesions or not self.size:
            unsized = "images of unknown size, by an older lmep or from vectors"
            cause = "lesions" if self.recipe.lesions else unsized
            raise LmepError(f"the model was trained on {cause}: train one on patches, or with `from_masks`")
        if len(self.labels) > MOST_CLASSES:
            raise LmepError(
                f"a map holds {MOST_CLASSES} labels, and the model has {len(self.labels):,}: merge some"
            )
        descriptor, size = lookup(self.recipe.descriptor), (self.size[0], self.size[1])
        stretched = self.recipe.window is None and descriptor.windowed
        scanner = Scanner(descriptor, self.probabilities, size, not self.on_regions, stretched, step)
        return Mapper(self.recipe, scanner, *seen)

    def _classifier(self) -> Classifier:
        if isinstance(self.fitted, Outliner):
            raise LmepError("the model was trained on masks, so it labels pixels, not images: use segment")
        return self.fitted

    def _prediction(self, probabilities: NDArray[np.float64], **place: Any) -> Prediction:
        scores = dict(zip(self.labels, probabilities.round(6).tolist(), strict=True))
        label = list(scores)[probabilities.argmax()]
        return Prediction(label=label, score=scores[label], scores=scores, **place)
