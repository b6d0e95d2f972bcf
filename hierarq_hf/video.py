"""Sampling frames, lazily, from files, folders of pictures, and pictures in memory."""

import math
import os
import re
from bisect import bisect_left
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from .video_decoding import Decoder, Picture, VideoError, open_video

MAX_FPS = 1000
PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = re.compile(
    r"\.(3g[2p]|asf|avi|dav|divx|dv|f4v|flv|gif|h26[45]|hevc|m2ts?|m[24]v|mjpeg|mkv|mo[dv]|mp4|"
    r"mpe?g|mts|mxf|ogv|qt|rm|rmvb|ts|vob|webm|wmv|y4m)$",
    re.IGNORECASE,
)
SLACK = 1e-3  # Seconds. Matroska rounds its times to milliseconds.


class Frame(NamedTuple):
    time: float  # Seconds after the video's first picture.
    image: np.ndarray  # (height, width, 3), upright RGB, uint8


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


@dataclass(frozen=True)
class Clip:
    """Frames on disk, which can be read as often as they are needed."""

    path: str | os.PathLike
    sampling: Sampling = Sampling()

    def frames(self) -> Generator[Frame, None, None]:
        sampling, (start, end) = self.sampling, self.sampling.span
        shares = None if sampling.shares is None else np.array(sampling.shares)
        read = _read_folder if os.path.isdir(self.path) else _read_file
        return _one_shape(read(self.path, sampling.fps, start, end, shares), self.path, start)

    def pictures_at(self, times: Sequence[float]) -> list[np.ndarray]:
        """Return the picture that `frames` gives for each of `times`, which are in seconds."""
        pictures = []
        for time in times:
            with closing(read_frames(self.path, self.sampling.fps or 1, time)) as frames:
                pictures.append(next(frames).image)
        return pictures


def read_frames(
    path: str | os.PathLike,
    fps: float | None = 1,
    start: float | None = None,
    end: float | None = None,
    num_frames: int | None = None,
) -> Generator[Frame, None, None]:
    """Lazily yield the picture on screen at `start`, `start + 1/fps`... up to but not at `end`.

    Args:
        path: A video, a picture, or a folder of pictures, which plays in numeric order at `fps`.
        fps: Frames a second; None for every frame.
        start, end: Seconds; by default the whole video.
        num_frames: In place of `fps`, the middles of this many equal parts.

    Raises:
        VideoError: The file is missing, not a video, damaged, or over before `start`.
    """
    return Clip(path, Sampling(fps, start, end, middles(num_frames))).frames()


def check_video(
    path: str | os.PathLike, start: float | None = None, fps: float | None = 1, whole: bool = False
) -> float | None:
    """Raise `VideoError` unless the video opens; return its length, if its header gives one.

    With `whole`, a file is also read to its end, though not decoded, to see if it is cut short.
    """
    if os.path.isdir(path):
        seconds = len(list_pictures(path)) / (fps or 1)
    else:
        with open_video(path) as video:
            next(video.pictures())
            seconds = video.declared_seconds
        if whole:
            with open_video(path) as video:
                deque(video.packets(), 0)
    if start and start >= (seconds or math.inf):
        raise VideoError(f"{path} is over before {start:g} s.")
    return seconds or None


def _one_shape(frames: Iterator[Frame], path: Any, start: float) -> Generator[Frame, None, None]:
    shape = None
    for time, image in frames:
        shape = shape or image.shape
        if image.shape != shape:
            image = np.array(Image.fromarray(image).resize((shape[1], shape[0])))
        yield Frame(time, image)
    if shape is None:
        raise VideoError(f"{path} is over before {start:g} s.")


def _times(shares: np.ndarray, start: float, end: float) -> list[float]:
    last = max(end - 2 * SLACK, start)
    return np.minimum(start + shares * (end - start), last).tolist() if start < end else []


class Grid(NamedTuple):
    """The times `start`, `start + 1 / fps`... without end."""

    start: float
    fps: float


