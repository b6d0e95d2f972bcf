"""The bounded memory, and the evidence that it picks for a question."""
