"""Reading frames, lazily, from files, folders of pictures, and pictures in memory."""

import math
import os
from bisect import bisect_right
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from .errors import VideoError, over_before
from .folders import list_pictures
from .frames_at_times import SLACK, Frame, milliseconds, sample_all, sample_at_rate, sample_at_times
from .opening import open_video
from .pixels import picture_to_rgb
from .sampling import Sampling, check_fps, middles, start_and_shares

ROUGHLY = 0.5  # Seconds by which a header may be off and still be quoted.


@dataclass(frozen=True)
class Clip:
    """Frames on disk, which can be read as often as they are needed."""

    path: str | os.PathLike
    sampling: Sampling = Sampling()
    confined_to: Path | None = None  # A folder, outside which no link to subtitles may lead.

    def frames(self) -> Generator[Frame]:
        """Lazily yield the sampled frames, all in the shape of the picture at `start`."""
        read = _read_folder if os.path.isdir(self.path) else _read_file
        frames = read(self.path, self.sampling)
        if (first := next(frames, None)) is None:
            raise over_before(self.path, self.sampling.span[0])
        # Shares are read after the picture at `start`, which only gives them their shape.
        samples = chain([first], frames) if self.sampling.shares is None else frames
        for time, image in samples:
            yield Frame(time, _shaped_like(first.image, image))

    def pictures_at(self, times: Sequence[float]) -> list[np.ndarray]:
        """Return the picture that `frames` gives for each of `times`.

        They are seconds, in any order, and may have been rounded to whole milliseconds. The file is
        opened once. It is sought in if it has an exact index, and otherwise read in one pass.
        """
        start, _ = self.sampling.span
        wanted = sorted({milliseconds(time) for time in times})
        seconds = [moment / 1000 for moment in wanted]
        if os.path.isdir(self.path):
            frames = list(_from_folder(self.path, self.sampling, [start, *seconds]))
        else:
            if self.sampling.fps is None and self.sampling.shares is None:
                # These are the pictures' own times: one that follows within `SLACK` is not meant.
                seconds = [time - SLACK for time in seconds]
            order = sorted([start, *seconds])
            with open_video(self.path) as video:
                found = {frame.time: frame for frame in sample_at_times(video, order)}
            frames = [found[time] for time in [start, *seconds]]
        first, *images = (frame.image for frame in frames)
        by_moment = dict(zip(wanted, images, strict=True))
        return [_shaped_like(first, by_moment[milliseconds(time)]) for time in times]


def read_frames(
    path: str | os.PathLike,
    fps: float | None = 1,
    start: float | None = None,
    end: float | None = None,
    num_frames: int | None = None,
) -> Generator[Frame]:
    """Lazily yield the picture on screen at `start`, `start + 1/fps`... up to but not at `end`.

    Args:
        path: A video, a picture, or a folder of pictures, which plays in numeric order at `fps`.
        fps: Frames a second; None for every frame.
        start, end: Seconds; by default the whole video.
        num_frames: In place of `fps`, the middles of this many equal parts.

    Raises:
        VideoError: The file is missing, not a video, cut short, mostly lost, or over before
            `start`. Lesser damage is passed over, and logged with its times.
    """
    return Clip(path, Sampling(fps, start, end, middles(num_frames))).frames()


def check_video(
    path: str | os.PathLike, start: float | None = None, fps: float | None = 1, whole: bool = False
) -> float | None:
    """Raise `VideoError` unless the video opens; return its length, if its header gives one.

    With `whole`, a file is also read to its end, though not decoded, to see if it is cut short.
    A header that the pictures contradict is corrected.
    """
    if os.path.isdir(path):
        seconds = len(list_pictures(path)) / (fps or 1)
        if start and start >= seconds:
            raise over_before(path, start)
        return seconds

    with open_video(path) as video:
        next(video.pictures())
        declared, measured = video.packets.declared_seconds, 0.0
        may_be_sound = video.kind != "mov" and len(video.container.streams) > 1
        if video.can_seek and declared and not whole:
            with suppress(VideoError):  # The beginning of a cut file can still be read.
                measured = video.duration()
    if whole:
        with open_video(path) as video:
            measured = video.scan()
    if start and start >= (measured or declared or math.inf):
        with open_video(path) as video:  # Only the pictures can say that it is over.
            if start >= (measured := video.duration()):
                raise over_before(path, start)

    is_too_short = measured > declared + ROUGHLY
    is_too_long = measured < declared - ROUGHLY and not may_be_sound
    if declared and measured and (is_too_short or is_too_long):
        return measured
    return declared or None


