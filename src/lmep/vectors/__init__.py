"""Vectors on disk, and exact search among them."""

from lmep.vectors.rowfile import RowFile
from lmep.vectors.store import VectorStore

__all__ = ["RowFile", "VectorStore"]
