"""All that the tools must know of how the two families differ. The rest is written once."""
