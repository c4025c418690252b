"""Describe everything under some sources, for the commands that keep no index."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from lmep.batch.pool import run
from lmep.batch.selection import Selection
from lmep.batch.task import Described, Job, Skipped, Task
from lmep.descriptors import Recipe
from lmep.reading import Filter, LabelTable, Source, Where, locate, read_mask

Progress = Callable[[int, int], None]


def describe_sources(
    sources: Source | Iterable[Source],
    recipes: Sequence[Recipe],
    *,
    labels: LabelTable | Source | None = None,
    mask: Source | None = None,
    where: Where | None = None,
    skip: Sequence[str] = (),
    all: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Iterator[Described | Skipped]:
    """Describe each frame under `sources` by every recipe, in the order of the collection.

    A frame that is too small for one of several recipes has None for that vector; with a single recipe it
    is skipped. The other parameters are those of `lmep.Index.add`.
    """
    selection = Selection.of(sources, labels, where, skip, all)
    selection.remark_on_labels()
    job = Job(tuple(recipes), Filter(selection.where), locate(mask) if mask else None)
    if job.mask:
        read_mask(job.mask, recipes[0].plane)  # fails once here, not once for each image
    tasks: list[Task] = []
    for source in selection.sources:
        for listing in selection.listings(source):
            if listing.error:
                yield Skipped(listing.folder, listing.error, passing=True)
            found = (selection.task(f"{listing.folder}/{entry.name}", entry) for entry in listing.entries)
            tasks += (task for task in found if task and task.path != job.mask)
    tasks.sort(key=lambda task: task.path)
    for done, (_, outcome) in enumerate(run(tasks, job, jobs, scheduler), 1):
        for part in outcome:
            if isinstance(part, Described) and part.annotation.group:
                part.info = replace(part.info, patient=part.annotation.group, patient_source="group")
            yield part
        if progress:
            progress(done, len(tasks))
