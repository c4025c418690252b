"""Train a classifier on a labelled collection."""

import logging
from typing import Any

from lmep import distances
from lmep.batch import Sources
from lmep.batch.keywords import recipe_of
from lmep.descriptors import lookup
from lmep.learning import caveats, classifiers
from lmep.learning.collecting import is_described
from lmep.learning.from_masks import check_from_masks, train_from_masks
from lmep.learning.labelled import gather
from lmep.learning.model import Model
from lmep.learning.notes import Notes, listed
from lmep.learning.points import Points, Space
from lmep.learning.sizes import DEPTHS, in_colour, largest_patch, typical_size, typical_spacing
from lmep.learning.suites import DEFAULT_CLASSIFIER, check_classifier, check_seed

log = logging.getLogger("lmep")


def train(
    source: Sources,
    labels: Any = None,
    descriptor: str | None = None,
    *,
    classifier: str = DEFAULT_CLASSIFIER,
    distance: str | None = None,
    seed: int = 0,
    from_masks: bool = False,
    steps: int | None = None,
    **options: Any,
) -> Model:
    """Train a classifier on labelled images, but for the groups that have one whose `split` is `test`.

    Parameters
    ----------
    source : Collection, Index, or what `lmep.features` takes
        A Collection or an Index gives its own vectors. Pixels are read only to find copies.
    labels : path or table, optional
        A label table. Without any labels, the first-level subfolders are the labels.
    descriptor : str, optional
    classifier : {"kernel", "linear", "knn", "bnn", "rbf"}
    distance : str, optional
        For `knn`, instead of the descriptor's own.
    seed : int
    from_masks : bool
        Learn each pixel's class from masks, for `Model.segment`. A row's mask has its label; with no label,
        the mask's segments are the classes. The rest of the frame is background.
    steps : int, optional
        How long to learn from masks: by default 10 for each frame, from 400 to 1,200.
    **options
        As for `lmep.features`.

    Returns
    -------
    Model

    References
    ----------
    The network of `from_masks` is a U-Net: Ronneberger, Fischer and Brox, MICCAI 2015.

    Examples
    --------
    >>> found = lmep.features("lmep-demo/images", "lbp", labels="lmep-demo/labels.csv")
    >>> lmep.train(found, classifier="linear").labels["retina"]
    16
    """
    check_seed(seed)
    own = {"descriptor": descriptor, "classifier": classifier != DEFAULT_CLASSIFIER, "distance": distance}
    if check_from_masks(from_masks, steps, own):
        return train_from_masks(source, seed, steps, options | {"labels": labels})
    if descriptor is None and is_described(source):
        descriptor = source.recipe.descriptor
    recipe = recipe_of(options, descriptor)
    kind = lookup(recipe.descriptor)
    distances.check(distance or kind.distance, kind.histogram)
    check_classifier(classifier)
    labelled = gather(source, [recipe], options | {"labels": labels}, notes := Notes(), hold_out=True)
    (collection,), items, truth = labelled.collections, labelled.items, labelled.truth
    log.info("%s", labelled.summary())
    caveats.on_copies(labelled, notes, "grouped")
    if lonely := truth.in_one_group():
        log.warning(
            "In one group only: %s. The model may learn the group in place of the label.", listed(lonely)
        )
    space = Space.of(collection.vectors, kind, distance)
    with classifiers.quiet():
        fitted = classifiers.fit(classifier, Points.of(space), truth.labels, truth.groups, seed)
    return Model(
        recipe=collection.recipe,
        classifier=classifier,
        distance=space.distance,
        labels=dict(zip(truth.names, truth.sizes.tolist(), strict=True)),
        modalities=sorted({item.modality for item in items} - {""}),
        depths=sorted({DEPTHS[item.eight_bit] for item in items if item.digest}),
        on_regions=all(item.part.drawn for item in items) and not any(item.part.tile for item in items),
        size=typical_size(items, collection.recipe),
        colour=in_colour(collection),
        largest_patch=largest_patch(items, collection.recipe),
        pixel_size=typical_spacing(items),
        fitted=fitted,
    )
