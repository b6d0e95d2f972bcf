"""The web page of `hierarq app`. It needs the `app` extra."""

from .page import serve

__all__ = ["serve"]
