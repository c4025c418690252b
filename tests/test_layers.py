"""Imports go one way, in the order of the table in docs/architecture.md."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src" / "lmep"
TABLE = (PACKAGE.parents[1] / "docs" / "architecture.md").read_text("utf-8").partition("| In `src/lmep`")[2]
LAYERS = [
    name for cell in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE) for name in re.findall(r"\w+", cell)
]


def test_the_table_lists_every_layer():
    found = {path.stem for path in PACKAGE.glob("*.py")} | {
        path.parent.name for path in PACKAGE.glob("*/*.py")
    }
    assert sorted(LAYERS) == sorted(found - {"__init__", "__main__"})


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "lmep":
            yield from (f"{node.module}.{alias.name}".split(".")[1] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_after_it(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    later = set(LAYERS[LAYERS.index(layer) + 1 :])
    assert files
    assert [(path.name, other) for path in files for other in imported_layers(path) if other in later] == []


def test_no_two_modules_or_public_classes_share_a_name():
    files = [path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    nodes = [node for path in files for node in ast.parse(path.read_text("utf-8")).body]
    classes = [node.name for node in nodes if isinstance(node, ast.ClassDef) and node.name[0] != "_"]
    names = Counter([path.name for path in files] + classes)
    assert [name for name, number in names.items() if number > 1] == []
