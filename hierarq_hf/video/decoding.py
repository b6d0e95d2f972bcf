"""One video, as a player would show it: each picture at its true time."""

import os
from collections.abc import Callable, Iterator
from copy import deepcopy
from itertools import chain
from time import monotonic
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from .damage import Damage
from .errors import VideoError
from .packet_skipping import plan
from .packets import Packets
from .pixels import MAX_PIXELS, check_size, frame_to_rgb
from .timestamps import BROADCAST_LEAP, Clock

INDEXED = "mov", "matroska"  # Only these have an exact index. Others are decoded from the start.
ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own ignore WebM's transparency.
MOST_LIVE_FAILURES = 250  # Packets in a row, after which a live source is given up.
FAR = 60.0  # Seconds. A server is asked only for a longer jump, since it may be unable to go back.
LONG = 0.25  # Seconds. A picture that lasts longer is a still.
ROOM = 4  # If so many RGB pictures don't fit in memory, that is why decoding failed.


class Picture(NamedTuple):
    """A decoded frame, not yet turned into RGB, on screen from `start` until about `end`."""

    start: float
    end: float
    frame: av.VideoFrame


class Live(NamedTuple):
    """What is known of a source that is no file."""

    since: float  # The `monotonic` moment at which it was opened.
    stall: float  # Seconds of silence after which it is given up.
    is_pipe: bool = False


def _video_stream(name: str | os.PathLike, container: Any) -> Any:
    stream = container.streams.best("video")
    if stream is None or stream.disposition & av.stream.Disposition.attached_pic:
        raise VideoError(f"{name} has no video in it.")
    if stream.codec_context is None:
        raise VideoError(f"{name} uses a codec that FFmpeg can't decode.")
    if container.metadata.get("major_brand") in ("heic", "heix", "mif1"):
        raise VideoError(f"{name} is a HEIC photo, made of tiles. Save it as JPEG or PNG.")
    check_size(name, stream.codec_context.width, stream.codec_context.height)
    # FFmpeg scales an AVI's duration down when the file is shorter than its header says.
    if container.format.name == "avi" and (stream.duration or 0) < stream.frames:
        raise VideoError(f"{name} is cut short. Copy or download it again.")
    return stream


