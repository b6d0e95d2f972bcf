"""The lengths that 0.1.0 and 0.2.0 gave to videos. Their runs are known by them: change nothing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..tables.rows import Row
from ..video.errors import VideoError
from ..video.opening import open_container

FRAME_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}


def with_former_lengths(rows: Sequence[Row], folder_rate: float | None) -> list[Row]:
    """Return the rows with the `seconds` that those releases found, right or wrong."""
    lengths = {video: _length(video, folder_rate) for video in {row.video for row in rows}}
    former = []
    for row in rows:
        if seconds := lengths[row.video] or None:
            seconds = min(seconds, row.end or seconds) - (row.start or 0)
        former.append(replace(row, seconds=seconds))
    return former


def _length(video: Path, folder_rate: float | None) -> float:
    if video.is_dir():
        frames = [file for file in video.glob("[!.]*") if file.suffix.lower() in FRAME_SUFFIXES]
        return len(frames) / (folder_rate or 1)
    with video.open("rb", buffering=0) as file:
        file.name = "video"  # Not `open_video`, which corrects a wrong edit list.
        try:
            with open_container(video, file) as opened:
                return opened.packets.declared_seconds
        except VideoError:  # Then none of their runs had it.
            return 0
