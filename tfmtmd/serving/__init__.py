"""The SavedModel: its signatures, and its versions on disk."""
