"""Which of a decoder's pictures is on screen at each time that is asked for."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .decoding import Decoder, Picture

SLACK = 1e-3  # Seconds. Matroska rounds its times to milliseconds.
EARLY = 3 * SLACK  # A picture is never taken for a sample that is further before it than this.
SHORTEST_JUMP = 10.0  # Seconds. To get less far, skipping packets is as quick as seeking.


class Frame(NamedTuple):
    time: float  # Seconds after the video's first picture.
    image: np.ndarray  # (height, width, 3), upright RGB, uint8


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def sample_all(video: Decoder, start: float, end: float) -> Iterator[Frame]:
    """Yield every picture that is on screen between `start` and `end`."""
    for picture in _on_screen(video.pictures(start)):
        if picture.start >= end - SLACK:
            return
        if picture.end > start + SLACK:
            yield Frame(max(picture.start, start), video.to_rgb(picture.frame))


def sample_at_rate(video: Decoder, fps: float, start: float, end: float) -> Iterator[Frame]:
    """Yield the picture on screen at `start`, `start + 1 / fps`... up to but not at `end`."""

    def due(time: float) -> float:
        steps = max(math.ceil((time - EARLY - start) * fps), 0)
        sample = start + steps / fps
        return sample if sample < end else time  # After the last, any picture ends the reading.

    taken = 0
    for picture in _on_screen(video.pictures(start, due)):
        while (time := start + taken / fps) < end - SLACK and not _is_gone(picture, time):
            yield Frame(time, video.to_rgb(picture.frame))
            taken += 1
        if picture.end >= end + EARLY:
            return


def sample_at_times(video: Decoder, times: Sequence[float]) -> Iterator[Frame]:
    """Yield the picture on screen at each of the rising `times`. The last picture stays for ever.

    It seeks between distant times if the video allows, and otherwise makes one pass.
    """
    # A seek lands on a key frame before its target. No shorter jump than that is worth a seek.
    shortest_jump = SHORTEST_JUMP if video.can_seek else math.inf

    def due(time: float) -> float:
        index = bisect_left(times, time - EARLY)
        is_near = index < len(times) and times[index] - time <= shortest_jump
        return times[index] if is_near else time  # Before a seek, any picture ends the reading.

    picture = None
    for time in times:
        if picture is None or time - picture.end > shortest_jump:
            pictures = _on_screen(video.pictures(time, due))
            picture = next(pictures)
            shortest_jump = max(shortest_jump, time - picture.start)
        while _is_gone(picture, time) and (following := next(pictures, None)):
            picture = following
        yield Frame(time, video.to_rgb(picture.frame))


def _is_gone(picture: Picture, time: float) -> bool:
    """Whether the next picture is the one for `time`, which it is from `SLACK` before its start.

    Whole milliseconds decide, so a time gives the same picture after a model has rounded it.
    """
    return milliseconds(picture.end) <= milliseconds(time) + milliseconds(SLACK)


def _on_screen(pictures: Iterator[Picture]) -> Iterator[Picture]:
    """Yield each picture with its true end: it stays until the next one, however late that is."""
    current = next(pictures)
    for following in pictures:
        if following.start > current.start:
            yield Picture(current.start, following.start, current.frame)
        current = following
    # An icon lasts for one tick of a fine clock, which no sample would meet.
    yield current._replace(end=max(current.end, EARLY))
