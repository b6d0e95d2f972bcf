"""Files whose header is wrong, or whose packets are damaged."""

import re
import struct

import av
import numpy as np
import pytest

from hierarq_hf import VideoError
from hierarq_hf.video import decoding
from hierarq_hf.video.reading import check_video

from ..clips import ticks, write_clip

# Where a length is kept: the bytes that come before it, how far before, and its format.
TRACK_HEADER, EDIT_LIST = (b"mdhd", 20, ">I"), (b"elst", 12, ">I")
MATROSKA_HEADER = b"\x44\x89\x88", 3, ">d"


def scale_length(path, field, factor):
    mark, offset, layout = field
    data = bytearray(path.read_bytes())
    place = data.index(mark) + offset
    (length,) = struct.unpack_from(layout, data, place)
    struct.pack_into(layout, data, place, round(length * factor))
    path.write_bytes(data)


def wipe(path, first, last):
    """Overwrite with zeros the packets from `first` up to but not `last`."""
    with av.open(str(path)) as container:
        places = [(packet.pos, packet.size) for packet in container.demux()][first:last]
    start, end = places[0][0], sum(places[-1])
    data = path.read_bytes()
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])


def write_plain(path, codec="libx264"):
    def prepare(_, stream):
        stream.codec_context.options = {"g": "10", "bf": "0", "sc_threshold": "0"}

    return write_clip(path, range(100), codec, prepare=prepare)


def assert_lasts_ten_seconds(path, middles, last_half):
    assert check_video(path, start=9) == pytest.approx(10)
    assert check_video(path, whole=True) == pytest.approx(10)
    assert ticks(path, num_frames=4) == middles and ticks(path, start=5) == last_half
    with pytest.raises(VideoError, match="over before 11 s"):
        check_video(path, start=11)


@pytest.mark.parametrize("after", range(1, 6))
def test_a_long_still_counts_whatever_the_header_says(tmp_path, after):
    path = write_clip(tmp_path / "screen.mp4", [*range(20), *range(100 - after, 100)])
    assert_lasts_ten_seconds(path, [12, 19, 19, 19], [19] * 5)


def test_an_edit_list_that_repeats_a_short_header_is_no_trim(tmp_path):
    path = write_clip(tmp_path / "screen.mp4", [*range(20), 99])
    scale_length(path, EDIT_LIST, 0.21)
    assert_lasts_ten_seconds(path, [12, 19, 19, 19], [19] * 5)


def test_an_edit_list_that_trims_is_obeyed(tmp_path):
    path = write_plain(tmp_path / "trimmed.mp4")
    scale_length(path, EDIT_LIST, 0.3)
    assert ticks(path) == [0, 10, 20] and ticks(path, num_frames=3) == [5, 15, 25]


@pytest.mark.parametrize(
    ("name", "fields", "factor"),
    [
        ("a.mp4", [TRACK_HEADER], 0.3),
        ("a.mp4", [EDIT_LIST], 0),
        ("a.mp4", [TRACK_HEADER, EDIT_LIST], 3),
        ("a.mkv", [MATROSKA_HEADER], 0.3),
        ("a.mkv", [MATROSKA_HEADER], 3),
    ],
)
def test_the_pictures_decide_the_length(tmp_path, name, fields, factor):
    path = write_plain(tmp_path / name)
    for field in fields:
        scale_length(path, field, factor)
    assert_lasts_ten_seconds(path, [12, 37, 62, 87], [50, 60, 70, 80, 90])


def test_joined_recordings_are_as_long_as_their_parts(tmp_path):
    path = write_clip(tmp_path / "joined.ts", range(50))
    path.write_bytes(path.read_bytes() + write_clip(path, range(50, 100), offset=-50).read_bytes())
    assert_lasts_ten_seconds(path, [12, 37, 62, 87], [50, 60, 70, 80, 90])


def test_one_bad_packet_is_passed_over_and_reported(tmp_path, caplog):
    wipe(path := write_plain(tmp_path / "a.mp4"), 49, 50)
    assert ticks(path, None) == [*range(49), *range(50, 100)]
    assert caplog.messages == [f"{path} is damaged at about 4.9-5.0 s. The rest was read."]
    assert ticks(path, start=4.9, end=5) == [48]


DAMAGED = {"a.mp4": "libx264", "a.mkv": "libx264", "a.flv": "libx264", "a.avi": "mpeg4"}


@pytest.mark.parametrize("name", DAMAGED)
def test_the_pictures_after_damage_keep_their_times(tmp_path, name, caplog):
    wipe(path := write_plain(tmp_path / name, DAMAGED[name]), 42, 50)
    found = ticks(path)
    assert found[:5] == [0, 10, 20, 30, 40] and found[-2:] == [80, 90] and len(found) == 10
    assert re.search(r"damaged at about 4\.\d", caplog.text)


@pytest.mark.parametrize(("first", "last"), [(0, 10), (80, 100)])
def test_damage_at_either_end_leaves_the_length(tmp_path, first, last, caplog):
    wipe(path := write_plain(tmp_path / "a.mp4"), first, last)
    found = ticks(path)
    assert found[1:8] == list(range(10, 80, 10)) and len(found) == 10
    assert "damaged at about" in caplog.text


@pytest.mark.parametrize("name", DAMAGED)
def test_a_mostly_lost_file_is_refused(tmp_path, name):
    wipe(path := write_clip(tmp_path / name, range(100), DAMAGED[name]), 14, 90)
    for options in {}, {"num_frames": 8}:
        with pytest.raises(VideoError, match=f"{name} (is damaged: most|is cut short)"):
            ticks(path, **options)


def test_a_matroska_file_that_ends_in_zeros_is_cut_short(tmp_path):
    data = write_plain(path := tmp_path / "a.mkv").read_bytes()
    path.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))
    with pytest.raises(VideoError, match="cut short"):
        ticks(path)


def test_a_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def no_room(*_):
        raise MemoryError

    # Out of memory, a decoder fails just as it does on a bad packet.
    wipe(path := write_plain(tmp_path / "a.mp4"), 0, 100)
    monkeypatch.setattr(decoding, "np", type("np", (), {"empty": no_room, "uint8": np.uint8}))
    with pytest.raises(VideoError, match="a.mp4 can't be decoded: out of memory"):
        ticks(path)
