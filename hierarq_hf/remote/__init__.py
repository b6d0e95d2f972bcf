"""A model behind an OpenAI-compatible server as the reader."""
