"""Datasets, their mixing into batches, the training loop, and the folder of a run."""
