"""Which descriptors, classifiers and splits an evaluation runs. The command line reads it with no NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from lmep.errors import BadOption

Names = str | Sequence[str] | None

CLASSIFIERS = ("kernel", "linear", "knn", "bnn", "rbf")
DEFAULT_CLASSIFIER = CLASSIFIERS[0]
DEFAULT_SPLIT = "75/25"


@dataclass(frozen=True)
class Suite:
    descriptors: tuple[str, ...]
    classifiers: tuple[str, ...] = (DEFAULT_CLASSIFIER,)
    splits: tuple[str, ...] = (DEFAULT_SPLIT,)
    extra_classifiers: dict[str, tuple[str, ...]] = field(default_factory=dict)  #: by descriptor


def _at_ring(points: int, radius: int) -> list[str]:
    ring = f"points={points},radius={radius}"
    sweep = [f"glmep:{ring},scales={scales}" for scales in (1, 2, 3, 4)]
    return [*(f"{name}:{ring}" for name in ("lbp", "glbp", "dbwp", "lmep")), *sweep]


SUITES = {
    "mesh": Suite((*_at_ring(8, 1), *_at_ring(16, 2), *_at_ring(24, 3), "inth", "glcm1", "glcm2", "gfb"), ()),
    "hybrid": Suite(
        ("hit", "lmepvep", "dynamic-lmeterp", "shearlet", "hybrid"),
        ("knn", "bnn"),
        ("75/25", "80/20", "85/15"),
        {"shearlet": ("rbf",)},
    ),
}

#: With no suite and no descriptor named, the default descriptor is set against these.
RIVALS = ("lbp", "lmep", "hybrid")


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def plan_of(suite: str | None, descriptors: Names, classifiers: Names, splits: Names) -> Suite:
    """What these options ask for."""
    from lmep.descriptors import DEFAULT, lookup

    if suite is not None and suite not in SUITES:
        raise BadOption(f"unknown suite {suite!r}: choose from {', '.join(SUITES)}")
    plan = SUITES[suite] if suite else Suite(() if descriptors else (DEFAULT, *RIVALS))
    specs = dict.fromkeys(lookup(spec).spec for spec in (*plan.descriptors, *as_list(descriptors)))
    plan = replace(plan, descriptors=tuple(specs), splits=tuple(as_list(splits)) or plan.splits)
    if classifiers is None:
        return plan
    return replace(
        plan, classifiers=tuple(name for name in as_list(classifiers) if name != "none"), extra_classifiers={}
    )


def check_classifier(name: str) -> None:
    if name not in CLASSIFIERS:
        raise BadOption(f"unknown classifier {name!r}: choose from {', '.join(CLASSIFIERS)}")


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**32:
        raise BadOption(f"the seed is {seed}: give a whole number from 0 to {2**32 - 1}")
