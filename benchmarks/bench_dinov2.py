"""The pyramid's retrieval against DINOv2-small's. The network takes about ten minutes of one core."""

from benchmarks.harness import Figure
from benchmarks.quality import scores


def run():
    for (work, ours), (_, peer) in zip(scores("pyramid"), scores("dinov2"), strict=True):
        yield Figure(work, f"{ours:.1f}%", f"DINOv2-small, {peer:.1f}%", f"{ours - peer:+.1f}")
