"""How often the 95% intervals hold the true figure, on simulated collections.

Run `python -m tests.learning.coverage` for the table in docs/evaluation.md.
"""

from collections import defaultdict

import numpy as np

from lmep.learning.experiment import Experiment
from lmep.learning.items import Items
from lmep.learning.points import Space
from lmep.learning.retrieval import search

# Groups, images in each, whether a group has one label, and how far apart the labels lie.
DESIGNS = {
    "10 slides of 20 tiles, mixed labels": (10, 20, False, 0.6),
    "30 patients of 6 slices, one label each": (30, 6, True, 0.6),
    "150 single images": (150, 1, True, 0.6),
    "150 single images, labels that mean nothing": (150, 1, True, 0.0),
}


def coverage(groups, size, pure, signal, trials=400, classify=True):
    """By measure, the share of collections whose interval holds the mean figure of all of them."""
    random = np.random.default_rng(1)
    centres = signal * random.normal(size=(3, 8))
    group = np.repeat(np.arange(groups), size)
    estimates = defaultdict(list)
    for trial in range(trials):
        label = random.integers(3, size=groups)[group] if pure else random.integers(3, size=len(group))
        drift = 0.5 * random.normal(size=(groups, 3, 8))[group, label]
        vectors = centres[label] + drift + random.normal(size=(len(group), 8))
        space = Space(vectors.astype(np.float32), "l2", histogram=False, mixed=True)
        experiment = Experiment(Items.of(list(map(str, label)), group.tolist()), seed=trial)
        found = search(space, experiment.items)
        pulls = found.pulls(10)
        for name, scores in found.scores["grouped"].measures(10).items():
            estimates[name].append(experiment.bootstrap.mean(scores, pulls[name]))
        if classify:
            estimates["accuracy"].append(experiment.classify(space, "kernel", "75/25", "grouped")[1])
    truths = {name: np.mean([each.value for each in found]) for name, found in estimates.items()}
    return {
        name: np.mean([low <= truths[name] <= high for low, high in (each.interval for each in found)])
        for name, found in estimates.items()
    }


if __name__ == "__main__":
    for title, design in DESIGNS.items():
        print("|", title, *(f"| {share:.0%}" for share in coverage(*design).values()), "|", flush=True)
