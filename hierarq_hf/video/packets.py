"""A container's video packets, and whether they are all there."""

import errno
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import av

from .errors import VideoError
from .timestamps import BROADCAST_LEAP

HEAD_BYTES = 128  # Enough of a Matroska file to hold its size.
LENGTH_OF_ALL_STREAMS = "matroska", "flv", "asf", "mxf"  # What their headers give.
HOLE_BYTES, HOLE_SECONDS = 128, 0.25  # More than lies between two packets of a sound file.
MOST_ERRORS_IN_A_ROW = 100_000  # Each steps over some damage. So many would be a loop.
AVI_CHUNK_HEADER = 8  # Bytes.
POLL = 0.005  # Seconds between two requests to a camera that has no frame yet.


class Packets:
    """Reads the packets of `stream` from wherever its container stands.

    Args:
        name: What errors call the video.
        head: A file's first `HEAD_BYTES` bytes.
        stall: For a live source, the seconds of silence after which it is given up.
    """

    def __init__(
        self, name: str | os.PathLike, container: Any, stream: Any, head: bytes, stall: float | None
    ) -> None:
        self.name, self.stream, self.container, self.stall = name, stream, container, stall
        self.kind = self.container.format.name.split(",")[0]
        self.is_broadcast = bool(container.format.flags & av.format.Flags.ts_discont.value)
        self.usual_duration = 1 / float(stream.guessed_rate or 25)
        self.size = self.container.size or None  # Bytes, if it is a file or an HTTP server says.
        self.declared_size = _matroska_size(head) if self.kind == "matroska" else None
        self.has_alpha_beside = "alpha_mode" in {key.lower() for key in stream.metadata}
        self.last_stamp = 0.0  # Where the video packets that were read end.
        self.holes: deque[float] = deque(maxlen=1000)  # Stamps at which packets are missing.
        self._has_stumbled = False  # Whether the reader has complained since the last hole.

    @property
    def declared_seconds(self) -> float:
        """The header's length, or 0. Except in an MP4, it may be that of a longer sound track."""
        if self.kind == "mov":
            return float((self.stream.duration or 0) * self.stream.time_base)
        return (self.container.duration or 0) / av.time_base

    @property
    def is_joined(self) -> bool:
        """Whether more follows a Matroska file's end, which its index knows nothing of."""
        return bool(self.declared_size and self.size and self.declared_size < self.size)

    def __iter__(self) -> Iterator[Any]:
        """Yield the packets and an empty one, then check that the file was not cut short."""
        streams = [] if self.kind in LENGTH_OF_ALL_STREAMS else [self.stream]
        # These readers step over damage without a word, which leaves a gap in bytes and in time.
        hides_damage = self.kind in ("matroska", "flv") and not self.has_alpha_beside
        reached = latest = 0.0  # Seconds: where all packets end, and the latest picture begins.
        block, read_to = None, 0  # Bytes: where the latest block begins and ends.
        self.holes.clear()
        packets = self._demux(streams)
        for packet in self._on_avi_index(packets) if self.kind == "avi" else packets:
            is_video = packet.stream.index == self.stream.index
            if (ticks := packet.dts if packet.pts is None else packet.pts) is not None:
                tick = float(packet.time_base)
                stamp, end = ticks * tick, (ticks + (packet.duration or 0)) * tick
                if packet.pos not in (None, block):  # A block may hold several packets.
                    is_gap = packet.pos - read_to > HOLE_BYTES and stamp - reached > HOLE_SECONDS
                    if is_gap and block is not None and (hides_damage or self._has_stumbled):
                        self.holes.append(latest + self.usual_duration / 2)
                        self._has_stumbled = False
                    block = read_to = packet.pos
                read_to += packet.size
                reached = max(reached, end)
                if is_video and not packet.is_discard:
                    latest, self.last_stamp = max(latest, stamp), max(self.last_stamp, end)
            if is_video and packet.size:  # Theora repeats a picture with an empty packet.
                yield packet
        yield av.Packet()  # It draws out the pictures that are still in the decoder.
        if self._is_cut(reached, read_to):
            raise VideoError(
                f"{self.name} is cut short: it ends at {reached:.1f} s of "
                f"{self.declared_seconds:.1f} s. Copy or download it again."
            )

    def runs(self, packets: Iterable[Any]) -> Iterator[tuple[float, float, float]]:
        """Yield, for each recording in `packets`, its first and last stamps and the last's length.

        Nothing is decoded. The stamps are those of display, so not in the order of the packets.
        """
        tick = self.stream.time_base
        first = last = duration = None  # In ticks.
        for packet in packets:
            shown = packet.dts if self.kind == "avi" else packet.pts
            if shown is None or packet.is_discard:
                continue
            if last is not None:
                goes_back = packet.is_keyframe and shown < last
                if goes_back or (
                    self.is_broadcast and (shown - last) * float(tick) > BROADCAST_LEAP
                ):
                    yield float(first * tick), float(last * tick), float(duration * tick)
                    first = last = None
            first = shown if first is None else min(first, shown)
            if last is None or shown >= last:
                last, duration = shown, packet.duration or 0
        if last is not None:
            yield float(first * tick), float(last * tick), float(duration * tick)

    def _is_cut(self, reached: float, read_to: int) -> bool:
        """Whether the header promises more than `reached`, and the header is the one to believe."""
        missing = self.declared_seconds - reached
        if missing <= max(0.5, 2 * self.usual_duration):
            return False
        if (
            self.kind == "mov" and self.stream.frames and self.size
        ):  # Its index lists every picture.
            last = self.stream.index_entries[-1]
            return bool(last.pos + last.size > self.size)
        if self.declared_size and self.declared_size == self.size:
            # It has its full size. Were the missing seconds unreadable, their bytes would be left.
            return 1 - read_to / self.declared_size > missing / self.declared_seconds / 2
        return self.kind == "mov" or self.kind in LENGTH_OF_ALL_STREAMS

    def _on_avi_index(self, packets: Iterator[Any]) -> Iterator[Any]:
        """FFmpeg times an AVI's packets by counting them. After a loss, the index knows better."""
        index, place, lost = self.stream.index_entries, -1, 0
        for packet in packets:
            if packet.pos is not None and packet.dts is not None:
                before, chunk = place, packet.pos - AVI_CHUNK_HEADER
                while place + 1 < len(index) and index[place + 1].pos <= chunk:
                    place += 1
                if place > before + 1 and index[place].pos == chunk:
                    lost = max(index[place].timestamp - packet.dts, lost)
                    self.holes.append(float((packet.dts + lost - 0.5) * packet.time_base))
                packet.dts += lost
            yield packet

    def _demux(self, streams: list[Any]) -> Iterator[Any]:
        heard, errors = time.monotonic(), 0
        while True:
            try:
                for packet in self.container.demux(*streams):
                    yield packet
                    heard, errors = time.monotonic(), 0
                return
            except (BlockingIOError, av.InvalidDataError) as error:
                # "Try again" is how a camera on macOS says that it has no frame yet.
                if self.stall is not None and isinstance(error, BlockingIOError):
                    if time.monotonic() - heard > self.stall:
                        raise VideoError(f"{self.name} has stalled.") from None
                    time.sleep(POLL)
                else:
                    errors, self._has_stumbled = errors + 1, True
                    if errors > MOST_ERRORS_IN_A_ROW or self.stall is not None:
                        raise
            except OSError as error:
                # That is how FFmpeg reports the end of an HTTP body whose size was not announced.
                is_unsized = self.container.name.startswith("http") and self.size is None
                if is_unsized and error.errno == errno.EIO:
                    return
                raise


def _matroska_size(head: bytes) -> int | None:
    """Return the size in bytes that a Matroska file claims, unless it was written as a stream."""
    before, segment_id, rest = head.partition(b"\x18\x53\x80\x67")
    if not rest or not rest[0]:
        return None
    width = 9 - rest[0].bit_length()  # The first set bit says how many bytes the number has.
    unknown = 2 ** (7 * width) - 1
    size = int.from_bytes(rest[:width]) & unknown
    return None if size == unknown else len(before) + len(segment_id) + width + size
