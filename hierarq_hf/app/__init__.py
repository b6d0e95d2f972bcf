"""The page of `hierarq app` and the API of `hierarq serve`. Each needs the extra of its name."""

from .page_routes import serve

__all__ = ["serve"]
