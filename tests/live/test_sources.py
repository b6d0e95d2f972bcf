"""`LiveSource`, on streams that are served on loopback."""

import errno
import io
import os
import shutil
import threading
import time
from contextlib import closing, contextmanager, nullcontext
from fractions import Fraction
from itertools import count

import av
import pytest
from PIL import Image

from hierarq_hf import VideoError
from hierarq_hf.live import sources
from hierarq_hf.live.sources import WAITING, LiveSource

from ..clips import RATE, picture, tick_of, write_clip
from ..servers import rtsp_server, self_signed, served


@pytest.fixture(scope="module")
def broadcast(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("live") / "live.ts", range(100)).read_bytes()


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(sources, "FIRST_PAUSE", 0.05)


def all_frames(source, **options):
    return [frame for batch in LiveSource(str(source), **options) for frame in batch]


def frames_until(is_last, source, **options):
    frames = []
    with closing(iter(LiveSource(source, **options))) as batches:
        while not (frames and is_last(frames[-1])):
            frames += next(batches)
    return frames


def ticks_of(frames):
    return [tick_of(frame.image) for frame in frames]


def test_a_stream_is_read_again_after_a_stall(broadcast, monkeypatch, caplog):
    monkeypatch.setattr(sources, "STALL", 0.5)
    with served((broadcast[: len(broadcast) // 2], True), (broadcast, False)) as url:
        frames = [frame for batch in LiveSource(url, patience=10) for frame in batch]
    ticks, times = [tick_of(x.image) for x in frames], [x.time for x in frames]
    assert ticks[:3] == [0, 10, 20] and ticks[-10:] == list(range(0, 100, 10))
    assert times == sorted(set(times))
    assert "stalled" in caplog.text and "hunter2" not in caplog.text


def test_patience_runs_out(broadcast, monkeypatch):
    monkeypatch.setattr(sources, "STALL", 0.3)
    with served((broadcast, True)) as url, pytest.raises(VideoError, match="can't be read"):
        list(LiveSource(url, patience=0.6))


def test_a_slow_reader_gets_the_latest_frames(tmp_path):
    data = write_clip(tmp_path / "short.ts", range(20)).read_bytes()
    with served((data, False)) as url:
        source, ticks = LiveSource(url, fps=10, patience=0), []
        for batch in source:
            assert len(batch) <= WAITING
            ticks += [tick_of(frame.image) for frame in batch]
            time.sleep(1)
    assert source.dropped > 0 and source.dropped + len(ticks) == 20 and ticks[-1] == 19


def mjpeg(ticks, lead):
    """Yield a camera's reply, at five pictures a second. Each part begins with `lead`."""
    for tick in ticks:
        Image.fromarray(picture(tick)).save(jpeg := io.BytesIO(), "JPEG", quality=95)
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.tell()
        part = head + jpeg.getvalue()
        yield part + b"\r\n" if lead == "boundary" else b"\r\n" + part
        time.sleep(0.2)


@pytest.mark.parametrize("lead", ["boundary", "line break"])
def test_mjpeg_is_timed_on_arrival_and_reconnected(lead):
    visits = (mjpeg(range(12), lead), False), (mjpeg(count(100), lead), False)
    with served(*visits) as url:
        frames = frames_until(lambda frame: tick_of(frame.image) >= 100, url, fps=5, patience=20)
    # At FFmpeg's assumed 25 a second, the first visit would last under half a second.
    assert max(frame.time for frame in frames if tick_of(frame.image) < 100) > 1


LEAPING = [*range(20), *range(256 * 99 + 20, 256 * 99 + 40)]  # By 42 minutes.


@pytest.mark.parametrize("route", ["http", "pipe"])
def test_a_live_clock_cannot_leap_ahead_of_the_walls(tmp_path, route):
    path = write_clip(tmp_path / "a.mkv", LEAPING, container_options={"live": "1"})
    os.mkfifo(pipe := tmp_path / "pipe")
    if route == "pipe":
        threading.Thread(target=pipe.write_bytes, args=[path.read_bytes()], daemon=True).start()
    began = time.monotonic()
    with served((path.read_bytes(), False)) as url:
        frames = all_frames(url if route == "http" else pipe)
    assert frames[-1].time < 4 + time.monotonic() - began and ticks_of(frames)[-1] >= 30


def test_a_recording_keeps_its_long_stills(tmp_path):
    data = write_clip(tmp_path / "a.mkv", [*range(20), *range(80, 100)]).read_bytes()
    with served((data, False)) as url:
        assert ticks_of(all_frames(url)) == [0, 10, *[19] * 6, 80, 90]


@pytest.mark.parametrize("is_sized", [True, False])
@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.flv", "a.mp4"])
def test_a_whole_recording_ends(tmp_path, name, is_sized, caplog):
    options = {"movflags": "faststart"} if name == "a.mp4" else {}
    data = write_clip(tmp_path / name, container_options=options).read_bytes()
    with served((data, False), size=len(data) if is_sized else None) as url:
        assert ticks_of(all_frames(url, patience=0)) == [0, 10, 20, 30]
    assert not caplog.text


@pytest.mark.parametrize(("name", "is_sized"), [("a.ts", True), ("a.mkv", True), ("a.mkv", False)])
def test_a_recording_that_breaks_off_goes_on_or_fails(tmp_path, name, is_sized):
    data = write_clip(tmp_path / name, range(100)).read_bytes()
    half, size = (data[: len(data) // 2], False), len(data) if is_sized else None
    with served(half, (data, False), size=size) as url:
        frames = all_frames(url, patience=20)
    assert [(x.time, tick_of(x.image)) for x in frames] == [(x, 10 * x) for x in range(10)]
    with served(*[half] * 9, size=size) as url, pytest.raises(VideoError) as caught:
        all_frames(url)
    assert "Server" not in str(caught.value)  # It gave up before the visits ran out.


@pytest.mark.skipif(not shutil.which("openssl"), reason="It makes its certificates with openssl.")
def test_https_trusts_the_systems_certificates_or_the_users(tmp_path, broadcast, monkeypatch):
    def read(certificate):
        with served((broadcast, False), certificate=certificate) as url:
            return len(all_frames(url, patience=0))

    def assert_refused(certificate):
        with pytest.raises(VideoError, match="certificate is not trusted.*SSL_CERT_FILE"):
            read(certificate)

    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    assert_refused(certificate := self_signed(tmp_path, "IP:127.0.0.1"))
    with monkeypatch.context() as patch:
        paths = sources.ssl.get_default_verify_paths()._replace(cafile=str(certificate[0]))
        patch.setattr(sources.ssl, "get_default_verify_paths", lambda: paths)
        assert read(certificate) == 10
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    assert read(certificate) == 10

    assert_refused(certificate := self_signed(tmp_path, "DNS:camera.example"))
    monkeypatch.setenv("HIERARQ_CERTIFICATE_NAME", "camera.example")
    assert read(certificate) == 10


def playlist(segment):
    name = segment.partition("?")[0] + ".ts"
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\n{name}\n#EXT-X-ENDLIST\n".encode()


def frames_of_hls(segment, certificate=None):
    text = playlist(segment)
    with served((text, False), (text, False), size=len(text), certificate=certificate) as url:
        return all_frames(url.partition("?")[0] + ".m3u8", patience=0)


def test_hls_is_read_over_http(broadcast):
    with served((broadcast, False), size=len(broadcast)) as segment:
        assert ticks_of(frames_of_hls(segment)) == list(range(0, 100, 10))


@pytest.mark.skipif(not shutil.which("openssl"), reason="It makes its certificates with openssl.")
@pytest.mark.parametrize("is_list_encrypted", [True, False])
def test_hls_asks_no_untrusted_server(tmp_path, broadcast, monkeypatch, is_list_encrypted):
    (tmp_path / "other").mkdir()
    trusted, untrusted = (self_signed(x, "IP:127.0.0.1") for x in (tmp_path, tmp_path / "other"))
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted[0]))
    unsent = iter([broadcast])
    with (
        served((unsent, False), size=len(broadcast), certificate=untrusted) as segment,
        pytest.raises(VideoError, match="HLS over HTTPS is refused"),
    ):
        frames_of_hls(segment, trusted if is_list_encrypted else None)
    assert list(unsent) == [broadcast]


@pytest.mark.parametrize("stalls", [False, True])
def test_tiny_bare_jpegs_are_refused_with_the_cause(monkeypatch, stalls):
    monkeypatch.setattr(sources, "STALL", 0.5 if stalls else 10)
    Image.new("RGB", (16, 16)).save(jpeg := io.BytesIO(), "JPEG")
    with (
        served((jpeg.getvalue() * 12, stalls)) as url,
        pytest.raises(VideoError, match="format. JPEGs that are tiny .* as multipart"),
    ):
        all_frames(url)


class ImpatientCamera:
    """A container that says "try again" before each packet, as a camera does on macOS."""

    def __init__(self, container, frames):
        self.container, self.frames, self.is_ready = container, frames, False

    def __getattr__(self, name):
        return getattr(self.container, name)

    def demux(self, *streams):
        self.is_ready = not self.is_ready
        if self.is_ready and self.frames:
            self.frames -= 1
            yield next(self.container.demux(*streams))
        raise av.error.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")


def test_a_camera_with_no_frame_yet_is_waited_for_until_it_stalls(tmp_path, monkeypatch):
    path = write_clip(tmp_path / "camera.mkv", range(60), "ffv1")
    ticks = []
    with av.open(str(path)) as container:
        camera = ImpatientCamera(container, frames=55)
        monkeypatch.setattr(av, "open", lambda *_, **__: nullcontext(camera))
        monkeypatch.setattr(sources, "STALL", 0.3)
        with pytest.raises(VideoError, match="Camera 0 has stalled"):
            for batch in LiveSource("0", patience=0):
                ticks += ticks_of(batch)
    assert ticks[:4] == [0, 10, 20, 30]


@contextmanager
def published(url, ticks):
    """Send pictures to an RTSP server, ten a second, each stamped with its tick."""
    over = threading.Event()
    container = av.open(url, "w", "rtsp", options={"rtsp_transport": "tcp"})
    stream = container.add_stream("libx264", RATE, {"g": "5", "tune": "zerolatency"})
    stream.codec_context.width, stream.codec_context.height = 128, 64
    container.start_encoding()

    def send():
        for tick in ticks:
            frame = av.VideoFrame.from_ndarray(picture(tick % 256))
            frame.pts, frame.time_base = tick, Fraction(1, RATE)
            container.mux(stream.encode(frame))
            if over.wait(1 / RATE):
                return

    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        container.close()


@pytest.mark.skipif(not shutil.which("mediamtx"), reason="It needs the RTSP server mediamtx.")
def test_an_rtsp_camera_whose_clock_leaps_and_which_restarts(tmp_path, caplog):
    began, frames = time.monotonic(), []
    with rtsp_server(tmp_path) as url, closing(iter(LiveSource(url, 2, patience=30))) as batches:
        leaping = [*range(30), *range(256 * 99 + 30, 256 * 99 + 150)]
        for ticks, last in (leaping, 40), (range(150, 256), 160):
            with published(url, ticks):
                while not frames or tick_of(frames[-1].image) < last:
                    frames += next(batches)
    times = [frame.time for frame in frames]
    assert tick_of(frames[0].image) < 30 and "Trying again" in caplog.text
    assert times == sorted(set(times)) and times[-1] < time.monotonic() - began + 1
