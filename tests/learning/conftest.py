import pytest

from tests.learning.textures import write_collection


@pytest.fixture(scope="session")
def textures(tmp_path_factory):
    """A collection that tests only read: images/LABEL/*.png and labels.csv."""
    return write_collection(tmp_path_factory.mktemp("private-ward"))
