"""The chat family: record a video, recall its evidence, and read that or compute an answer."""
