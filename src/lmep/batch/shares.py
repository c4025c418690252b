"""With fewer files than workers, several workers share the frames of a large file."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple, TypeVar

from lmep.errors import NotAnImage
from lmep.reading import Frames
from lmep.workers.threads import in_threads

T = TypeVar("T")

SMALLEST = 4 << 20  #: bytes of a file that pay for another worker's opening it


class Share(NamedTuple):
    """One of `among` equal runs of a file's frames."""

    number: int = 0
    among: int = 1

    def of(self, frames: int) -> range:
        return range(frames * self.number // self.among, frames * (self.number + 1) // self.among)


WHOLE = Share()


def shares_of(path: str, size: int, workers: int) -> list[Share]:
    """Threads would wait for each other's Python, so each share goes to a process."""
    among = 1 if path.lower().endswith((".gz", ".npz")) else max(min(workers, size // SMALLEST), 1)
    return [Share(number, among) for number in range(among)]


def while_unpacking(
    frames: Frames, worker_for: Callable[[Frames], Callable[[int], T]], threads: int
) -> list[T] | None:
    """Work on each frame of a compressed volume as it comes out. The threads inflate it in turns.

    None if that cannot be done, or came too early: the checksum failed, or the first slices misled.
    """
    if frames.verified or not (draft := frames.draft()):
        return None
    work = worker_for(draft.frames)
    try:
        turns = in_threads(lambda _: [(n, work(n)) for n in draft.arrivals()], range(threads), threads)
        results = dict(chain.from_iterable(turns))
    except NotAnImage:
        return None
    return [results[number] for number in range(len(frames))] if draft.holds() else None
