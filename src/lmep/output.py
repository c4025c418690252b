"""Write result files whole or not at all, and never over an image that is being read."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lmep.errors import BadOption, LmepError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends well."""
    path = Path(path)
    _check_place(path)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".lmep-") as scratch:
        yield Path(scratch, path.name)
        os.replace(Path(scratch, path.name), path)


def refuse_to_overwrite(output: Path, inputs: Iterable[str | os.PathLike[str] | None]) -> None:
    """Raise if `output` is one of the files that the command reads."""
    if output.exists() and any(path and os.path.exists(path) and output.samefile(path) for path in inputs):
        raise BadOption(f"{output} is an input of this command: choose another name for the output")


def check_output(output: Path, *inputs: str | Path | None) -> None:
    """Fail before a long run, not after it."""
    refuse_to_overwrite(output, inputs)
    _check_place(output)
    tempfile.TemporaryFile(dir=output.parent).close()


def _check_place(path: Path) -> None:
    if not path.parent.is_dir():
        raise LmepError(f"cannot write {path}: create the folder {path.parent} first")
    if path.is_dir():
        raise LmepError(f"cannot write {path}: it is a folder, so name a file inside it")
