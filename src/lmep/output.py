"""Write results whole or not at all, and never over a file that is someone else's.

An output replaces only an empty file, or one that lmep wrote as the same kind of output. A single file is
known by how it begins, so it may be moved or copied. The files of a `Folder`, and tables that users go on to
edit, are known by their checksums.
"""

import hashlib
import json
import os
import re
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lmep.errors import BadOption, LmepError

PathLike = str | os.PathLike[str]

_HEAD = 4096
_NEVER_IMAGES = {".csv", ".tsv", ".parquet", ".html", ".svg", ".json", ".txt", ".model"}


@dataclass(frozen=True)
class Kind:
    """A kind of output: its name in messages, and a test of whether lmep wrote a file as one."""

    name: str
    recognises: Callable[[Path], bool]
    editable: bool = False  #: users correct it by hand, and then it is theirs


def begins(pattern: bytes) -> Callable[[Path], bool]:
    """A test of whether a file begins with the regular expression `pattern`."""

    def test(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(_HEAD), re.DOTALL))

    return test


def _is_feature_table(path: Path) -> bool:
    # A label table may begin with the same columns, but it does not end in features.
    if begins(b"PK")(path):
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
        return names[:3] == ["features.npy", "path.npy", "frame.npy"] and names[-1] == "columns.npy"
    if begins(b"PAR1")(path):
        from pyarrow import parquet

        schema = parquet.read_schema(path)
        return schema.names[:2] == ["path", "frame"] and schema.types[-1] == "float" and not schema.metadata
    with path.open("rb") as file:
        header, row = file.readline(1 << 26), file.readline(1 << 26)
    return bool(
        header.startswith(b'"path","frame",')
        and re.search(rb'(,"[a-z\d-]+[_\d][^"]*"){2}\n', header[-200:])
        and re.search(rb"(,[-+.\deinfa]+){2}\n", row[-100:])
    )


_PNG = rb"\x89PNG.{29,200}tEXtSoftware\0lmep.{8}"

FEATURES = Kind("a feature table", _is_feature_table)
MODEL = Kind("a model", begins(rb"PK.{28}header\.npy.*" + "lmep model".encode("utf-32-le")))
SHEET = Kind("a sheet", begins(_PNG + rb"(?!tEXtTitle)"))
MAPS = Kind("pattern maps", begins(_PNG + rb"tEXtTitle"))
LABELS = Kind("an index's labels", begins(rb"path,label,labelled_in,"), editable=True)
REPORT = Kind("a report", begins(rb"\s*<!doctype html>.*<title>Texture descriptors compared</title>"))


def check(path: PathLike, kind: Kind, *, force: bool = False, inputs: Iterable[object] = ()) -> None:
    """Raise unless `path` may be written, so that a long run fails at its start.

    `inputs` are the files and folders that the run reads, which not even `force` replaces. Those that are not
    paths are ignored.
    """
    path = Path(path)
    if not path.parent.is_dir():
        raise LmepError(f"cannot write {path}: create the folder {path.parent} first")
    _check_replaceable(path, kind, force, inputs)
    tempfile.TemporaryFile(dir=path.parent).close()


def check_all(outputs: Iterable[tuple[Path | None, Kind]], *, force: bool, inputs: list[object]) -> None:
    """`check` those of a run's outputs that are asked for, and that no two share a file."""
    asked = [(path, kind) for path, kind in outputs if path]
    if len({path.resolve() for path, _ in asked}) < len(asked):
        raise LmepError(f"two outputs would be written to {asked[-1][0]}: give each its own name")
    for path, kind in asked:
        check(path, kind, force=force, inputs=inputs)


