"""Which frames of a video are read: at a rate or at shares of its length, and from when to when."""

import math
from dataclasses import dataclass

from .frames_at_times import SLACK

MAX_FPS = 1000


def check_fps(fps: float | None) -> None:
    if fps is not None and not 0 < fps <= MAX_FPS:
        raise ValueError(f"fps is {fps:g}; it must be above 0 and at most {MAX_FPS}.")


@dataclass(frozen=True)
class Sampling:
    """Which frames of a video are read. Every command, the cache and training describe it so.

    Args:
        fps: Frames a second; None for every frame. A folder of pictures plays at this rate.
        start, end: Seconds; by default the whole video.
        shares: In place of `fps`, rising shares of the way from `start` (0) to `end` (1).
    """

    fps: float | None = 1
    start: float | None = None
    end: float | None = None
    shares: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        check_fps(self.fps)
        start, end = self.span
        if not 0 <= start < end:
            raise ValueError(f"start ({start:g}) must be at least 0 and before end ({end:g}).")

    @property
    def span(self) -> tuple[float, float]:
        return float(self.start or 0), math.inf if self.end is None else float(self.end)


def middles(num_frames: int | None) -> tuple[float, ...] | None:
    """Return the `Sampling.shares` at the middles of so many equal parts."""
    if num_frames is None:
        return None
    if num_frames < 1:
        raise ValueError(f"num_frames is {num_frames}; it must be at least 1.")
    return tuple((index + 0.5) / num_frames for index in range(num_frames))


def start_and_shares(sampling: Sampling, duration: float) -> list[float]:
    """Return `start`, and then the time of each share. Nothing, if the video is over by then."""
    start, end = sampling.span
    end = min(end, duration)
    if start >= end:
        return []
    last = max(end - 2 * SLACK, start)
    return [start, *(min(start + x * (end - start), last) for x in sampling.shares or ())]
