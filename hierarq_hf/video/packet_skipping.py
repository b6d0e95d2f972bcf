"""Leaving undecoded the pictures that no sample shows or depends on."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, Literal

AHEAD = 32  # Packets. Codecs store a picture at most 16 places from where it is shown.
MOST_HELD = 1000
Action = Literal["show", "refer", "restart"]


def plan(packets: Iterable[Any], due: Callable[[int], float]) -> Iterator[tuple[Any, Action]]:
    """Yield the packets to decode, each with its purpose.

    "refer" is needed only if other pictures refer to it. Before "restart", a key frame, packets
    were left out. `due` maps a picture's `pts` to that of the first sample at or after it.
    """
    held: list[tuple[Any, Action]] = []
    for packet, shown, clean in _judged(iter(packets), due):
        if clean and held:
            held = [(packet, "restart")]
        else:
            held.append((packet, "show" if shown else "refer"))
        if shown or len(held) > MOST_HELD:
            yield from held
            held = []
    yield from held


def _judged(
    packets: Iterator[Any], due: Callable[[int], float]
) -> Iterator[tuple[Any, bool, bool]]:
    """Yield each packet, whether a sample may show it, and whether decoding may begin with it."""
    ahead: deque[Any] = deque()
    near: deque[int] = deque(maxlen=2 * AHEAD)  # The times of the pictures around it.

    def shown(packet: Any) -> bool:
        if not _has_picture(packet):
            return True
        # Two must come between, because one packet may be only a field, or a hidden picture.
        pts, sample = packet.pts, due(packet.pts)
        return sum(pts < other <= sample for other in near) < 2

    for new in packets:
        ahead.append(new)
        if _has_picture(new):
            if new.is_keyframe and new.pts <= max(near, default=-math.inf):
                break  # The clock has gone back, as in joined recordings, so `due` no longer holds.
            near.append(new.pts)
        if len(ahead) > AHEAD:
            packet = ahead.popleft()
            # Pictures stored after a key frame, but shown before it, need those before it too.
            leading = (x for x in ahead if _has_picture(x) and x.pts < packet.pts)
            yield packet, shown(packet), _is_whole(packet) and not any(map(shown, leading))
    yield from ((packet, True, False) for packet in chain(ahead, packets))


def _has_picture(packet: Any) -> bool:
    return packet.pts is not None and not packet.is_discard


def _is_whole(packet: Any) -> bool:
    """Whether it is a picture by itself. In H.264, a "key frame" may only begin a slow refresh."""
    if not (packet.is_keyframe and _has_picture(packet)):
        return False
    if packet.stream.codec_context.name != "h264":
        return True
    units = memoryview(packet)  # Each is its length, then its type: 5 is an IDR picture.
    while len(units) > 4 and units[4] & 31 != 5:
        units = units[4 + int.from_bytes(units[:4]) :]
    return len(units) > 4
