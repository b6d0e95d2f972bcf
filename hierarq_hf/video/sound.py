"""A file's sound as Whisper takes it: one channel at 16 kHz, on the clock of the pictures."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import av
import numpy as np

from .timestamps import BROADCAST_LEAP, LONGEST_HOLE, Clock
from .warnings import warn_about

RATE = 16_000
IN_STEP = 0.1  # Seconds by which stamps may differ from the count of samples. Many are rounded.
SEEK_MARGIN = 1.0  # Seconds. A decoder needs some sound before the part that is wanted.
SEEKABLE = "mov", "matroska", "wav", "flac"  # Their stamps are exact after a seek.
CANCELLED = 0.05  # A share of the loudest channel's energy.
MOST_ERRORS = 10_000  # Each steps over some damage in the container. So many would be a loop.


def sound_blocks(
    name: str | os.PathLike, track: Any, origin: float, start: float, end: float
) -> Iterator[np.ndarray]:
    """Yield the samples from `start` to `end` seconds after the stamp `origin`, a few at a time.

    They run on without a break: where the track has not begun or is damaged, they are silent.
    """
    container = track.container
    if start > SEEK_MARGIN and container.format.name.split(",")[0] in SEEKABLE:
        container.seek(round((origin + start - SEEK_MARGIN) * av.time_base))
    done = 0  # Samples since `start`.
    for stamp, samples in _stamped(container, _pieces(name, track), origin):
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
    container: Any, pieces: Iterator[tuple[float | None, np.ndarray]], origin: float
) -> Iterator[tuple[float, np.ndarray]]:
    """Give each piece a stamp. Where recordings are joined, the stamps run on."""
    is_broadcast = container.format.flags & av.format.Flags.ts_discont.value
    clock, first_stamp = None, origin
    for stamp, samples in pieces:
        if clock is None:
            first_stamp = origin if stamp is None else stamp
            clock = Clock(first_stamp, BROADCAST_LEAP if is_broadcast else LONGEST_HOLE)
        clock.advance(stamp, len(samples) / RATE, after_hole=False)
        yield first_stamp + clock.start, samples


def _pieces(name: str | os.PathLike, track: Any) -> Iterator[tuple[float | None, np.ndarray]]:
    """Yield the stamps and samples of a sound track, and say so if some are lost."""

    @lru_cache(4)  # A broadcast changes between stereo and six channels as its programmes do.
    def resampler_for(*_: object) -> av.AudioResampler:
        return av.AudioResampler("flt", rate=RATE)

    def decoded(packet: Any) -> Iterator[tuple[float | None, np.ndarray]]:
        for frame in packet.decode():
            stamp, frame.pts = frame.time, None
            resampler = resampler_for(frame.format.name, frame.layout.name, frame.sample_rate)
            for each in resampler.resample(frame):
                yield stamp, _mixed(each.to_ndarray().reshape(each.samples, -1))

    lost_packets = errors = 0
    while errors < MOST_ERRORS:
        try:
            for packet in track.container.demux(track):
                try:
                    yield from decoded(packet)
                except av.FFmpegError, ValueError:
                    lost_packets += 1
            break
        except av.FFmpegError:
            errors += 1
    if lost_packets or errors:
        text = f"The sound of {name} is damaged in places, which are taken as silent."
        warn_about(name, text, loses_speech=True)


def _mixed(channels: np.ndarray) -> np.ndarray:
    """Turn (samples, channels) into one channel.

    FFmpeg's own mix drops the fourth of six, where a recorder may have a microphone.
    """
    channels = np.nan_to_num(channels).clip(-1, 1)  # Damaged bytes can decode to any number.
    total, energies = channels.sum(1), np.square(channels).sum(0)
    # A cable that is wired the wrong way round gives two channels that cancel each other.
    if np.square(total).sum() < CANCELLED * energies.max():
        return channels[:, energies.argmax()]
    return total / len(energies)
