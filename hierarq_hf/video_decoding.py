"""One video file, as a player would show it: each picture upright, at its true time."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from time import monotonic
from typing import Any, NamedTuple

import av
import numpy as np
from av.video.reformatter import ColorTrc, VideoReformatter

from .video_skipping import plan

MAX_PIXELS = 2**27  # About four 8K frames.
HDR = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67


class VideoError(ValueError):
    """A video can't be read. The message names the file and the cause."""


class Picture(NamedTuple):
    """A decoded frame, not yet turned into RGB, on screen from `start` until about `end`."""

    start: float
    end: float
    frame: av.VideoFrame


@contextmanager
def open_video(path: str | os.PathLike) -> Iterator["Decoder"]:
    """Open a local file. Whatever goes wrong in it, now or while decoding, is a `VideoError`."""
    try:
        with open(path, "rb", buffering=0) as file:
            if not file.read(1):
                raise VideoError(f"{path} is empty.")
            file.seek(0)
            # Without a name or a protocol, FFmpeg judges the file by its content alone, and a
            # playlist in it can open no other file or address.
            file.name = "video"
            with open_container(path, file) as video:
                video.is_live = False
                yield video
    except FileNotFoundError as error:
        raise VideoError(f"{path} does not exist.") from error
    except OSError as error:
        raise VideoError(f"{path} can't be read: {error.strerror}.") from error


@contextmanager
def open_container(
    name: str | os.PathLike, source: Any, options: dict[str, str] | None = None, **more: Any
) -> Iterator["Decoder"]:
    """Open what `av.open` does. Errors call it `name`, and never quote the source."""
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS), **(options or {})}
    try:
        with av.open(source, "r", options=options, metadata_errors="replace", **more) as container:
            yield Decoder(name, container)
    except av.ExitError:
        raise VideoError(f"{name} has stalled.") from None
    except av.FFmpegError as error:
        fault = "can't be read" if isinstance(source, str) else "is not a video, or is damaged"
        raise VideoError(f"{name} {fault}: {error.strerror}.") from None


