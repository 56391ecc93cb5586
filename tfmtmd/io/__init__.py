"""Paths, atomic writes, locks, compression, decoding, and the plain parts of tables and pages."""