class Decoder:
    """Decodes an open container's video. Damage is passed over, and noted in `damage`."""

    def __init__(
        self, name: str | os.PathLike, container: Any, head: bytes, live: Live | None
    ) -> None:
        self.name, self.container, self.live = name, container, live
        self.stream = stream = _video_stream(name, container)
        self.packets = Packets(name, container, stream, head, live.stall if live else None)
        self.kind = self.packets.kind
        self.damage = Damage(name, self.packets.usual_duration)
        self.can_seek = self.kind in INDEXED and not live and not self.packets.is_joined
        # Others may begin anywhere, not at a key frame, and may have several clocks.
        self._is_one_piece = not live and self.kind in (*INDEXED, "avi")

        self._codec: Any = stream.codec_context
        if self.packets.has_alpha_beside and self._codec.name in ALPHA_DECODERS:
            self._codec = av.CodecContext.create(ALPHA_DECODERS[self._codec.name], "r")
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._codec.thread_type = "AUTO"
        self._reformatter = VideoReformatter()
        self._origin: float | None = None  # The stamp of time 0, once a picture has been decoded.
        self._due: Callable[[int], float] | None = None

    @property
    def is_timed_on_arrival(self) -> bool:
        """Whether it is a live series of pictures with no clock. FFmpeg assumes 25 a second."""
        if not self.live:
            return False
        if self.kind in (
            "mpjpeg",
            "mjpeg",
        ):  # Which of them depends on how a camera's reply begins.
            return True
        return self.kind.endswith("_pipe") and not (self.live.is_pipe or self.packets.size)

    @property
    def is_recording(self) -> bool:
        """Whether it has a known end, as opposed to being made while it is sent."""
        has_end = self.packets.declared_seconds or self.packets.size
        return bool(has_end) and not self.is_timed_on_arrival

    def pictures(
        self, start: float = 0.0, due: Callable[[float], float] | None = None
    ) -> Iterator[Picture]:
        """Yield pictures in display order, from one at or before `start`. The first is at 0.

        `due` maps a time to the first sample at or after it. Pictures between may then be left out.
        If `can_seek`, it may be called again.
        """
        is_fresh = self._origin is None
        if self._origin is None:
            self._origin, frames = self._begin()
        origin, tick = self._origin, float(self.stream.time_base)
        # Skipping reads ahead, which would hold back a live source.
        if due and self.kind in INDEXED and not self.live:
            self._due = lambda pts: (due(pts * tick - origin) + origin) / tick
        jumps = start > 0 if self.can_seek else self.kind == "mov" and start > FAR
        if jumps or not is_fresh:
            return self._timed(self._seek(origin + max(start, 0), origin), origin, is_midway=True)
        return self._timed(frames, origin, is_midway=False)

    def duration(self) -> float:
        """Return the seconds of video, which the pictures decide: a header may be wrong."""
        if not self.can_seek:
            return max(picture.end for picture in self.pictures())
        if self._origin is None:
            self._origin, _ = self._begin()
        origin = self._origin
        for _ in self._seeks_before(origin + self.packets.declared_seconds, origin):
            if runs := list(self.packets.runs(self.packets)):
                _, last, length = runs[-1]
                return last - origin + self._shown_for(last - origin, length)
        raise VideoError(f"{self.name} is damaged: its index is wrong.")

    def scan(self) -> float:
        """Read every packet, decoding none, and return the seconds that they hold, or 0."""
        runs = self.packets.runs(self.packets)
        return sum(end - start + self._shown_for(end - start, last) for start, end, last in runs)

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Return the picture as displayed, with square pixels."""
        width = round(frame.width * (self.stream.sample_aspect_ratio or 1))
        if not 0 < width * frame.height <= MAX_PIXELS:
            raise VideoError(f"{self.name} is damaged: its pixels have an impossible shape.")
        return frame_to_rgb(frame, width, self._reformatter, self.kind)

    def _begin(self) -> tuple[float, Iterator[av.VideoFrame]]:
        """Return the stamp of time 0, and all the frames."""
        frames = self._frames(self._is_one_piece)
        if (first := next(frames, None)) is None:
            raise VideoError(f"{self.name} has no picture that can be decoded.")
        origin = self._stamp(first) or 0.0
        if self.damage.failures:  # Its first pictures are lost. The others keep their times.
            origin = min(origin, float((self.stream.start_time or 0) * self.stream.time_base))
        return origin, chain([first], frames)

    def _timed(
        self, frames: Iterator[av.VideoFrame], origin: float, is_midway: bool
    ) -> Iterator[Picture]:
        clock, damage, holes = self._clock(origin), self.damage, self.packets.holes
        for frame in frames:
            stamp, previous_end = self._stamp(frame), clock.end
            length = float(frame.duration * self.stream.time_base)
            length = self._shown_for((stamp or 0) - clock.origin, length)
            clock.advance(stamp, length, after_hole=bool(holes))
            if is_midway:  # What lies before a seek's first picture was not lost, only left out.
                previous_end, is_midway = clock.start, False
            while holes and holes[0] <= (stamp or 0):
                holes.popleft()
                damage.note_failure()
            damage.note_picture(previous_end, clock.start, frame.is_corrupt)
            yield Picture(clock.start, clock.end, frame)
        if damage.is_unsettled:  # The last picture stands in, so the video keeps its length.
            end = max(
                self.packets.last_stamp - clock.origin if self._is_one_piece else 0, clock.end
            )
            damage.note_picture(clock.end, end)
            yield Picture(clock.start, end, frame)

    def _clock(self, origin: float) -> Clock:
        clock = Clock(origin)
        if self.packets.is_broadcast:
            clock.longest_gap = BROADCAST_LEAP
        if self.live and not self.packets.size:
            clock.live_since, clock.recorded = self.live.since, self.packets.declared_seconds
        return clock

    def _shown_for(self, time: float, length: float) -> float:
        """Return how long the picture at `time` lasts, whose packet says `length`."""
        # An MP4 gives lengths in the order of storage, so a long still's may go to a later picture.
        left = self.packets.declared_seconds - time if length > LONG and self.kind == "mov" else 0
        if 0 < left < length:
            return left
        return length or self.packets.usual_duration

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        if self.is_timed_on_arrival:
            return monotonic()
        # An AVI has no display times: FFmpeg's are out of order where there are B-frames.
        ticks = frame.dts if self.kind == "avi" else frame.pts
        return None if ticks is None else float(ticks * self.stream.time_base)

    def _seek(self, target: float, origin: float) -> Iterator[av.VideoFrame]:
        """Return the frames from one that is shown at or before the stamp `target`."""
        damage_before = self.damage
        for is_beginning in self._seeks_before(target, origin):
            self.damage = deepcopy(damage_before)  # A seek that lands too late counts for nothing.
            frames = self._frames(begins_whole=True)
            first = next(frames, None)
            # A key frame that is stored before the target may be shown after it.
            if first is not None and (is_beginning or (self._stamp(first) or 0) <= target):
                return chain([first], frames)
        raise VideoError(f"{self.name} is damaged: its index is wrong.")

    def _seeks_before(self, target: float, origin: float) -> Iterator[bool]:
        """Seek to `target`, then ever further back. Yield whether the beginning is reached."""
        back, is_beginning = 0.0, False
        while not is_beginning:
            self.container.seek(int((target - back) / self.stream.time_base), stream=self.stream)
            self._codec.flush_buffers()
            is_beginning = back > target - origin
            yield is_beginning
            back = 4 * back + 1

    def _frames(self, begins_whole: bool) -> Iterator[av.VideoFrame]:
        """Yield decoded frames. Unless `begins_whole`, failures before the first are no damage."""
        has_begun = begins_whole
        for packet, action in self._planned():
            if action == "restart":
                yield from self._decode(None, has_begun)
                self._codec.flush_buffers()
            self._codec.skip_frame = "NONREF" if action == "refer" else "DEFAULT"
            frames = self._decode(packet, has_begun)
            has_begun = has_begun or bool(frames)
            yield from frames

    def _decode(self, packet: Any, counts: bool) -> list[av.VideoFrame]:
        self.damage.packets += counts
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            # Decoders call a lack of memory bad data, and bad data a lack of memory. This raises
            # `MemoryError` if it is the memory.
            codec = self.stream.codec_context
            np.empty((ROOM, codec.height, codec.width, 3), np.uint8)
        if counts:
            self.damage.note_failure()
        if self.live and self.damage.failures_in_a_row > MOST_LIVE_FAILURES:
            raise VideoError(f"{self.name} is damaged: its pictures can't be decoded any more.")
        return []

    def _planned(self) -> Iterator[tuple[Any, str]]:
        packets = iter(self.packets)
        for packet in packets:
            yield packet, "show"
            if self._due:  # Known once the first picture has given the clock its origin.
                yield from plan(packets, self._due)