class Decoder:
    def __init__(self, path: str | os.PathLike, container: Any) -> None:
        self.path, self.container = path, container
        self.kind = container.format.name.split(",")[0]
        self.stream = stream = container.streams.best("video")
        if stream is None or stream.disposition & av.stream.Disposition.attached_pic:
            raise VideoError(f"{path} has no video in it.")
        if stream.codec_context is None:
            raise VideoError(f"{path} uses a codec that FFmpeg can't decode.")
        if container.metadata.get("major_brand") in ("heic", "heix", "mif1"):
            raise VideoError(f"{path} is a HEIC photo, made of tiles. Save it as JPEG or PNG.")
        if stream.width * stream.height > MAX_PIXELS:
            raise VideoError(
                f"{path} is {stream.width}x{stream.height}; the limit is {MAX_PIXELS:,} pixels."
            )
        # FFmpeg scales an AVI's duration down when the file is shorter than its header says.
        if self.kind == "avi" and (stream.duration or 0) < stream.frames:
            raise VideoError(f"{path} is cut short. Copy or download it again.")
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        stream.thread_type = "AUTO"
        self.is_live = True  # Until `open_video` says that it is a file.
        self.due: Callable[[int], float] | None = None
        self.reformatter = VideoReformatter()
        self.tone_mappers: dict[tuple, av.filter.Graph] = {}

    def pictures(
        self, start: float = 0.0, due: Callable[[float], float] | None = None
    ) -> Iterator[Picture]:
        """Yield pictures in display order, from one at or before `start`. The first is at 0.

        `due` maps a time to the first sample at or after it. Pictures between may then be left out.
        """
        frames = self._frames()
        if (first := next(frames, None)) is None:
            raise VideoError(f"{self.path} has no picture that can be decoded.")
        origin = self._stamp(first) or 0.0
        # Only these have an index that is exact. Other formats are decoded from their beginning.
        if self.kind in ("mov", "matroska"):
            if due and not self.is_live:  # Skipping reads ahead, which would hold back a stream.
                tick, zero = float(self.stream.time_base), origin
                self.due = lambda pts: (due(pts * tick - zero) + zero) / tick
            if start > 0:
                first, frames = self._seek(origin + start, origin)
        may_jump = self.container.format.flags & av.format.Flags.ts_discont.value
        usual = 1 / float(self.stream.guessed_rate or 25)
        time = end = 0.0
        for frame in chain([first], frames):
            stamp = self._stamp(frame)
            # A clock that goes back, or leaps in a broadcast stream, marks a joined recording.
            if stamp is not None and not time - 0.25 < stamp - origin < (
                end + 10 if may_jump else np.inf
            ):
                origin = stamp - end
            time = end if stamp is None else max(stamp - origin, time)
            end = time + (float(frame.duration * self.stream.time_base) or usual)
            yield Picture(time, end, frame)

    @property
    def declared_seconds(self) -> float:
        """The header's length, or 0. Except in an MP4, it may be that of a longer sound track."""
        if self.kind == "mov":
            return float((self.stream.duration or 0) * self.stream.time_base)
        return (self.container.duration or 0) / av.time_base

    def duration(self) -> float:
        """Return the seconds of video. Only an MP4's header is trusted; others are read."""
        if self.kind == "mov" and self.declared_seconds:
            return self.declared_seconds
        return max(picture.end for picture in self.pictures())

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        """Return the picture as displayed: square pixels, upright, in standard dynamic range."""
        matrix: Any = frame.side_data.get("DISPLAYMATRIX")
        width = round(frame.width * (self.stream.sample_aspect_ratio or 1))
        if not 0 < width * frame.height <= MAX_PIXELS:
            raise VideoError(f"{self.path} is damaged: its pixels have an impossible shape.")
        if frame.color_trc in HDR:
            frame = self._tone_map(frame)
        rgb = self.reformatter.reformat(frame, width, frame.height, "rgb24", threads=1).to_ndarray()
        if matrix is not None:
            # `frame.rotation` can't tell a mirror from a half turn. (x, y) shows at (ax+cy, bx+dy).
            a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
            if abs(b) > abs(a):
                rgb, a, d = rgb.transpose(1, 0, 2), c, b
            rgb = rgb[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return np.ascontiguousarray(rgb)

    def _tone_map(self, frame: av.VideoFrame) -> av.VideoFrame:
        key = frame.width, frame.height, frame.format.name
        if (graph := self.tone_mappers.get(key)) is None:  # Slow to build, so it is kept.
            self.tone_mappers = {key: (graph := av.filter.Graph())}
            graph.link_nodes(
                graph.add_buffer(
                    None, frame.width, frame.height, frame.format, None, self.stream.time_base
                ),
                graph.add("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual"),
                graph.add("format", "rgb24"),
                graph.add("buffersink"),
            ).configure()
        graph.vpush(frame)
        return graph.vpull()

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        if self.kind == "mpjpeg" and self.is_live:  # It has no clock; FFmpeg assumes 25 a second.
            return monotonic()
        # An AVI has no display times: FFmpeg's are out of order where there are B-frames.
        ticks = frame.dts if self.kind == "avi" else frame.pts
        return None if ticks is None else float(ticks * self.stream.time_base)

    def _seek(self, target: float, origin: float) -> tuple[av.VideoFrame, Iterator[av.VideoFrame]]:
        """Return a frame shown at or before the stamp `target`, and those after it."""
        back = 0.0
        while True:  # A key frame that is stored before the target may be shown after it.
            self.container.seek(int((target - back) / self.stream.time_base), stream=self.stream)
            first = next(frames := self._frames(), None)
            if first is not None and (
                back > target - origin or (self._stamp(first) or 0) <= target
            ):
                return first, frames
            if back > target - origin:
                raise VideoError(f"{self.path} is damaged: its index is wrong.")
            back = 4 * back + 1

    def _frames(self) -> Iterator[av.VideoFrame]:
        started, codec = False, self.stream.codec_context
        for packet, action in self._planned():
            if action == "restart":
                yield from codec.decode(None)
                codec.flush_buffers()
            codec.skip_frame = "NONREF" if action == "refer" else "DEFAULT"
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                if started:
                    raise
                continue  # A recording of a broadcast begins anywhere, not at a key frame.
            started = started or bool(frames)
            yield from frames

    def _planned(self) -> Iterator[tuple[Any, str]]:
        packets = self.packets()
        for packet in packets:
            yield packet, "show"
            if self.due:  # Known once the first picture has given the clock its origin.
                yield from plan(packets, self.due)

    def packets(self) -> Iterator[Any]:
        """Yield the video's packets, then check that they end where the header says."""
        whole = self.kind in ("matroska", "flv", "asf", "mxf")  # Their length is of all streams.
        reached = 0.0
        for packet in self._demux(*[] if whole else [self.stream]):
            if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                reached = max(reached, float((ticks + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == self.stream.index:
                yield packet
        declared = self.declared_seconds if whole or self.kind == "mov" else 0.0
        if reached < declared - max(0.5, 2 / float(self.stream.guessed_rate or 25)):
            raise VideoError(
                f"{self.path} is cut short: it ends at {reached:.1f} s of {declared:.1f} s. "
                "Copy or download it again."
            )

    def _demux(self, *streams: Any) -> Iterator[Any]:
        try:
            yield from self.container.demux(*streams)
        except OSError as error:
            # That is how FFmpeg reports the end of an HTTP body whose length was not announced.
            unsized = self.container.name.startswith("http") and not self.declared_seconds
            if not (unsized and error.errno == errno.EIO):
                raise
            (last := av.Packet()).stream = self.stream
            yield last  # Empty, which draws out the pictures still in the decoder.
