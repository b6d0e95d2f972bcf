"""Frames from a camera, a network stream or a pipe, which do not wait for whoever reads them."""

import logging
import math
import os
import re
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from ..video import Frame, Grid, sample
from ..video_decoding import Decoder, VideoError, open_container

WAITING = 4  # Frames that may wait for the model. So it is never further behind than this.
STALL = 10.0  # Seconds of silence after which a connection is given up, and made again.
NETWORK = "http,https,tcp,tls,udp,rtp,rtsp,rtsps,rtmp,rtmps,srt,crypto,httpproxy"  # Never "file".
CAMERAS = {"linux": ("v4l2", "/dev/video{}"), "darwin": ("avfoundation", "{}:none")}
logger = logging.getLogger(__name__)


def kind_of(source: str) -> str:
    """Return "file", "pipe", "camera" or "stream"."""
    if source == "-":
        return "pipe"
    if os.path.exists(source):
        mode = os.stat(source).st_mode
        return "pipe" if stat.S_ISFIFO(mode) else "camera" if stat.S_ISCHR(mode) else "file"
    if source.isdecimal() or source.startswith("video="):
        return "camera"
    return "stream" if re.match(r"\w+://", source) else "file"


@contextmanager
def _open_pipe(source: str) -> Iterator[Decoder]:
    with open(os.dup(0) if source == "-" else source, "rb", buffering=0) as file:
        file.name = "video"
        with open_container("The pipe", file) as video:
            yield video


def _open(source: str, kind: str, stall: float) -> AbstractContextManager[Decoder]:
    if kind == "pipe":
        return _open_pipe(source)
    if kind == "camera":
        driver, device = CAMERAS.get(sys.platform, ("dshow", "{}"))
        device = device.format(source) if source.isdecimal() else source
        rate = {"framerate": "30"} if driver == "avfoundation" else {}  # Its default suits none.
        return open_container(f"Camera {source}", device, rate, format=driver, timeout=stall)
    # No message names the address: a password may be in any part of it.
    options = {"protocol_whitelist": NETWORK, "rtsp_transport": "tcp", "tls_verify": "1"}
    options["analyzeduration"] = "1000000"  # Microseconds before the first frame; by default 5 s.
    return open_container("The stream", source, options, timeout=stall)


class LiveSource:
    """Yields lists of the frames that have come since the last list. The oldest may be dropped.

    Args:
        source: A URL, a camera's number or device, a named pipe, or "-" for standard input.
        fps: Frames a second to take.
        start: The time to give the first frame.
        patience: Seconds for which to try to reconnect.
    """

    def __init__(
        self, source: str, fps: float = 1, start: float = 0.0, patience: float = math.inf
    ) -> None:
        self.source, self.fps, self.start, self.patience = source, fps, start, patience
        self.dropped = 0
        self._waiting: deque[Frame] = deque()
        self._changed, self._over = threading.Condition(), threading.Event()
        self._error: BaseException | None = None

    def __iter__(self) -> Iterator[list[Frame]]:
        thread = threading.Thread(target=self._run, daemon=True)
        thread.start()
        try:
            while thread.is_alive() or self._waiting:
                with self._changed:  # A wait without an end would be deaf to Ctrl-C on Windows.
                    self._changed.wait_for(lambda: self._waiting, 0.1)
                    frames = [self._waiting.popleft() for _ in range(len(self._waiting))]
                    self._changed.notify()
                if frames:
                    yield frames
            if self._error:
                raise self._error
        finally:
            self._over.set()
            thread.join(1)

    def _run(self) -> None:
        try:
            for frame, due in self._frames():
                with self._changed:
                    # A recording that is sent faster than it plays can wait until its time comes.
                    while len(self._waiting) >= WAITING and not self._over.is_set():
                        if (early := due - time.monotonic()) > 0:
                            self._changed.wait(min(early, 0.1))
                        else:
                            self._waiting.popleft()
                            self.dropped += 1
                    self._waiting.append(frame)
                    self._changed.notify()
                if self._over.is_set():
                    return
        except Exception as error:  # The reader's thread raises it.
            self._error = error

    def _frames(self) -> Iterator[tuple[Frame, float]]:
        """Yield each frame with the moment at which a player would show it."""
        kind, last, heard, pause = kind_of(self.source), None, 0.0, 0.5
        while True:
            error: Any = None
            try:
                with _open(self.source, kind, STALL) as video:
                    # A recording goes on where it was; a live stream, after the gap.
                    skip, base, began = 0.0, self.start, None
                    if last is not None and video.declared_seconds:
                        skip = last - self.start + 1 / self.fps
                    elif last is not None:
                        base = last + max(time.monotonic() - heard, 1 / self.fps)
                    for at, image in sample(video, Grid(skip, self.fps), skip, math.inf):
                        heard, last, pause = time.monotonic(), base + at, 0.5
                        began = began or heard - at
                        yield Frame(last, image), began + at
                    # Others have no end of their own, so theirs is a lost connection.
                    ends = self.source.startswith(("http", "tcp")) and video.kind != "mpjpeg"
                    if ends or kind == "pipe" or video.declared_seconds:
                        return
            except VideoError as caught:
                error = caught
            error = error or VideoError("The stream has closed.")
            if kind == "pipe" or last is None or time.monotonic() - heard > self.patience:
                raise error
            logger.warning(f"{error} Trying again in {pause:g} s.")
            if self._over.wait(pause):
                return
            pause = min(2 * pause, 30)
