"""From sources to a folder of maps: list, map in workers, write."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Unpack

from lmep.batch import Run, SourceOptions, Sources, describe_sources
from lmep.batch.keywords import check_names
from lmep.batch.selection import each, some
from lmep.batch.task import CRASHED
from lmep.dense.within import checked_within
from lmep.errors import BadOption, LmepError
from lmep.items import Skipped
from lmep.learning.model import Model
from lmep.output import Folder
from lmep.reading import Source, is_path, locate
from lmep.reading.locations import lies_in
from lmep.reading.series import common_folder
from lmep.segmentation.areas import AreaTables
from lmep.segmentation.earlier import AREAS, TABLES, Earlier, Record
from lmep.segmentation.labelmap import NIFTI, PNG, is_picture
from lmep.segmentation.mapping import GEOJSON, OVERLAY, MapJob, Mapped, MapTask
from lmep.segmentation.stacks import ImageStack, stacks_of
from lmep.text import count

log = logging.getLogger("lmep")


@dataclass(frozen=True)
class Segmentation:
    """What `lmep.segment` measured.

    Parameters
    ----------
    areas : list of dict
        This run's rows of ``areas.csv``: one for each map and each label.
    totals : list of dict
        The same, summed for each patient. One with several scans has no total volume.
    skipped : list
        The files that gave no map, or only part of one, and why.

    Returns
    -------
    Segmentation

    Examples
    --------
    >>> found = lmep.segment(lmep.train("lmep-demo/images"), "lmep-demo/query.dcm", "maps")
    >>> max(found.totals, key=lambda row: row["share"])["label"]
    'head-ct'
    """

    areas: list[Record]
    totals: list[Record]
    skipped: list[Skipped]


def segment(
    model: Model | Source,
    source: Sources,
    output: Source,
    *,
    within: Source | None = None,
    step: int | None = None,
    force: bool = False,
    **options: Unpack[SourceOptions],
) -> Segmentation:
    """Map a model's classes over every image, volume, series and slide of a source, into a folder.

    Parameters
    ----------
    model : Model or path
    source : path or DICOMweb URL, or a list of them
    output : path
        The folder. It gets a label map and an overlay for each, ``classes.csv``, ``areas.csv``, and
        ``masks.csv``, a label table that gives each image its map as a mask. The tables keep the rows of
        earlier maps there.
    within, step
        As for `Model.segment`.
    force : bool
        Replace files there that lmep did not write.
    **options
        What to take and where to run, as for `lmep.features`. Of a table, only the files and patients count.

    Returns
    -------
    Segmentation

    Raises
    ------
    LmepError
        If nothing could be mapped, as when the model does not fit the images.

    Examples
    --------
    >>> found = lmep.segment(lmep.train("lmep-demo/images"), "lmep-demo/query.dcm", "maps", within="tissue")
    >>> found.areas[0]["map"]
    'query.nii.gz'
    """
    check_names(options, SourceOptions)
    if not all(map(is_path, sources := list(each(source)))):
        raise BadOption("`segment` writes maps of files: for an array, use the model's own segment method")
    if options.get("mask") is not None or options.get("segment"):
        raise BadOption("give the part of each image to map as `within`, a mask that holds nothing else")
    inputs = [*sources, model, within, options.get("labels")]
    model = model if isinstance(model, Model) else Model.load(model)
    job = MapJob(model.mapper(step), list(model.labels), checked_within(within, model.recipe.plane))
    earlier = Earlier.read(locate(output))
    stacks, skipped = _listed(job, sources, earlier, options)
    pieces: list[MapTask] = []
    for stack in stacks:
        try:
            pieces += job.pieces(stack)
        except LmepError as error:
            skipped.append(Skipped(stack.path, str(error)))
    if not pieces:
        raise _nothing(skipped)
    with _removed_if_empty(Path(output)):
        folder = Folder(output, "a segmentation", force=force, inputs=inputs)
        replaced = [name for stack in stacks for name in _replaced(job, stack, folder)]
        folder.check(*TABLES, *replaced)
        earlier.check(model.classes, replaced)
        tables = AreaTables(model.classes)
        _write_maps(_mapped(job, pieces, Run.of(options)), folder, tables, skipped)
    tables.write(folder, earlier)
    return Segmentation(tables.areas(), tables.totals(), skipped)


@contextmanager
def _removed_if_empty(output: Path) -> Iterator[None]:
    """A run that wrote nothing leaves none of the folders that it made."""
    made = [folder for folder in (output, *output.parents) if not os.path.lexists(folder)]
    try:
        yield
    finally:
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _write_maps(
    maps: Iterator[tuple[ImageStack, Mapped]], folder: Folder, tables: AreaTables, skipped: list[Skipped]
) -> None:
    for stack, mapped in maps:
        skipped += _tallied(mapped.skipped)
        for note in mapped.notes:
            log.warning("%s", note)
        for suffix, content in mapped.files.items():
            with folder.writing(stack.name + suffix) as scratch:
                scratch.write_bytes(content)
        if mapped.files:
            tables.add(stack, stack.name + next(iter(mapped.files)), mapped)
    if not tables:
        raise _nothing(skipped)
    if empty := tables.empty():
        log.warning("Nothing lies `within` in %s: %s", count(len(empty), "image"), some(empty))
    if patients := tables.rescanned():
        log.warning("The volumes of several scans are not summed: %s has those of %s", AREAS, some(patients))


def _listed(
    job: MapJob, sources: list[Source], earlier: Earlier, options: Any
) -> tuple[list[ImageStack], list[Skipped]]:
    """The stacks that fit the model, and the rest."""
    (found,) = describe_sources(sources, [job.mapper.recipe], options | {"progress": None}, dry_run=True)
    output = earlier.folder
    nested = not any(lies_in(source, output) for source in found.sources)

    def is_input(path: str) -> bool:
        is_mask = is_path(job.within) and path == job.within
        return not is_mask and not (nested and lies_in(path, output))

    items, skipped = [], [skip for skip in found.skipped if is_input(skip.path)]
    unfit = defaultdict(set)
    for item in found.items:
        try:
            job.mapper.check(item)
            items += [item] * is_input(item.path)
        except LmepError as error:
            unfit[item.series, str(error)].add(item.path)
    for (_, reason), files in unfit.items():  # a series is named once
        skipped.append(Skipped(common_folder(sorted(files)) if len(files) > 1 else min(files), reason))
    stacks = stacks_of(items, found.sources, job.mapper.recipe, earlier.maps())
    return stacks, list(dict.fromkeys(skipped))


def _replaced(job: MapJob, stack: ImageStack, folder: Folder) -> list[str]:
    """The names of a stack's outputs, if any such file is there already."""
    png, nifti, overlay, geojson = names = [stack.name + suffix for suffix in (PNG, NIFTI, OVERLAY, GEOJSON)]
    if not any(os.path.lexists(folder.path / name) for name in names):
        return []
    if stack.slide:
        return [png, overlay, geojson]
    return [png if is_picture(stack.open(job.mapper.recipe.plane)) else nifti, overlay]


def _mapped(job: MapJob, pieces: list[MapTask], run: Run) -> Iterator[tuple[ImageStack, Mapped]]:
    def crashed(piece: MapTask) -> Mapped:
        return Mapped([Skipped(piece.path, CRASHED, temporary=True)])

    with closing(run.map(job, pieces, crashed)) as outcomes:
        for _, parts in groupby(outcomes, lambda outcome: outcome[0].stack.name):
            (piece, mapped), *others = parts
            for _, more in others:
                mapped.add(more)
            yield piece.stack, mapped if piece.whole else job.finished(piece.stack, mapped)


def _tallied(skipped: list[Skipped]) -> list[Skipped]:
    """The frames of a file that failed for one reason, as one."""
    return [replace(skip, frames=number * (number > 1)) for skip, number in Counter(skipped).items()]


def _nothing(skipped: list[Skipped]) -> LmepError:
    """Names the file that got furthest: a model's misfit says more than a file that could not be listed."""
    last = min(reversed(skipped), key=lambda skip: skip.kind != "failed", default=None)
    cause = f". One is {last.path}: {last.reason}" if last else ": check the path and the filters"
    return LmepError(f"no image could be mapped{cause}")
