"""A label table, and the files that its rows are about."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

from lmep.errors import LmepError
from lmep.reading.labels.foreign import Relocation, has_foreign_drive
from lmep.reading.labels.headers import Columns, Header, find_header, parse_columns
from lmep.reading.labels.lines import Sheet, grid_in_memory, grids_of_file
from lmep.reading.labels.naming import Names, patients_of
from lmep.reading.labels.rows import Annotation, Key, Row, read_rows
from lmep.reading.locations import Source, is_path, is_url, locate, slashed


@dataclass
class LabelTable:
    """The rows of a table, by the canonical path of the file or folder that each names."""

    rows: dict[str, tuple[Annotation, ...]]
    columns: tuple[str, ...] = ()  #: the folded names of the columns that have no fixed meaning
    missing: tuple[str, ...] = ()  #: the listed paths that do not exist, or the patients that have no image
    key: Key = "path"
    matched: bool = field(default=False, compare=False)  #: `among` has made it
    file: str = field(default="", compare=False)  #: its own path, unless it is in memory
    listed: list[Row] = field(default_factory=list, repr=False, compare=False)
    _folders: dict[str, tuple[str, tuple[Annotation, ...]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def annotations(self, path: Source) -> tuple[Annotation, ...]:
        """The rows that name `path`, else those of the nearest folder above it that has any."""
        return self.rows.get(self.canonical(path)) or self._folder(os.path.dirname(path))[1]

    def names(self, path: Source) -> bool:
        """Whether the table lists this very file, and not only a folder above it."""
        return self.canonical(path) in self.rows

    def canonical(self, path: Source) -> str:
        """`path` as `rows`, `masks` and `file` spell it."""
        folder, name = os.path.split(path)
        return slashed(os.path.join(self._folder(folder)[0], name))

    @cached_property
    def masks(self) -> set[str]:
        return {row.annotation.mask for row in self.listed if row.annotation.mask}

    @property
    def needs_files(self) -> bool:
        """Whether some of its rows can only be understood among the files of a run."""
        return not self.matched and (bool(self.missing) or not all(map(os.path.exists, self.masks)))

    def among(
        self,
        images: Mapping[str, str],
        masks: Mapping[str, str],
        is_taken: Callable[[str], bool],
        patient_id: Callable[[str], str],
    ) -> "LabelTable":
        """The table with its bare names, IDs and patients matched to files.

        `images` are the files that a run would take by their names, and `masks` those that it would take for
        masks, each with its source. `is_taken` and `patient_id` look into a file whose name will not do.
        """
        place, absent = _locator(self.file), set(self.missing)
        moved = Relocation(self._foreign(place, absent), images)
        listed = list(self._with_masks(images, masks, moved))
        own = {row.annotation.mask for row in listed}
        images = {path: source for path, source in images.items() if self.canonical(path) not in own}
        if self.key == "group":
            files: dict[str, list[str]] = {row.name: [] for row in listed}
            for path, patient in patients_of(images, files, patient_id).items():
                files[patient].append(self.canonical(path))
            by_patient = self._gathered((row.name, row) for row in listed)
            rows = {path: by_patient[patient] for patient, paths in files.items() for path in paths}
            missing = tuple(patient for patient, paths in files.items() if not paths)
            return replace(self, rows=rows, missing=missing, listed=listed, matched=True)
        names = Names(images)

        def path_of(row: Row) -> str:
            if (path := place(row.name)) not in absent:
                return path
            if _is_absolute(row.name):
                return path if not (file := moved.find(path)) or self.names(file) else file
            # A file that another row gives in full is not the one that this row has lost.
            found = [file for file in names.find(row.name, is_taken) if not self.names(file)]
            return self._only(row, row.name, found) or path

        return replace(self, listed=listed, matched=True).at(path_of)

    def at(self, path_of: Callable[[Row], str]) -> "LabelTable":
        """The table with each row under the path that `path_of` gives it."""
        rows = self._gathered((path_of(row), row) for row in self.listed)
        return replace(
            self, rows=rows, missing=tuple(p for p in rows if not (is_url(p) or os.path.exists(p)))
        )

    def __str__(self) -> str:
        return self.file or "the label table"

    def _foreign(self, place: Callable[[str], str], absent: set[str]) -> set[str]:
        """The absolute paths of another machine. If any exists, the others of its kind are just missing."""
        paths = {place(row.name) for row in self.listed if self.key == "path" and _is_absolute(row.name)}
        if paths <= absent and not any(map(_has_folder, paths)):
            return paths
        return set(filter(has_foreign_drive, paths))

    def _with_masks(
        self, images: Mapping[str, str], masks: Mapping[str, str], moved: Relocation
    ) -> Iterable[Row]:
        among_masks, among_images = Names(masks), Names(images)
        base = slashed(os.path.join(os.path.realpath(os.path.dirname(self.file)), ""))
        lost = {mask for mask in self.masks if not os.path.exists(mask)}
        moved_masks = Relocation([m for m in lost if not (m.startswith(base) or _has_folder(m))], masks)
        for row in self.listed:
            if (mask := (note := row.annotation).mask) in lost:
                if mask.startswith(base):
                    cell = mask.removeprefix(base)
                    found = among_masks.find(cell, bool) or (
                        cell != row.name and among_images.find(cell, bool)
                    )
                    mask = self._only(row, cell, found or []) or mask
                else:
                    mask = moved.find(mask) or moved_masks.find(mask) or mask
                row = row._replace(annotation=replace(note, part=note.part._replace(mask=mask)))
            yield row

    def _only(self, row: Row, cell: str, found: list[str]) -> str:
        if len(found) > 1:
            raise LmepError(
                f"{self}, {row.line}: '{cell}' is ambiguous, as it fits {found[0]} and {found[1]}: "
                "give more of its path, or leave one out with `skip`"
            )
        return locate(found[0]) if found else ""

    def _gathered(self, keyed: Iterable[tuple[str, Row]]) -> dict[str, tuple[Annotation, ...]]:
        parts: dict[str, dict[object, Row]] = {}
        for key, row in keyed:
            first = parts.setdefault(key, {}).setdefault(row.annotation.part, row)
            if first is not row and (clash := _clash(first.annotation, row.annotation)):
                remedy = (
                    "keep one" if self.key == "path" else 'keep one, or give `columns={"path": "HEADER"}`'
                )
                raise LmepError(f"{self}, {row.line}: {row.name} is also on {first.line}, {clash}: {remedy}")
        return {key: tuple(row.annotation for row in rows.values()) for key, rows in parts.items()}

    def _folder(self, folder: str) -> tuple[str, tuple[Annotation, ...]]:
        if folder not in self._folders:
            real = folder if is_url(folder) else slashed(os.path.realpath(folder))
            above = os.path.dirname(folder if is_url(folder) else os.path.abspath(folder))
            at_top = above == folder or is_url(above) != is_url(folder)
            rows = self.rows.get(real) or (() if at_top else self._folder(above)[1])
            self._folders[folder] = real, rows
        return self._folders[folder]


def read_labels(
    table: Any, columns: Columns | None = None, keys: Sequence[Key] = ("path", "group")
) -> LabelTable:
    """Read a CSV file, a workbook, or a pandas or Arrow table.

    Paths are relative to the file or, for a table in memory, to the working folder. `columns` gives the
    table's own header for any known column. The first of `keys` that the table can give names the images.

    Raises
    ------
    LmepError
        Naming the line, if the table is ambiguous or contradicts itself.
    """
    named, file = parse_columns(columns), os.path.expanduser(table) if is_path(table) else ""
    grids = grids_of_file(file) if is_path(table) else [grid_in_memory(table)]
    return _table(file, *find_header(file or "the label table", grids, named, "order" in keys), keys)


def read_groups(file: str) -> LabelTable | None:
    """A table's groups and nothing else of it. None if it has no such column, or is no label table."""
    try:
        if "group" not in find_header(file, grids_of_file(file, "replace"), {}, False)[0].known:
            return None
    except LmepError:
        return None
    header, grid = find_header(file, grids_of_file(file), {}, False)
    known = {name: at for name, at in header.known.items() if name in ("path", "group", "frame")}
    return _table(file, header._replace(known=known, others={}), grid, ("path", "group"))


