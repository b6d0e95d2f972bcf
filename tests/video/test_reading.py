import io
import os
import socket
import traceback
import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hierarq_hf import VideoError, read_frames
from hierarq_hf.video import frames_at_times, pixels
from hierarq_hf.video.decoding import Decoder
from hierarq_hf.video.opening import open_video
from hierarq_hf.video.packets import Packets
from hierarq_hf.video.reading import Clip, check_video
from hierarq_hf.video.sampling import Sampling, middles

from ..clips import OPTIONS, RATE, picture, tick_of, ticks, write_clip


def tag_colours(matrix, levels):
    def prepare(_, stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, levels

    colours = {"dst_colorspace": "ITU709" if matrix == 1 else "ITU601", "dst_color_range": levels}
    return {"prepare": prepare, "colours": colours}


def write_title(container, _):
    container.metadata["title"] = "Café".encode("latin-1").decode(errors="surrogateescape")


def add_longer_sound(container, _):
    sound = container.add_stream("aac", 8000, OPTIONS["aac"], layout="mono")
    silence = av.AudioFrame.from_ndarray(np.zeros((1, 56_000), np.float32), "fltp", "mono")
    silence.sample_rate, silence.pts = 8000, 0
    container.mux([*sound.encode(silence), *sound.encode()])


ENCODINGS = {
    **{f"plain.{suffix}": {} for suffix in ("mp4", "mkv", "mov", "avi", "flv", "ts", "h264")},
    "vp9.webm": {"codec": "libvpx-vp9"},
    "live.webm": {"codec": "libvpx-vp9", "container_options": {"live": "1"}},
    "old.avi": {"codec": "mpeg4", "prepare": write_title},
    "old.wmv": {"codec": "wmv2"},
    "prores.mov": {"codec": "prores_ks", "pix_fmt": "yuv422p10le"},
    "hevc.mp4": {"codec": "libx265", "pix_fmt": "yuv420p10le"},
    "fragmented.mp4": {"container_options": {"movflags": "frag_keyframe+empty_moov"}},
    "late.ts": {"offset": 6000},
    "late.mkv": {"offset": 50},
    "trimmed.mp4": {"ticks": range(-7, 40)},
    "sound.mp4": {"prepare": add_longer_sound},
    "sound.mkv": {"prepare": add_longer_sound},
    "bt709.mp4": tag_colours(1, 1),
    "bt709_full.mp4": tag_colours(1, 2),
    "bt601_full.mp4": tag_colours(6, 2),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_gives_the_same_frames(tmp_path, name, caplog):
    path = write_clip(tmp_path / name, **ENCODINGS[name])
    assert ticks(path) == [0, 10, 20, 30]
    assert ticks(path, None) == list(range(40))
    assert ticks(path, 2, start=1.75, end=3.25) == [17, 22, 27]
    assert ticks(path, num_frames=4) == [5, 15, 25, 35]
    assert not caplog.text


@pytest.fixture(scope="module", params=["mp4", "mkv"])
def uneven(request, tmp_path_factory):
    shown = [0, 1, 2, 5, 6, *range(31, 60), 75, 76, 77, 78]
    return write_clip(tmp_path_factory.mktemp("uneven") / f"a.{request.param}", shown), shown


@given(step=st.integers(1, 30), start=st.integers(0, 77), length=st.integers(1, 90))
def test_a_sample_is_the_picture_on_screen_at_its_time(uneven, step, start, length):
    path, shown = uneven
    frames = list(read_frames(path, RATE / step, start / RATE, (start + length) / RATE))
    wanted = range(start, min(start + length, 79), step)
    assert [frame.time for frame in frames] == pytest.approx([x / RATE for x in wanted])
    assert [tick_of(x.image) for x in frames] == [max(x for x in shown if x <= t) for t in wanted]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_clips_come_out_upright(tmp_path, turns, mirrored):
    path = write_clip(
        tmp_path / "phone.mp4",
        store=lambda rgb: np.rot90(rgb[:, ::-1] if mirrored else rgb, -turns),
        prepare=lambda _, stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert ticks(path) == [0, 10, 20, 30]
    assert next(read_frames(path)).image.shape == (64, 128, 3)


def test_wide_pixels_become_square(tmp_path):
    def prepare(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    path = write_clip(tmp_path / "wide.mp4", prepare=prepare)
    assert next(read_frames(path)).image.shape == (64, 192, 3)


def test_joined_recordings_play_one_after_the_other_in_one_shape(tmp_path):
    parts = [
        write_clip(tmp_path / "a.ts", range(20), offset=500),
        write_clip(tmp_path / "b.ts", range(20, 40), size=(256, 128)),
        write_clip(tmp_path / "c.ts", range(40, 60), offset=9000),
    ]
    (path := tmp_path / "joined.ts").write_bytes(b"".join(x.read_bytes() for x in parts))
    assert ticks(path) == [0, 10, 20, 30, 40, 50]
    assert {frame.image.shape for frame in read_frames(path)} == {(64, 128, 3)}


def test_a_short_clip_still_gives_the_frames_asked_for(tmp_path):
    assert ticks(write_clip(tmp_path / "one.mp4", range(1))) == [0]
    assert ticks(write_clip(tmp_path / "four.mp4", range(4)), num_frames=32) == sorted(
        [0, 1, 2, 3] * 8
    )


def test_pictures_and_folders_of_them(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # A quarter turn clockwise shows it upright.
    for number in range(1, 12):
        image = Image.fromarray(np.rot90(picture(number)))
        image.save(tmp_path / f"frame{number}.jpg", quality=95, exif=exif)
    (tmp_path / "._frame1.jpg").write_bytes(b"left by macOS")
    assert ticks(tmp_path / "frame7.jpg") == [7]
    assert ticks(tmp_path) == ticks(tmp_path, 3) == list(range(1, 12))
    assert ticks(tmp_path, start=2, end=8, num_frames=2) == [4, 7]


@pytest.mark.parametrize(
    "name", ["no_suffix", "wrong.jpg", "%03d.png", "concat:a|b", "-é 视频.MP4"]
)
def test_a_name_is_only_a_name(clip, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(clip.read_bytes())
    assert ticks(name, 0.5) == [0, 20, 40]


def test_a_playlist_opens_no_other_file_or_address(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip("secret.ts")
    with socket.create_server(("127.0.0.1", 0)) as server:
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{}\n#EXT-X-ENDLIST\n"
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        for text in (
            "ffconcat version 1.0\nfile secret.ts\n",
            hls.format("secret.ts"),
            hls.format(url),
        ):
            (tmp_path / "list.m3u8").write_text(text)
            with pytest.raises(VideoError):
                ticks("list.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("name", ["late_index.mp4", "index_first.mp4", "a.mkv", "a.avi", "a.flv"])
@pytest.mark.parametrize("inside", [0, 0.5], ids=["between packets", "in a packet"])
def test_a_cut_file_is_refused(tmp_path, name, inside):
    options = {"movflags": "faststart"} if name == "index_first.mp4" else {}
    path = write_clip(tmp_path / name, container_options=options)
    with av.open(str(path)) as container:
        packet = list(container.demux())[25]
    os.truncate(path, packet.pos + int(inside * packet.size))
    for options in {}, {"num_frames": 2}:
        with pytest.raises(VideoError, match=name):
            ticks(path, **options)


def test_what_is_no_video_is_refused_with_its_cause(clip, tmp_path, monkeypatch):
    sound = io.BytesIO()
    with av.open(sound, "w", "mp4") as container:
        add_longer_sound(container, None)
    contents = {
        "is empty": b"",
        "is not a video": b"A note.\n" * 999,
        "has no video": sound.getvalue(),
    }
    for cause, data in contents.items():
        (tmp_path / "notes.txt").write_bytes(data)
        with pytest.raises(VideoError, match=f"notes.txt {cause}"):
            ticks(tmp_path / "notes.txt")
    for path, cause in (tmp_path / "gone.mp4", "does not exist"), (tmp_path, "no pictures"):
        with pytest.raises(VideoError, match=cause):
            ticks(path)
    for options in {}, {"fps": None}, {"num_frames": 2}:
        with pytest.raises(VideoError, match="over before 7 s"):
            ticks(clip, start=7, **options)
    for options in {"fps": 0}, {"fps": float("nan")}, {"start": 3, "end": 2}, {"num_frames": 0}:
        with pytest.raises(ValueError, match=next(iter(options))):
            read_frames(clip, **options)
    monkeypatch.setattr(pixels, "MAX_PIXELS", 8000)
    with pytest.raises(VideoError, match="128x64; the limit is 8,000"):
        ticks(clip)


@pytest.mark.parametrize(
    "address",
    [
        "http://camera/live/SECRET",
        "RTSP://me:a SECRET@camera/live",
        "https://camera/" + "SECRET" * 99,
        "me:SECRET@camera/live",
        "camera:8080/SECRET",
        "camera/live?password=SECRET",
        "camera.example/SECRET",
        "192.0.2.1/SECRET.mp4",
    ],
    ids=lambda address: address[:30],
)
def test_an_address_is_refused_as_one_and_never_quoted(tmp_path, address):
    for path in address, Path(address), tmp_path / address:  # The last is how a table gives it.
        for read in ticks, check_video:
            with pytest.raises(VideoError, match="URL.*Download.*hierarq watch") as caught:
                read(path)
            assert "SECRET" not in "".join(traceback.format_exception(caught.value))


def test_a_missing_file_with_an_odd_name_is_still_named(tmp_path):
    for name in "gone/at 12:30.mp4", "me@home.mp4", "why?.mp4":
        with pytest.raises(VideoError, match="mp4 does not exist"):
            check_video(tmp_path / name)


def test_reading_is_lazy_and_leaves_nothing_open(tmp_path):
    path = write_clip(tmp_path / "long.mkv", range(2000))
    (broken := tmp_path / "cut.mkv").write_bytes(path.read_bytes()[:3000])
    tracemalloc.start()
    assert sum(1 for _ in read_frames(path, None)) == 2000
    assert tracemalloc.get_traced_memory()[1] < 20 * picture(0).nbytes
    tracemalloc.stop()
    process = psutil.Process()
    files, threads = {(x.path, x.fd) for x in process.open_files()}, process.num_threads()
    for _ in range(250):
        next(read_frames(path))
        with pytest.raises(VideoError):
            ticks(broken)
    assert {(x.path, x.fd) for x in process.open_files()} == files
    assert process.num_threads() <= threads


SPARSE = {
    "closed.mp4": ("libx264", {}),
    "closed.mkv": ("libx264", {"bf": "8"}),
    "open.mp4": ("libx264", {"x264-params": "open-gop=1:scenecut=0:b-adapt=0"}),
    "refresh.mp4": ("libx264", {"x264-params": "intra-refresh=1:scenecut=0"}),
    "open_hevc.mkv": ("libx265", {}),
    "vp9.webm": ("libvpx-vp9", {}),
}


@pytest.fixture(scope="module", params=SPARSE)
def whole(request, tmp_path_factory):
    codec, options = SPARSE[request.param]
    shown = [*range(100), *range(130, 250)]

    def prepare(_, stream):
        stream.codec_context.options |= options

    path = tmp_path_factory.mktemp("sparse") / request.param
    write_clip(path, shown, codec, prepare=prepare)
    return path, dict(zip(shown, read_frames(path, None), strict=True))


@given(step=st.integers(1, 90), start=st.integers(0, 40))
def test_skipping_pictures_changes_no_sample(whole, step, start):
    path, pictures = whole
    frames = read_frames(path, RATE / step, start / RATE)
    for tick, frame in zip(range(start, 250, step), frames, strict=True):
        assert np.array_equal(frame.image, pictures[max(x for x in pictures if x <= tick)].image)


def test_seeking_changes_no_picture(whole, monkeypatch):
    monkeypatch.setattr(frames_at_times, "SHORTEST_JUMP", 0.5)
    path, pictures = whole
    chosen = np.random.default_rng(0).choice(list(pictures), 12)
    for tick, image in zip(
        chosen, Clip(path, Sampling(None)).pictures_at(chosen / RATE), strict=True
    ):
        assert np.array_equal(image, pictures[tick].image)


def test_sparse_reading_decodes_little(tmp_path):
    with open_video(write_clip(tmp_path / "a.mp4", range(1000))) as video:
        assert len(list(video.pictures(0, lambda time: 10 * np.ceil(time / 10)))) < 200


SAMPLINGS = [
    Sampling(),
    Sampling(None),
    Sampling(None, 2.35, 6),
    Sampling(16),
    Sampling(3, 4.5),  # From after the size has changed.
    Sampling(1 / 0.3, 0.0986),  # Every time is a rounding away from another picture.
    Sampling(2, shares=middles(7)),
    Sampling(1, 1.2, shares=(0.0, 0.9, 1.0)),
]


@pytest.fixture(
    scope="module", params=["a.mp4", "a.mkv", "joined.ts", "joined.mkv", "folder", "a.png"]
)
def footage(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / request.param
    if path.stem == "joined":
        first = write_clip(path).read_bytes()
        size = (256, 128) if path.suffix == ".ts" else (128, 64)
        path.write_bytes(first + write_clip(path, range(40, 90), size=size).read_bytes())
    elif path.stem == "folder":
        path.mkdir()
        for number in range(16):
            Image.fromarray(picture(number, 128 + 8 * number)).save(path / f"{number}.png")
    elif path.suffix == ".png":
        Image.fromarray(picture(7)).save(path)
    else:
        write_clip(path, [*range(100), *range(130, 200), 249])
    return path


def test_pictures_at_gives_again_what_frames_gave(footage, monkeypatch):
    monkeypatch.setattr(frames_at_times, "SHORTEST_JUMP", 0.5)
    random = np.random.default_rng(0)
    for way in SAMPLINGS:
        clip = Clip(footage, way)
        if footage.suffix == ".png" and way.start:
            continue
        frames = list(clip.frames())
        for count in 1, 3, 24:
            chosen = [frames[-1], *(frames[x] for x in random.integers(len(frames), size=count))]
            pictures = clip.pictures_at([round(frame.time * 1000) / 1000 for frame in chosen])
            for frame, again in zip(chosen, pictures, strict=True):
                assert np.array_equal(frame.image, again), (way, frame.time)


@pytest.mark.parametrize(("name", "most"), [("a.mp4", 400), ("a.mkv", 400), ("a.ts", 2001)])
def test_pictures_at_opens_once_and_seeks_or_makes_one_pass(tmp_path, monkeypatch, name, most):
    clip, opened, packets = Clip(write_clip(tmp_path / name, range(2000))), [], []
    create, read = Decoder.__init__, Packets.__iter__

    def counted(self):
        for packet in read(self):
            packets.append(packet.pts)
            yield packet

    monkeypatch.setattr(Decoder, "__init__", lambda *args: opened.append(create(*args)))
    monkeypatch.setattr(Packets, "__iter__", counted)
    pictures = clip.pictures_at([199, 20, 120, 21, 20])
    assert [tick_of(x) for x in pictures] == [x % 256 for x in (1990, 200, 1200, 210, 200)]
    assert len(opened) == 1 and len(packets) <= most
