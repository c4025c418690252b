"""The slices that a series lacks, in words."""

import os

import numpy as np

from lmep.reading.lesions.scans import Scan

_WIDER = 1.5  # than the gaps around it
_AROUND = 3  # gaps each way: a scan may change to thicker slices midway, and lack none
_NAMED = 3


def gap_note(scan: Scan, frames: range | None = None) -> str:
    """Names the gaps among or next to `frames`, or all. Empty if no slice is missing there."""
    if scan.frames.turn or scan.heights is None:
        return ""
    levels, numbers = np.unique(scan.heights.round(2), return_index=True)
    gaps, found = np.diff(levels), []
    own = scan.heights if frames is None else scan.heights[frames.start : frames.stop]
    near = (levels[1:] >= own.min() - 0.01) & (levels[:-1] <= own.max() + 0.01)
    for at in np.flatnonzero(near & (gaps > _WIDER * gaps.min(initial=np.inf))).tolist():
        around = np.sort(gaps[max(at - _AROUND, 0) : at + _AROUND + 1])
        if gaps[at] > _WIDER * around[(len(around) - 1) // 2]:
            first, second = sorted(_name(scan, int(number)) for number in numbers[at : at + 2])
            found.append(f"{gaps[at]:.3g} mm between {first} and {second}")
    if not found:
        return ""
    listed = ", ".join(found[:_NAMED]) + f" and {len(found) - _NAMED} more" * (len(found) > _NAMED)
    return (
        f"Slices are missing from {scan.frames.path or 'the scan'} ({listed}), so volumes are estimates: "
        "the nearest slices stand in."
    )


def _name(scan: Scan, number: int) -> str:
    several = len(scan.frames.files) > 1
    return os.path.basename(scan.frames.info(number).path) if several else f"frame {number}"