def _shaped_like(model: np.ndarray, image: np.ndarray) -> np.ndarray:
    if image.shape == model.shape:
        return image
    height, width, _ = model.shape
    return np.array(Image.fromarray(image).resize((width, height)))


def _read_file(path: str | os.PathLike, sampling: Sampling) -> Iterator[Frame]:
    if sampling.shares is not None:
        with open_video(path) as video:
            times = start_and_shares(sampling, video.duration())
    with open_video(path) as video:
        if sampling.shares is not None:
            frames = sample_at_times(video, times)
        elif sampling.fps is None:
            frames = sample_all(video, *sampling.span)
        else:
            frames = sample_at_rate(video, sampling.fps, *sampling.span)
        try:
            for frame in frames:
                video.damage.note_sample(frame.time)
                yield frame
        except GeneratorExit:  # The reader wants no more.
            video.damage.report()
            raise
        video.damage.refuse_if_mostly_lost()
        video.damage.report()


def _read_folder(folder: str | os.PathLike, sampling: Sampling) -> Iterator[Frame]:
    (start, end), rate = sampling.span, sampling.fps or 1
    duration = len(list_pictures(folder)) / rate
    if sampling.shares is None:
        count = math.ceil((min(end, duration) - SLACK - start) * rate)
        times = [(start * rate + index) / rate for index in range(count)]
    else:
        times = start_and_shares(sampling, duration)
    return _from_folder(folder, sampling, times)


def _from_folder(
    folder: str | os.PathLike, sampling: Sampling, times: Iterable[float]
) -> Iterator[Frame]:
    files, rate = list_pictures(folder), sampling.fps or 1
    starts = [milliseconds(index / rate) for index in range(len(files))]
    for time in times:
        # In whole milliseconds, so that a time gives the same picture after it has been rounded.
        file = files[max(bisect_right(starts, milliseconds(time)) - 1, 0)]
        with open_video(file) as still:
            image = still.to_rgb(next(still.pictures()).frame)
        yield Frame(time, image)


def _is_picture(value: Any) -> bool:
    return isinstance(value, Image.Image | Frame) or getattr(value, "ndim", None) == 3


def split_videos(videos: Any) -> list[Any]:
    """Return the videos in a processor's `videos=`, which is one video or a batch of them."""
    if getattr(videos, "ndim", None) == 5:
        return list(videos)
    if _is_picture(videos):
        return [[videos]]
    if not isinstance(videos, list | tuple) or not videos or _is_picture(videos[0]):
        return [videos]
    clips = []
    for video in videos:  # Chat templates give a list of videos for each prompt.
        if len(inner := split_videos(video)) != 1:
            raise ValueError(f"A prompt has {len(inner)} videos; HierarQ reads one.")
        clips += inner
    return clips


def frames_of(
    video: Any, fps: float | None, start: float | None, end: float | None, num_frames: int | None
) -> Iterator[Frame]:
    """Sample a path. Anything else is kept whole, and plays at `fps` unless it has times."""
    if isinstance(video, str | os.PathLike):
        return read_frames(video, fps, start, end, num_frames)
    check_fps(fps)
    return (
        Frame(item.time, picture_to_rgb(item.image))
        if isinstance(item, Frame)
        else Frame(index / (fps or 1), picture_to_rgb(item))
        for index, item in enumerate(video)
    )
