"""Compiled loops over plain arrays. They know no files, and trust their callers to have checked the input."""
