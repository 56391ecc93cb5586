"""Spans, tag schemes, normalisation, the tokenizer and windows. No files."""
