"""Which tracks a file has beside its pictures, and where their time 0 lies."""

import os
from typing import Any

import av

from .opening import open_video


def has_pictures(container: Any) -> bool:
    """An album's cover does not count."""
    cover = av.stream.Disposition.attached_pic
    return any(not stream.disposition & cover for stream in container.streams.video)


def declared_seconds(container: Any) -> float:
    """Return the length that its header gives, or 0."""
    return float((container.duration or 0) / av.time_base)


def player_origin(container: Any) -> float:
    """Return the stamp, in seconds, that a player shows as 0:00."""
    return float((container.start_time or 0) / av.time_base)


def picture_origin(path: str | os.PathLike, container: Any) -> float:
    """Return the stamp of our time 0, which is the first picture's, whenever the sound begins."""
    if not has_pictures(container):
        return player_origin(container)
    with open_video(path) as video:
        first = next(video.pictures())
        if video.kind == "avi" or first.frame.time is None:  # Its pictures have no display times.
            return player_origin(container)
        return first.frame.time - first.start
