"""Saving a part of a video as an MP4 file that any player shows."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np

from ..storage.atomic_files import staged
from ..video.frames_at_times import milliseconds
from ..video.opening import open_video
from ..video.reading import Clip
from ..video.sampling import Sampling
from ..video.tracks import sound_tracks

MILLISECOND = Fraction(1, 1000)
LAST_MS = 40  # How long the last picture stays. Each other stays until the next.
BT709 = 1  # FFmpeg's number for the colours of HD video.
SAMPLE_RATE = 48_000


def save_part(clip: Clip, start: float, end: float, target: Path) -> None:
    """Write every picture from `start` to `end`, upright, in H.264, and the sound in AAC.

    It is encoded anew: a copy could begin only at a key frame, and players know few codecs.
    """
    is_folder = os.path.isdir(clip.path)
    every_frame = Sampling(clip.sampling.fps if is_folder else None, start, end)
    with staged(target) as draft, draft.open("wb") as file, av.open(file, "w", "mp4") as output:
        frames = replace(clip, sampling=every_frame).frames()
        first = next(frames)
        pictures = _picture_stream(output, first.image)
        if not is_folder:
            _copy_sound(clip.path, start, end, output)
        stamp = -1
        for frame in chain([first], frames):
            if milliseconds(frame.time - start) > stamp:
                stamp = milliseconds(frame.time - start)
                _add_picture(pictures, frame.image, stamp)
        if milliseconds(end - start) - stamp > 5 * LAST_MS:  # A still must last until the end.
            _add_picture(pictures, frame.image, milliseconds(end - start) - LAST_MS)
        _mux(output, pictures.encode())


def add_sound_stream(output: Any) -> Any:
    # FFmpeg's default coder for AAC never returns from some sounds.
    return output.add_stream("aac", SAMPLE_RATE, {"aac_coder": "twoloop"}, layout="stereo")


def _picture_stream(output: Any, image: np.ndarray) -> Any:
    stream = output.add_stream("libx264", options={"preset": "veryfast", "crf": "20", "bf": "0"})
    codec = stream.codec_context
    codec.height, codec.width = (side + side % 2 for side in image.shape[:2])  # As players need.
    codec.pix_fmt, codec.time_base, codec.colorspace = "yuv420p", MILLISECOND, BT709
    return stream


def _add_picture(stream: Any, image: np.ndarray, stamp: int) -> None:
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
    codec = stream.codec_context
    frame = frame.reformat(codec.width, codec.height, "yuv420p", dst_colorspace="ITU709")
    frame.pts, frame.time_base = stamp, MILLISECOND
    _mux(stream.container, stream.encode(frame))


def _mux(output: Any, packets: list[Any]) -> None:
    for packet in packets:
        packet.duration = LAST_MS
        output.mux(packet)


def _copy_sound(path: str | os.PathLike, start: float, end: float, output: Any) -> None:
    """Copy every track, since the voice may be on any."""
    with open_video(path) as video:
        sources = sound_tracks(video.container)
        # Only in a file with one clock and an exact index is it sure which sound belongs here.
        if not video.can_seek:
            return
        origin = float((video.stream.start_time or 0) * video.stream.time_base)
        streams = [add_sound_stream(output) for _ in sources]
        for source, stream in zip(sources, streams, strict=True):
            stream.metadata["language"] = source.language or "und"
        for source, stream in zip(sources, streams, strict=True):
            video.container.seek(int((origin + start) * av.time_base))
            for sound in _sounds(video.container, source):
                seconds = sound.time - origin - start
                if seconds >= end - start:
                    break
                if seconds >= 0:
                    sound.pts = round(seconds / sound.time_base)
                    output.mux(stream.encode(sound))
            output.mux(stream.encode())


def _sounds(container: Any, stream: Any) -> Iterator[Any]:
    for packet in container.demux(stream):
        with suppress(av.InvalidDataError):  # Damage is passed over, as in the pictures.
            yield from (sound for sound in packet.decode() if sound.time is not None)
