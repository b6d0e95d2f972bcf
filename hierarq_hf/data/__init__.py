"""Tables, datasets and benchmarks: reading them, sampling their clips, and scoring answers."""
