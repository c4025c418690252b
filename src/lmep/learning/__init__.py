"""Retrieval measures, splits, classifiers and saved models. Importing this package loads nothing heavy."""
