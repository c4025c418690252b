"""Find similar medical images and regions by texture, and classify them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lmep.errors import LmepError as LmepError
from lmep.errors import NotAnImage as NotAnImage

__version__ = "0.1.0.dev0"

if TYPE_CHECKING:
    from lmep.descriptors import codes as codes
    from lmep.descriptors import describe as describe
    from lmep.index import Example as Example
    from lmep.index import Hit as Hit
    from lmep.index import Index as Index
    from lmep.learning.evaluation import evaluate as evaluate
    from lmep.learning.model import Model as Model
    from lmep.learning.model import train as train
    from lmep.learning.transformer import TextureFeatures as TextureFeatures
    from lmep.reading import Frame as Frame
    from lmep.reading import read as read

# Names load on first use, so that `import lmep` costs neither Numba nor scikit-learn.
_HOMES = {
    "Example": "index",
    "Frame": "reading",
    "Hit": "index",
    "Index": "index",
    "Model": "learning.model",
    "TextureFeatures": "learning.transformer",
    "codes": "descriptors",
    "describe": "descriptors",
    "evaluate": "learning.evaluation",
    "read": "reading",
    "train": "learning.model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lmep' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"lmep.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
