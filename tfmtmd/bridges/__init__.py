"""A `Tagger` inside other libraries. Each is imported only by its own bridge."""
