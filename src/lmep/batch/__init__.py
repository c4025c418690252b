"""Read and describe many files in worker processes, on this machine or on a cluster."""

from lmep.batch.selection import Selection
from lmep.batch.sources import Progress, describe_sources
from lmep.batch.task import Described, Job, Skipped, Task

__all__ = ["Described", "Job", "Progress", "Selection", "Skipped", "Task", "describe_sources"]
