"""Which tracks a file has beside its pictures, and where their time 0 lies."""

import os
from functools import lru_cache
from typing import Any, NamedTuple

import av

from .errors import VideoError, over_before
from .opening import open_tracks, open_video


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


class Tracks(NamedTuple):
    has_pictures: bool = False
    has_sound: bool = False
    has_subtitles: bool = False
    seconds: float = 0.0  # By its header; 0 if that is unknown.


def tracks_of(path: str | os.PathLike) -> Tracks:
    """Return what a file has, or nothing if it does not open. One opening serves all callers."""
    try:
        status = os.stat(path)
        version = (
            status.st_dev,
            status.st_ino,
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
        )
        return _tracks_of(os.fspath(path), version)
    except OSError, VideoError:  # Whoever reads it will name the fault.
        return Tracks()


@lru_cache(4096)
def _tracks_of(path: str, version: tuple[int, ...]) -> Tracks:
    with open_tracks(path) as container:
        has_sound, has_subtitles = bool(container.streams.audio), bool(text_tracks(container))
        return Tracks(
            has_pictures(container), has_sound, has_subtitles, declared_seconds(container)
        )


def sound_tracks(container: Any) -> list[Any]:
    """Return those that can be decoded, the one that a player would choose first."""
    best = container.streams.best("audio")
    tracks = [track for track in container.streams.audio if track.codec_context is not None]
    return sorted(tracks, key=lambda track: track is not best)


def text_tracks(container: Any) -> list[Any]:
    """Return the subtitle tracks that are text, and not pictures of it."""
    tracks = [track for track in container.streams.subtitles if track.codec_context is not None]
    return [track for track in tracks if track.codec_context.codec.text_sub]


def sound_seconds(path: str | os.PathLike, start: float | None = None) -> float | None:
    """Return the length of a file with only sound, or 0 if that is unknown. Any other gives None.

    Raises:
        VideoError: The sound is over before `start`.
    """
    tracks = tracks_of(path)
    seconds = tracks.seconds if tracks.has_sound and not tracks.has_pictures else None
    if seconds and start and start >= seconds:
        raise over_before(path, start)
    return seconds
