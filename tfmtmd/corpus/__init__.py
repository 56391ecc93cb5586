"""Labelled data: examples, datasets and their splits, relabelling, and the readers of files."""
