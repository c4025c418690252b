"""Turn the options of an evaluation into what is to be run, and refuse bad ones before any image is read."""

from collections.abc import Sequence
from dataclasses import replace

from lmep import distances
from lmep.descriptors import DEFAULT, lookup
from lmep.errors import BadOption
from lmep.learning.retrieval import DEPTH
from lmep.learning.splits import test_share
from lmep.learning.suites import RIVALS, SUITES, Suite, check_classifier, check_seed

Names = str | Sequence[str] | None


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))


def plan_of(suite: str | None, descriptors: Names, classifiers: Names, splits: Names) -> Suite:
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


def check_options(
    plan: Suite, protocol: str, repeats: int | None, seed: int, n: int, distance: str | None
) -> None:
    if protocol not in ("grouped", "paper"):
        raise BadOption(f"unknown protocol {protocol!r}: choose grouped or paper")
    if not 1 <= n <= DEPTH:
        raise BadOption(f"n is {n}: give a number of hits from 1 to {DEPTH}")
    if repeats is not None and repeats < 1:
        raise BadOption(f"repeats is {repeats}: give 1 or more")
    check_seed(seed)
    for name in plan.classifiers:
        check_classifier(name)
    for split in plan.splits:
        test_share(split)
    for spec in plan.descriptors:
        distances.check(distance or lookup(spec).distance, lookup(spec).histogram)
