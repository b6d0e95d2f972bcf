"""A small copy that any browser plays, of a video or a sound that the visitor's does not."""

import heapq
import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
from PIL import Image

from ..archive.saving_clips import add_sound_stream
from ..asking.listener import Listener, followed_by
from ..storage.atomic_files import staged
from ..text.progress import report_time
from ..video.frames_at_times import Frame
from ..video.opening import open_tracks
from ..video.reading import check_video, read_frames
from ..video.tracks import sound_seconds, sound_tracks

STAGE = "Making a copy that this browser plays"
LONGEST_SIDE = 640
# A longer video gets fewer frames a second, down to one, so that its copy does not take an age.
MOST_FRAMES, MOST_FPS = 3000, 15


def write_preview(video: Path, target: Path, listener: Listener) -> None:
    """Write H.264 and AAC. The pictures and their times are those that the model reads."""
    with (
        followed_by(listener),
        staged(target) as draft,
        open_tracks(video) as source,
        av.open(str(draft), "w", "mp4") as output,
        ExitStack() as stack,
    ):
        tracks = []
        if sound_seconds(video) is None:
            fps = max(min(int(MOST_FRAMES / (check_video(video) or 1)), MOST_FPS), 1)
            frames = stack.enter_context(closing(read_frames(video, fps)))
            first = next(frames)
            width, height = _size_for(first)
            options = {"preset": "veryfast", "g": str(2 * fps)}
            pictures = output.add_stream("libx264", fps, options, width=width, height=height)
            tracks.append(_picture_packets(chain([first], frames), pictures))
        for sound in sound_tracks(source)[:1]:
            tracks.append(_sound_packets(source, sound, add_sound_stream(output)))
        for packet in heapq.merge(*tracks, key=_time_of):
            report_time(STAGE, video, (0, math.inf), int(_time_of(packet)))
            output.mux(packet)


def _time_of(packet: Any) -> Fraction:
    return packet.dts * packet.time_base


def _size_for(frame: Frame) -> tuple[int, int]:
    height, width, _ = frame.image.shape
    scale = min(LONGEST_SIDE / max(width, height), 1)
    # The codec takes only even sides.
    return 2 * max(round(width * scale / 2), 1), 2 * max(round(height * scale / 2), 1)


def _picture_packets(frames: Iterator[Frame], stream: Any) -> Iterator[Any]:
    size = stream.codec_context.width, stream.codec_context.height
    for _, image in frames:
        small = Image.fromarray(image).resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        yield from stream.encode(av.VideoFrame.from_image(small))
    yield from stream.encode()


def _sound_packets(container: Any, sound: Any, stream: Any) -> Iterator[Any]:
    samples = 0  # The file's own clock may begin anywhere.
    with suppress(av.FFmpegError, ValueError):  # Damaged sound ends there, and the pictures go on.
        for frame in container.decode(sound):
            frame.pts, frame.time_base = samples, Fraction(1, frame.sample_rate)
            samples += frame.samples
            yield from stream.encode(frame)
    yield from stream.encode()
