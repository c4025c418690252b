"""Say what the groups are, and name all that could make a figure mean less than it seems to."""

from collections import Counter, defaultdict

import numpy as np
from xxhash import xxh3_64_digest

from lmep.errors import LmepError
from lmep.learning.bootstrap import FEWEST_GROUPS
from lmep.learning.collection import Collection
from lmep.learning.items import Protocol
from lmep.learning.notes import listed
from lmep.learning.points import Vectors
from lmep.learning.splits import TABLE, Split, test_share
from lmep.text import count

_FEW_GROUPS = 20


def audit(collection: Collection, protocol: Protocol) -> None:
    """Add the collection's caveats to its notes, or raise if the protocol can measure nothing on it."""
    items, notes = collection.items, collection.notes
    if protocol == "grouped" and not items.candidates("grouped")[1].any():
        cause = "all images lie in one group" if items.group_count == 1 else "no label occurs in two groups"
        raise LmepError(
            f"{cause} (patient, slide or series), so nothing can be matched across groups: "
            "add groups, correct them in the label table's column 'group', or use --protocol paper"
        )
    _audit_groups(collection)
    _audit_studies(collection)
    _audit_copies(collection, protocol)
    _audit_labels(collection, protocol)
    if protocol == "paper":
        notes.add(
            "Under the protocol 'paper' a query finds itself and its own group, and classifiers train on the "
            "groups that they are tested on. These figures overstate what a new patient would get."
        )
    if items.group_count < FEWEST_GROUPS:
        notes.add(
            f"No intervals are given: they need {FEWEST_GROUPS} groups, and there are {items.group_count}."
        )
    elif items.group_count < _FEW_GROUPS:
        notes.add(f"With only {items.group_count} groups to resample, the intervals are rough.")


def audit_splits(collection: Collection, protocol: Protocol, plans: dict[str, list[Split]]) -> None:
    """Say where the splits differ from what was asked, or leave a label with nothing to train on."""
    items, notes = collection.items, collection.notes
    sides = Counter(sample.annotation.split for sample in collection.samples)
    if TABLE in plans:
        if unused := len(items) - sides["train"] - sides["test"]:
            notes.add(f"Not in the table's split: {count(unused, 'image')} marked neither train nor test.")
        if dropped := sides["train"] - len(plans[TABLE][0].train):
            notes.add(
                f"The table's split leaks. Not trained on: {count(dropped, 'image')} with the group or the "
                "pixels of a test image. --protocol paper takes the split as it stands."
            )
    elif sides["train"] and sides["test"]:
        notes.add("The label table's own split was not used: --split table uses it.")
    untrained: set[int] = set()
    for name, splits in plans.items():
        share, actual = test_share(name), np.mean([len(split.test) for split in splits]) / len(items)
        if share and abs(actual - share) > 0.02:
            limit = "even folds of whole groups" if protocol == "grouped" else "so few images"
            notes.add(
                f"The split {name} tests {actual:.0%} of the images at a time, as near as {limit} allow."
            )
        for train, test in splits:
            untrained.update(np.setdiff1d(items.labels[test], items.labels[train]).tolist())
    # Under `grouped`, the labels of a single group have a note of their own.
    if names := [
        items.names[label] for label in sorted(untrained) if protocol == "paper" or items.spread[label] > 1
    ]:
        notes.add(
            f"Some splits test {listed(names)} with no such image to train on. Those tests count as errors."
        )


def audit_vectors(collection: Collection, descriptor: str, vectors: Vectors) -> None:
    """Say if a descriptor is blind to much of the collection. Paths, which break ties, tell labels."""
    originals = np.unique(collection.items.contents, return_index=True)[1]
    alike = Counter(xxh3_64_digest(vectors[row].data) for row in originals)
    if (tied := sum(number for number in alike.values() if number > 1)) > 0.1 * len(originals):
        collection.notes.add(
            f"Under {descriptor}, {tied:,} different images share their vector with another. Ties rank by "
            "path, so its figures partly reflect the order of the files."
        )


def _audit_groups(collection: Collection) -> None:
    samples, items = collection.samples, collection.items
    remedy = "Name each image's patient or slide in a label table's column 'group'."
    unknown = sum(sample.info.patient_source in ("study", "series") for sample in samples)
    images = len({(str(sample), group) for sample, group in zip(samples, items.groups.tolist(), strict=True)})
    if images == len({sample.info.patient for sample in samples}):
        collection.notes.add(
            "Every group is a single image. If a patient or slide gave several images, they still find and "
            f"train on each other, and the figures are too high. {remedy}"
        )
    elif unknown:
        collection.notes.add(
            f"No patient is known for {count(unknown, 'image')}, so a study, series or file stands in. If a "
            f"patient gave several of those, the figures are too high. {remedy}"
        )


def _audit_studies(collection: Collection) -> None:
    """The table's groups come first, but a slip in that column would put one patient on both sides."""
    groups: dict[str, set[int]] = defaultdict(set)
    for sample, group in zip(collection.samples, collection.items.groups.tolist(), strict=True):
        groups[sample.info.study or sample.info.series].add(group)
    if divided := [study for study, found in groups.items() if len(found) > 1]:
        collection.notes.add(
            f"Spread over several groups: {count(len(divided), 'study or file', 'studies or files')}. "
            "Unless each holds several patients, the figures are too high.",
            divided,
        )


def _audit_copies(collection: Collection, protocol: Protocol) -> None:
    samples, items = collection.samples, collection.items

    def named(sets: list[list[int]]) -> list[str]:
        return [" = ".join(dict.fromkeys(str(samples[row]) for row in rows)) for rows in sets]

    patients = np.unique([sample.info.patient for sample in samples], return_inverse=True)[1]
    if copies := items.copies_across(patients):
        text = f"Found {count(len(copies), 'image')} with identical copies in other groups."
        if protocol == "grouped":
            text += " No copy is returned for another, or trained on while another is tested."
        if joined := patients.max() + 1 - items.group_count:
            text += f" {count(joined, 'group')} that held mostly copies joined the group of the originals."
        collection.notes.add(text, named(copies))
    if clashes := [
        rows for rows in items.copies_across(items.labels) if not samples[rows[0]].annotation.is_part
    ]:
        collection.notes.add(
            f"Found {count(len(clashes), 'image')} whose identical copies differ in label.", named(clashes)
        )


def _audit_labels(collection: Collection, protocol: Protocol) -> None:
    items, notes = collection.items, collection.notes
    if lonely := items.in_one_group():
        queries = count(int(items.sizes[items.spread == 1].sum()), "image")
        effect = {
            "grouped": "No match can be found or learnt, so they score 0 in precision and accuracy, and "
            "are left out of recall and mAP.",
            "paper": "Their scores cannot tell the label from the group.",
        }
        notes.add(
            f"In one group only: the label{'s' * (len(lonely) > 1)} {listed(lonely)}, with {queries}. "
            + effect[protocol]
        )
    pairs, sizes = np.unique(np.c_[items.labels, items.groups], axis=0, return_counts=True)
    crowded = pairs[(sizes >= 0.9 * items.sizes[pairs[:, 0]]) & (items.spread[pairs[:, 0]] > 1), 0]
    if len(crowded):
        notes.add(
            f"One group holds 90% or more of {listed([items.names[label] for label in crowded])}, "
            "which leaves little to match or to learn from in the others."
        )
