"""Frames from a camera, a network stream or a pipe, which do not wait for whoever reads them."""

import errno
import logging
import math
import os
import re
import ssl
import stat
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import av

from ..video.decoding import Decoder, Live
from ..video.errors import VideoError
from ..video.frames_at_times import Frame, sample_at_rate
from ..video.opening import open_container

WAITING = 4  # Frames that may wait for the model. So it is never further behind than this.
STALL = 10.0  # Seconds of silence after which a connection is given up, and made again.
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0  # Seconds before connecting again.
REPORT_SECONDS = 60.0  # Between two reports of damage.
FRUITLESS_VISITS = 3  # A recording that breaks off so often without a new frame is given up.
ENCRYPTED = "https:", "rtsps:", "rtmps:", "tls:"
NETWORK = "http,https,tcp,tls,udp,rtp,rtsp,rtsps,rtmp,rtmps,srt,crypto,httpproxy"  # Never "file".
UNENCRYPTED_HTTP = "http,tcp,crypto,httpproxy"
# FFmpeg opens what these list without our TLS options, and so would accept any certificate.
PLAYLISTS = {"hls", "dash", "concat", "imf"}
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
        live = Live(time.monotonic(), math.inf, is_pipe=True)
        with open_container("The pipe", file, live=live) as video:
            yield video


def _open_camera(source: str) -> AbstractContextManager[Decoder]:
    driver, device = CAMERAS.get(sys.platform, ("dshow", "{}"))
    device = device.format(source) if source.isdecimal() else source
    options = {"framerate": "30"} if driver == "avfoundation" else {}  # Its default suits none.
    live = Live(time.monotonic(), STALL)
    return open_container(f"Camera {source}", device, options, live=live, driver=driver)


@contextmanager
def _open_stream(url: str) -> Iterator[Decoder]:
    """Open a URL. No message names it: a password may be in any part of it."""
    with ExitStack() as stack:
        try:
            video = stack.enter_context(_connect(url, NETWORK, av.formats_available - PLAYLISTS))
        except VideoError as error:
            # That is FFmpeg's word for a format that is not allowed.
            if not (url.startswith("http") and os.strerror(errno.EINVAL) in str(error)):
                raise _with_remedy(error, url) from None
            video = stack.enter_context(_open_playlist(url))
        yield video


@contextmanager
def _open_playlist(url: str) -> Iterator[Decoder]:
    """Open HLS, but nothing encrypted in it, since no certificate there would be checked."""
    with ExitStack() as stack:
        try:
            video = stack.enter_context(_connect(url, UNENCRYPTED_HTTP, av.formats_available))
        except VideoError:
            raise VideoError(
                "The stream is a playlist that uses HTTPS or whose parts won't open, or its URL is "
                "malformed. HLS over HTTPS is refused, because FFmpeg would not check its "
                "segments' certificates. If you trust the network, pipe it in: "
                "ffmpeg -i URL -c copy -f mpegts - | hierarq watch - QUESTION"
            ) from None
        yield video


def _connect(url: str, protocols: str, formats: set[str]) -> AbstractContextManager[Decoder]:
    options = {
        "protocol_whitelist": protocols,
        "format_whitelist": ",".join(formats),
        "rtsp_transport": "tcp",
        "analyzeduration": "1000000",  # Microseconds before the first frame; by default 5 s.
        # Or a slow camera stalls while FFmpeg counts its frames, and waits for stamps on them.
        "fpsprobesize": "0",
        "max_ts_probe": "2",
        **_tls_options(),
    }
    return open_container("The stream", url, options, live=Live(time.monotonic(), STALL))


def _tls_options() -> dict[str, str]:
    options = {"tls_verify": "1"}
    # PyAV's own TLS library doesn't know where this system keeps its certificates. Python does.
    if trusted := os.environ.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile:
        options["ca_file"] = trusted
    if name := os.environ.get("HIERARQ_CERTIFICATE_NAME"):
        options["verifyhost"] = name
    return options


def _with_remedy(error: VideoError, url: str) -> VideoError:
    """Explain why a URL did not open."""
    untrusted = (
        "its certificate is not trusted, or TLS failed. For a camera's own certificate, set "
        "SSL_CERT_FILE to a copy of it, and HIERARQ_CERTIFICATE_NAME to the name in it if that is "
        "not the URL's host."
    )
    formless = (
        "sent too little to show a video's format. JPEGs that are tiny or come slowly must be "
        "sent as multipart MJPEG."
    )
    # FFmpeg has this one word for a refused certificate, an unknown host and an early end.
    if os.strerror(errno.EIO) in str(error):
        if url.startswith(ENCRYPTED):
            others = "Or else its host is unknown, or its reply was too short to show its format."
            return VideoError(f"The stream can't be read: {untrusted} {others}")
        if url.startswith("http"):
            others = "Or else its host is unknown, or it leads to an untrusted HTTPS server."
            return VideoError(f"The stream can't be read: it {formless} {others}")
    if "has stalled" in str(error) and url.startswith("http"):
        return VideoError(f"The stream has stalled, or has {formless}")
    if "Protocol not found" in str(error):
        return VideoError(
            "The stream's protocol is unknown to PyAV. Use RTSP, RTMP, HTTP, TCP or UDP, or pipe "
            "the stream in from the ffmpeg program."
        )
    return error


OPENERS = {"pipe": _open_pipe, "camera": _open_camera, "stream": _open_stream, "file": _open_stream}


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
        self._last: float | None = None  # The time of the latest frame,
        self._heard = 0.0  # and the `monotonic` moment at which it came.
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
        """Yield each frame with the moment at which a player would show it, reconnecting."""
        kind, pause, fruitless = kind_of(self.source), FIRST_PAUSE, 0
        while True:
            before, is_recording = self._last, False
            try:
                with OPENERS[kind](self.source) as video:
                    is_recording = video.is_recording
                    yield from self._visit(video)
                    if kind == "pipe" or self._has_an_end(video):
                        return
                error = VideoError("The stream has closed.")
            except VideoError as caught:
                error = caught

            if self._last != before:
                pause, fruitless = FIRST_PAUSE, 0
            elif is_recording:
                fruitless += 1
            is_hopeless = kind == "pipe" or self._last is None or fruitless >= FRUITLESS_VISITS
            if is_hopeless or time.monotonic() - self._heard > self.patience:
                raise error
            logger.warning(f"{error} Trying again in {pause:g} s.")
            if self._over.wait(pause):
                return
            pause = min(2 * pause, LONGEST_PAUSE)

    def _visit(self, video: Decoder) -> Iterator[tuple[Frame, float]]:
        """Yield the frames of one connection, on the clock of those before it."""
        skip, offset = 0.0, self.start
        if self._last is not None and video.is_recording:  # It goes on where it was.
            skip = self._last - self.start + 1 / self.fps
        elif self._last is not None:  # A live stream goes on after the gap.
            offset = self._last + max(time.monotonic() - self._heard, 1 / self.fps)

        began, reported = None, -math.inf
        for at, image in sample_at_rate(video, self.fps, skip, math.inf):
            self._heard, self._last = time.monotonic(), offset + at
            if began is None:
                began = self._heard - at
            if video.damage.spans and self._heard - reported > REPORT_SECONDS:
                video.damage.report(offset)
                reported = self._heard
            yield Frame(self._last, image), began + at
        video.damage.report(offset)

    def _has_an_end(self, video: Decoder) -> bool:
        """Whether the source has an end of its own. If not, its end is a lost connection."""
        is_reply = self.source.startswith(("http", "tcp")) and not video.is_timed_on_arrival
        return is_reply or video.is_recording
