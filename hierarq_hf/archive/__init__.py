"""Indexing and searching many videos."""
