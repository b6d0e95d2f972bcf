"""Answers that are worked out from the memory, because a small VLM would invent them."""
