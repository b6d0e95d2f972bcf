"""The server of `hierarq mcp`, which needs the extra of that name."""
