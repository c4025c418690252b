"""Tell CT by its values, since the header of a volume names no modality."""

import numpy as np

from lmep.reading.pixels import Array


def plainly_hounsfield(values: Array) -> bool:
    """Whether `values` hold air and tissue where CT has them, and little below air but padding."""
    values = values[np.isfinite(values)]
    if len(values) and values.min() < -1100:
        values = values[values > values.min() + 50]

    def share(low: float, high: float) -> float:
        return np.count_nonzero((values >= low) & (values <= high)) / max(len(values), 1)

    # Phase images and differences reach -1000 too, but spread as far on the other side.
    air, tissue = share(-1100, -750), share(-200, 200) - share(0, 0)
    return bool(
        air >= 0.01 and tissue >= 0.002 and air > 3 * share(750, 1100) and air > 3 * share(-1450, -1100)
    )
