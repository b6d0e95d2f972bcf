"""Decoding a file's pictures and sound."""
