"""Our addition to the paper's model: scoring each frame by a yes/no form of the question."""