def _table(file: str, header: Header, grid: Sheet, keys: Sequence[Key]) -> LabelTable:
    title, place = file or "the label table", _locator(file)
    key = next(key for key in keys if key in (*header.known, "order"))
    if not (listed := read_rows(title, header, grid, place, key)):
        raise LmepError(f"{title} lists no images: add a row for each below the header")
    read = LabelTable({}, tuple(header.others), key=key, file=file, listed=listed)
    if key == "path":
        return read.at(lambda row: place(row.name))
    return (
        read
        if key == "order"
        else replace(read, missing=tuple(read._gathered((row.name, row) for row in listed)))
    )


def _locator(table: str) -> Callable[[str], str]:
    """Gives the canonical path of a cell."""
    base = os.path.abspath(os.path.dirname(table))
    real_folder = lru_cache(maxsize=None)(os.path.realpath)

    def place(cell: str) -> str:
        if is_url(cell):
            return locate(cell)
        if has_foreign_drive(cell):
            return posixpath.normpath(cell.replace("\\", "/"))
        path = os.path.join(base, os.path.expanduser(cell.replace("\\", "/")))
        folder, name = os.path.split(path)
        return slashed(
            os.path.realpath(path) if os.path.isdir(path) else os.path.join(real_folder(folder), name)
        )

    return place


def _is_absolute(cell: str) -> bool:
    return cell.startswith(("/", "\\")) or os.path.isabs(cell) or has_foreign_drive(cell)


def _has_folder(path: str) -> bool:
    return os.path.isdir(os.path.dirname(path))


def _clash(first: Annotation, second: Annotation) -> str:
    """How two rows about the same pixels differ, if they do."""
    one, other = (
        {"label": r.label, "group": r.group, "split": r.split, **r.columns} for r in (first, second)
    )
    name = next((name for name in one if one[name].casefold() != other[name].casefold()), "")
    return name and f"with the {name} '{one[name]}' and not '{other[name]}'"
