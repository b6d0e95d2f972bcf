"""A file's sound as Whisper takes it: one channel at 16 kHz, on the clock of the pictures."""

import logging
import os
from collections.abc import Iterator
from functools import cache
from typing import Any

import av
import numpy as np

from .video_clock import BROADCAST_LEAP, LONGEST_HOLE, Clock

RATE = 16_000
IN_STEP = 0.1  # Seconds by which stamps may differ from the count of samples. Many are rounded.
SEEK_MARGIN = 1.0  # Seconds. A decoder needs some sound before the part that is wanted.
SEEKABLE = "mov", "matroska", "wav", "flac"  # Their stamps are exact after a seek.
MOST_ERRORS = 10_000  # Each steps over some damage in the container. So many would be a loop.
logger = logging.getLogger(__name__)


def sound_blocks(
    name: str | os.PathLike, container: Any, origin: float, start: float, end: float
) -> Iterator[np.ndarray]:
    """Yield the samples from `start` to `end` seconds after the stamp `origin`, a few at a time.

    They run on without a break: where the track has not begun or is damaged, they are silent.
    """
    if start > SEEK_MARGIN and container.format.name.split(",")[0] in SEEKABLE:
        container.seek(round((origin + start - SEEK_MARGIN) * av.time_base))
    done = 0  # Samples since `start`.
    for stamp, samples in _stamped(container, _frames(name, container), origin):
        if stamp - origin >= end:
            return
        gap = round((stamp - origin - start) * RATE) - done
        if done and abs(gap) < IN_STEP * RATE:
            gap = 0
        for first in range(0, gap, RATE):
            yield np.zeros(min(RATE, gap - first), np.float32)
        samples = samples[max(-gap, 0) :]  # Less what lies before `start`, or was yielded already.
        done += max(gap, 0) + len(samples)
        yield samples


def _stamped(
    container: Any, frames: Iterator[av.AudioFrame], origin: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each frame's stamp and samples. Where recordings are joined, the stamps run on."""
    is_broadcast = container.format.flags & av.format.Flags.ts_discont.value
    clock, first_stamp = None, origin

    @cache  # A broadcast changes between stereo and six channels as its programmes do.
    def resampler_for(*_: object) -> av.AudioResampler:
        return av.AudioResampler("flt", "mono", RATE)

    for frame in frames:
        stamp = frame.time
        if clock is None:
            first_stamp = origin if stamp is None else stamp
            clock = Clock(first_stamp, BROADCAST_LEAP if is_broadcast else LONGEST_HOLE)
        clock.advance(stamp, frame.samples / frame.sample_rate, after_hole=False)
        frame.pts = None
        resampler = resampler_for(frame.format.name, frame.layout.name, frame.sample_rate)
        for mono in resampler.resample(frame):
            # Damaged bytes can decode to any number at all.
            yield first_stamp + clock.start, np.nan_to_num(mono.to_ndarray()[0]).clip(-4, 4)


def _frames(name: str | os.PathLike, container: Any) -> Iterator[av.AudioFrame]:
    """Yield what can be decoded of the main sound track, and say so if that is not all."""
    stream, lost_packets, errors = container.streams.best("audio"), 0, 0
    while errors < MOST_ERRORS:
        try:
            for packet in container.demux(stream):
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    lost_packets += 1
            break
        except av.FFmpegError:
            errors += 1
    if lost_packets or errors:
        logger.warning(f"The sound of {name} is damaged in places, which are taken as silent.")
