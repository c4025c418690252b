import pytest

import lmep


@pytest.fixture
def index(tmp_path):
    with lmep.Index(tmp_path / "index", "lbp") as opened:
        yield opened


@pytest.fixture
def scans(tmp_path):
    return tmp_path / "scans"