def _read_file(
    path: str | os.PathLike, fps: float | None, start: float, end: float, shares: np.ndarray | None
) -> Iterator[Frame]:
    times: Grid | list[float] | None = None if fps is None else Grid(start, fps)
    if shares is not None:
        with open_video(path) as video:
            times = _times(shares, start, min(end, video.duration()))
    with open_video(path) as video:
        if times is not None:
            yield from sample(video, times, start, end)
            return
        for shown, until, frame in _on_screen(video.pictures(start)):
            if shown >= end - SLACK:
                return
            if until > start + SLACK:
                yield Frame(max(shown, start), video.to_rgb(frame))


def _on_screen(pictures: Iterator[Picture]) -> Iterator[tuple[float, float, Any]]:
    """Yield each picture with its span: it stays until the next one, however late that is."""
    current = next(pictures)
    for following in pictures:
        if following.start > current.start:
            yield current.start, following.start, current.frame
        current = following
    yield current


def sample(video: Decoder, times: Grid | list[float], start: float, end: float) -> Iterator[Frame]:
    """Yield the picture on screen at each of `times`, which lie between `start` and `end`."""

    def nth(index: int) -> float:
        if isinstance(times, Grid):
            return times.start + index / times.fps
        return times[index] if index < len(times) else math.inf

    def due(time: float) -> float:
        if isinstance(times, Grid):
            first = nth(max(math.ceil((time - 2 * SLACK - times.start) * times.fps), 0))
        else:
            first = nth(bisect_left(times, time - 2 * SLACK))
        return (
            first if first < end else time
        )  # After the last sample, any picture ends the reading.

    index = 0
    for _, until, frame in _on_screen(video.pictures(start, due)):
        while nth(index) < min(until, end) - SLACK:
            yield Frame(nth(index), video.to_rgb(frame))
            index += 1
        if end - SLACK <= until or nth(index) == math.inf:
            break
    if isinstance(times, list):  # The header's duration can be a little too long.
        yield from (Frame(time, video.to_rgb(frame)) for time in times[index:])


def list_videos(path: str | os.PathLike) -> list[Path]:
    """Return the videos anywhere in a folder. A folder of frames, like a file, is one video."""
    path = Path(path)
    if not path.is_dir():
        return [path]
    files = [x for x in path.rglob("*") if VIDEO_SUFFIXES.search(x.name) and not x.is_dir()]
    files = [x for x in files if not any(part[0] == "." for part in x.relative_to(path).parts)]
    return sorted(files, key=_numeric) or [path]


def _numeric(file: Path) -> list[Any]:
    parts = re.split(r"(\d+)", str(file).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def list_pictures(folder: str | os.PathLike) -> list[Path]:
    # Hidden files are no frames: macOS leaves a "._1.jpg" beside each picture that it copies.
    files = [x for x in Path(folder).glob("[!.]*") if x.suffix.lower() in PICTURE_SUFFIXES]
    if not files:
        raise VideoError(f"{folder} is a folder with no pictures or videos in it.")
    return sorted(files, key=_numeric)


def _read_folder(
    path: str | os.PathLike, fps: float | None, start: float, end: float, shares: np.ndarray | None
) -> Iterator[Frame]:
    files, rate = list_pictures(path), fps or 1
    end = min(end, len(files) / rate)
    times = (
        np.arange(start, end - SLACK, 1 / rate) if shares is None else _times(shares, start, end)
    )
    for time in times:
        still = next(_read_file(files[int(time * rate + 1e-6)], None, 0, math.inf, None))
        yield Frame(float(time), still.image)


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
        Frame(item.time, _to_rgb(item.image))
        if isinstance(item, Frame)
        else Frame(index / (fps or 1), _to_rgb(item))
        for index, item in enumerate(video)
    )


def _to_rgb(picture: Any) -> np.ndarray:
    if isinstance(picture, Image.Image):
        return np.asarray(ImageOps.exif_transpose(picture).convert("RGB"))
    array = np.asarray(picture)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        raise ValueError(
            f"A frame must be uint8 RGB of shape (height, width, 3), not {array.dtype} of shape "
            f"{array.shape}. A video is a (frames, height, width, 3) array."
        )
    return array
