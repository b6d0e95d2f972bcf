"""What goes to disk: atomic files, fingerprints, the cache and converted checkpoints."""