@contextmanager
def writing(path: PathLike, kind: Kind, *, force: bool = False) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends well."""
    check(path, kind, force=force)
    with _scratch(Path(path)) as scratch:
        yield scratch
        _check_replaceable(Path(path), kind, force, ())  # a file may have come during a long run
        if kind.editable:
            _enlist(Path(path).parent, kind.name, scratch.name, checksum(scratch))
        os.replace(scratch, path)


class Folder:
    """A folder of outputs in any format, such as label maps and their tables.

    A hidden list holds the checksum of each file that lmep wrote there. The files thus need no mark of their
    own, and one that was corrected by hand is no longer lmep's to replace. Workers may write at once.

    `kind` names the output, as in "a segmentation". `unlisted` recognises lmep's files that the list lacks.
    """

    LIST = ".lmep-outputs"

    def __init__(
        self,
        path: PathLike,
        kind: str,
        *,
        force: bool = False,
        inputs: Iterable[object] = (),
        unlisted: Callable[[Path], bool] | None = None,
    ) -> None:
        self.path, self._kind, self._force, self._unlisted = Path(path), kind, force, unlisted
        self._inputs = _paths(inputs)
        if os.path.lexists(path) and not self.path.is_dir():
            raise BadOption(f"cannot write into {path}: it is a file, so name a folder")
        self.path.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        self._written = _listed(self.path, kind)

    def check(self, *names: PathLike) -> None:
        """Raise unless each of these files may be written, so that a long run fails at its start."""
        for name in names:
            known = self._written.get(Path(name).as_posix(), set())

            def recognises(path: Path, known: set[str] = known) -> bool:
                return checksum(path) in known if known else bool(self._unlisted and self._unlisted(path))

            _check_replaceable(
                self.path / name, Kind(f"part of {self._kind}", recognises), self._force, self._inputs
            )

    @contextmanager
    def writing(self, name: PathLike) -> Iterator[Path]:
        """A scratch path that becomes the file `name`, in any subfolder, if the block ends well."""
        path, name = self.path / name, Path(name).as_posix()
        path.parent.mkdir(parents=True, exist_ok=True)
        with _scratch(path) as scratch:
            yield scratch
            own = checksum(scratch)
            if not (path.is_file() and checksum(path) == own):  # else nothing can be lost
                self.check(name)
            if own not in (known := self._written.setdefault(name, set())):
                known.add(own)
                _enlist(self.path, self._kind, name, own)
            os.replace(scratch, path)


def checksum(path: PathLike) -> str:
    """The SHA-256 of a file in hexadecimal, or '' if there is no such file."""
    if not os.path.isfile(path):
        return ""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _listed(folder: Path, kind: str) -> dict[str, set[str]]:
    """The checksums of what lmep has written in `folder`, by name."""
    written: dict[str, set[str]] = {}
    with suppress(FileNotFoundError), (folder / Folder.LIST).open("rb") as lines:
        for line in lines:
            with suppress(ValueError, TypeError):  # a line that a crash cut short
                listed_kind, name, own = json.loads(line)
                if listed_kind == kind:
                    written.setdefault(name, set()).add(own)
    return written


def _enlist(folder: Path, kind: str, name: str, own: str) -> None:
    with (folder / Folder.LIST).open("ab", buffering=0) as lines:
        lines.write(json.dumps([kind, name, own]).encode() + b"\n")


def _check_replaceable(path: Path, kind: Kind, force: bool, inputs: Iterable[object]) -> None:
    if not os.path.lexists(path):
        return
    if path.is_dir():
        raise LmepError(f"cannot write {path}: it is a folder, so name a file inside it")
    if not path.is_file():
        raise BadOption(f"cannot write {path}: it is a device, a pipe or a broken link, so name a file")
    read = [each for each in _paths(inputs) if os.path.exists(each)]
    is_input = any(path.samefile(each) for each in read)
    if not is_input and (path.stat().st_size == 0 or _recognised(path, kind)):
        return
    if is_input or (path.suffix.lower() not in _NEVER_IMAGES and _lies_in(path, read)):
        raise BadOption(f"{path} is an input of this run: choose another name for the output")
    if not force:
        raise BadOption(
            f"{path} exists, and is not {kind.name} as lmep wrote it: "
            "choose another name, or replace it with `force=True`"
        )


def _recognised(path: Path, kind: Kind) -> bool:
    try:
        return kind.recognises(path) and (
            not kind.editable or checksum(path) in set().union(*_listed(path.parent, kind.name).values())
        )
    except (OSError, ValueError, RuntimeError, zipfile.BadZipFile):
        return False


def _lies_in(path: Path, folders: list[PathLike]) -> bool:
    above = {*Path(os.path.abspath(path)).parents, *path.resolve().parents}
    return any(Path(os.path.abspath(each)) in above or Path(each).resolve() in above for each in folders)


def _paths(inputs: Iterable[object]) -> list[PathLike]:
    return [os.path.expanduser(each) for each in inputs if isinstance(each, str | os.PathLike)]


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".lmep-") as folder:
        yield Path(folder, path.name)
