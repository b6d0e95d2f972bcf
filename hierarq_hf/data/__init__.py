"""Datasets and benchmarks: their rows, recipes and clips, and scoring answers."""
