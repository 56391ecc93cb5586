"""Text to spans in core ops. Each module has a NumPy twin of its name in `tagging` or `text`."""
