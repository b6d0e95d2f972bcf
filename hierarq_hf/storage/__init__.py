"""The cache, and writing files safely."""
