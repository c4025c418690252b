"""The index: a SQLite catalogue beside memory-mapped vectors, and how it is built and searched."""

from lmep.index.index import Index
from lmep.index.items import HIT_COLUMNS, Example, Group, Hit, Hits, Item
from lmep.index.report import Report

__all__ = ["HIT_COLUMNS", "Example", "Group", "Hit", "Hits", "Index", "Item", "Report"]
