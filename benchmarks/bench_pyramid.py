"""The default descriptor: its speed against DINOv2-small, and its retrieval against the mesh paper's."""

import numpy as np
from skimage import data

import lmep
from benchmarks.harness import DATA, Figure, one_core, race, speedup
from benchmarks.quality import scores

TARGETS = {"Precision at 10, histology": "70%", "Precision at 10, blood-cells": "82%"}


def images():
    """Each with the ratio that it should reach. Windowing and the conversion to grey are timed too."""
    plain, padded = (
        lmep.read(min((DATA / "lung-ct" / f"LIDC-IDRI-000{patient}").rglob("*.dcm")))[0] for patient in (1, 2)
    )
    assert padded.valid is not None
    deep = (plain.pixels.clip(-1024) + 1024).astype(np.uint16)
    yield "512 x 512 CT", plain, 50
    yield "512 x 512 CT with padding", padded, 50
    yield "512 x 512, 16 bits, percentile window", deep, 50
    yield "512 x 512 RGB", data.immunohistochemistry(), 50
    yield "61 x 61 patch", deep[200:261, 120:181], None
    yield "3328 x 2560, 16 bits, percentile window", np.tile(deep, (7, 5))[:3328], None


def run():
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with one_core():
        for name, image, target in images():
            ours, peer = race(
                *(lambda s=spec, i=image: lmep.describe(i, s) for spec in ("pyramid", "dinov2"))
            )
            yield speedup(f"Describe {name}", ours, "DINOv2-small", peer, target)
    torch.set_num_threads(threads)

    for (work, ours), (_, peer) in zip(scores("pyramid"), scores("lmep"), strict=True):
        yield Figure(
            work, f"{ours:.1f}%", f"`lmep`, {peer:.1f}%", f"{ours - peer:+.1f}", TARGETS.get(work, "")
        )
