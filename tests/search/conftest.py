import pytest

from lmep.vectors import sketches, store


@pytest.fixture(scope="module")
def small_segments():
    """Let a few thousand rows have several segments and spans, and a tail."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sketches, "SEGMENT", 256)
        patch.setattr(sketches, "_FEWEST_VALUES", 1)
        patch.setattr(sketches, "_PAYBACK", 1)
        patch.setattr(store, "BLOCK", 64)
        patch.setattr(store, "SPAN", 1024)
        yield
