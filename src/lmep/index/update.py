"""Bring an index up to date with its sources: plan, describe in workers, enter the results."""

import json
import logging
import os
import pickle
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from itertools import islice

from lmep.batch import Described, Job, Run, Selection, Task
from lmep.batch.pieces import Piece
from lmep.batch.sampling import ScaleCount, settled
from lmep.batch.selection import some
from lmep.batch.task import Outcome, crashed, joined
from lmep.descriptors import Recipe
from lmep.descriptors.calibration import spread
from lmep.index import entries, instances, label_listing, seek_rows, slide_rows
from lmep.index.moves import Moves
from lmep.index.plan import RETRY, Plan, Relabel, Report, choice
from lmep.index.roots import Roots
from lmep.index.snapshot import Reader, stored_recipe
from lmep.index.writer import Writer, writing
from lmep.items import Skipped
from lmep.reading.locations import parents
from lmep.text import count

log = logging.getLogger("lmep")


def update(reader: Reader, selection: Selection, job: Job, run: Run) -> Report:
    if job.dry_run:
        return reader.read(lambda at: _Update(at.sql, at.roots, None, selection).carry_out(job, run))
    with writing(reader) as writer:
        return _Update(writer.sql, writer.roots, writer, selection).carry_out(job, run)


class _Update:
    """One run. Without a writer it is a dry run."""

    def __init__(
        self, sql: sqlite3.Connection, roots: Roots, writer: Writer | None, selection: Selection
    ) -> None:
        self.sql, self.roots, self.writer, self.selection = sql, roots, writer, selection
        self._report, self._tally = Report(), ScaleCount()
        self._stored = stored_recipe(sql)
        self._settling: Recipe | None = None  #: the recipe, if this run is the one that settles its scale
        self._moves = writer and Moves(writer, selection.labels is not None)
        self._leaving: list[int] = []  #: gone, but kept until it is known where their labels go
        self._note_drives = lru_cache(64)(self._note_drive)

    def carry_out(self, job: Job, run: Run) -> Report:
        self.selection.remark_on_labels()
        if self.writer:
            self.roots.cover(self.sql, self.selection.sources)
        self._describe(job, run)
        if self._moves:
            self._moves.settle(self._leaving)
            if self._moves.unread:
                self._describe_parts(job, run)
        self._remark()
        return self._report

    def _describe_parts(self, job: Job, run: Run) -> None:
        """A second pass, for the masks and boxes that have followed their files."""
        assert self.writer
        self.writer.commit()
        first, self._report, self._settling = self._report, Report(), None
        self._describe(job, run)
        first.frames += self._report.frames
        first.skipped = list(dict.fromkeys(first.skipped + self._report.skipped))
        self._report = first

    def _describe(self, job: Job, run: Run) -> None:
        idle: Callable[[], None] = self.writer.commit_if_due if self.writer else lambda: None
        recipe = self._stored
        # The tasks wait on disk: counting them first gives the progress a total, at no cost in memory.
        with tempfile.TemporaryFile() as queue:
            planned, lengths, sample, size = self._plan(), [], [], 0
            while tasks := list(islice(planned, 1000)):
                pickle.dump(tasks, queue)
                lengths.append(len(tasks))
                if recipe.scale is None:
                    sample += spread([task for task in tasks if not task.aside], len(tasks) // 16 + 64)
                    size += sum(task.size for task in tasks)
            if sample and self.writer:
                recipe = self._settling = settled(recipe, sample, run, size)
            spacing = seek_rows.REGION_SPACING if job.regions else seek_rows.SPACING
            job = replace(job, recipes=(recipe,), seek_spacing=spacing)
            join = None if recipe.lesions else joined
            queue.seek(0)
            queued = (task for _ in lengths for task in pickle.load(queue))
            with closing(run.map(job, queued, crashed, total=sum(lengths), idle=idle, join=join)) as outcomes:
                for task, outcome in outcomes:
                    self._enter(task, outcome)
                    idle()
        if self._settling and self._report.frames:
            self._store(self._tally.confirmed(self._settling))

    def _remark(self) -> None:
        if self.writer and self.selection.labels is not None:
            self.writer.commit()
            self._report.disagreeing = label_listing.disagreements(
                self.sql, self.roots, self.selection.sources
            )
        if disagreeing := self._report.disagreeing:
            log.warning(
                "The label table disagrees with %s given in the index, which the index keeps: %s",
                count(len(disagreeing), "label"),
                some(disagreeing),
            )
        if lost := self.roots.lost(self.sql):
            log.warning(
                "The index keeps the images of %s, which cannot be found. If they have moved, lmep remove "
                "drops the old place.",
                some(lost),
            )

    def _plan(self) -> Iterator[Task]:
        """Do the steps that need no decoding, and yield the others."""
        for step in Plan(self.sql, self.roots, self.selection, self._report):
            self._report.relabelled += isinstance(step, Relabel)
            if isinstance(step, Task):
                yield step
            elif self.writer:
                if isinstance(step, Relabel):
                    entries.relabel(self.writer, step.file, step.task)
                elif self._moves and self._moves.told([step.file]):
                    self._leaving.append(step.file)
                    instances.leave(self.sql, step.file)
                else:
                    self.writer.delete_files("id = ?", (step.file,))
                self.writer.commit_if_due()

    def _enter(self, task: Task, outcome: Outcome) -> None:
        report = self._report
        if task.expected and not outcome:
            report.unchanged += 1
            if self.writer:
                file = self.roots.file(self.sql, task.path)
                self.sql.execute("UPDATE files SET inode = ? WHERE id = ?", (task.inode, file))
            return
        described = [part for part in outcome if isinstance(part, Described)]
        skipped = [part for part in outcome if isinstance(part, Skipped)]
        if task.piece and self.writer:
            self._enter_piece(self.writer, task, task.piece, described, skipped)
            return
        temporary = any(skip.temporary for skip in skipped)
        report.skipped += skipped
        if temporary and task.keep and self._is_as_indexed(task):
            report.unchanged += 1  # a failure that may pass is no reason to lose what is still true
            return
        report.frames += len({part.info.frame if part.measures is None else id(part) for part in described})
        report.added += bool(described and not task.keep)
        report.changed += bool(described and task.keep)
        report.removed += bool(task.keep and not described)
        report.hounsfield += any(part.hounsfield and not part.info.modality for part in described)
        if not self.writer:
            return
        if self._settling and described:
            self._store(self._settling)  # in the commit of its first vectors
            for part in described:
                self._tally.count(part)
        if described and not task.keep and (first := described[0]).info.instance:
            same, other = instances.others(self.sql, first.info.instance, first.info.frame, first.digest)
            report.copies += same
            report.clashes += [task.path] * (other and not same)
        self._put(self.writer, task, described, skipped, temporary)

    def _enter_piece(
        self, writer: Writer, task: Task, piece: Piece, described: list[Described], skipped: list[Skipped]
    ) -> None:
        """Pieces come in order, so a count says how far a slide has got."""
        if piece.start:
            skipped = slide_rows.so_far(self.sql, self.roots.file(self.sql, task.path), task.path, skipped)
        self._report.frames += len(described)
        if whole := piece.stop == piece.total:
            again = bool(task.keep and not task.resume)
            self._report.added += not again
            self._report.changed += again
            self._report.skipped += skipped
        self._put(writer, task, described, skipped, not whole or any(skip.temporary for skip in skipped))

    def _put(
        self, writer: Writer, task: Task, described: list[Described], skipped: list[Skipped], retry: bool
    ) -> None:
        left_out = any(skip.kind == "left out" for skip in skipped)
        chosen = RETRY if retry else choice(task, self.selection) if left_out else None
        entries.put_file(writer, task, described, skipped, chosen)
        self._note_drives(os.path.dirname(task.path))

    def _store(self, recipe: Recipe) -> None:
        if recipe != self._stored:
            self.sql.execute("UPDATE state SET recipe = ?", (json.dumps(recipe.to_json()),))
            self._stored = recipe

    def _is_as_indexed(self, task: Task) -> bool:
        """As far as can be told: a link to an absent drive has no size or time."""
        file = self.roots.file(self.sql, task.path)
        stamp = self.sql.execute("SELECT size, modified FROM files WHERE id = ?", (file,)).fetchone()
        return (task.size, task.modified) in (stamp, (0, 0))

    def _note_drive(self, folder: str) -> None:
        """Remember the mount points above a folder, to tell an absent drive from deleted files later."""
        if os.path.ismount(folder):
            self.sql.execute("REPLACE INTO mounts (path) VALUES (?)", (os.fsencode(folder),))
        if parent := next(parents(folder), None):
            self._note_drives(parent)
