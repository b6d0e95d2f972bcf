"""The copy that a browser plays, and the ticks of the timelines."""

import av
import numpy as np
import pytest

from hierarq_hf.app import page_preview
from hierarq_hf.app.page_timelines import Timeline
from hierarq_hf.archive.saving_clips import SAMPLE_RATE
from hierarq_hf.asking.listener import Listener, Stopped

from ..clips import OPTIONS, RATE, picture, ticks, write_clip


def write_with_sound(path, codec, sound_codec="aac"):
    """Three seconds, with a tone."""
    with av.open(str(path), "w", "mpegts" if path.suffix == ".MTS" else None) as container:
        video = container.add_stream(codec, RATE, OPTIONS.get(codec))
        video.codec_context.width, video.codec_context.height = 128, 64
        sound = container.add_stream(sound_codec, 48_000, OPTIONS.get(sound_codec), layout="mono")
        for tick in range(3 * RATE):
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture(tick), "rgb24")))
            tone = np.sin(np.arange(4800, dtype=np.float32) * np.pi / 50)[None] / 2
            frame = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
            frame.sample_rate, frame.pts = 48_000, 4800 * tick
            container.mux(sound.encode(frame))
        container.mux([*video.encode(), *sound.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "codec", "sound_codec"),
    [("a.avi", "mpeg4", "mp2"), ("a.MOV", "libx265", "aac"), ("a.MTS", "libx264", "ac3")],
)
def test_it_has_the_same_pictures_at_the_same_times_and_the_sound(
    tmp_path, name, codec, sound_codec
):
    video, copy = write_with_sound(tmp_path / name, codec, sound_codec), tmp_path / "copy.mp4"
    page_preview.write_preview(video, copy, Listener())
    assert ticks(copy) == ticks(video) == [0, 10, 20]
    with av.open(str(copy)) as container:
        assert [x.codec_context.name for x in container.streams] == ["h264", "aac"]
        sound = np.concatenate([x.to_ndarray()[0] for x in container.decode(audio=0)])
    assert len(sound) / SAMPLE_RATE == pytest.approx(3, abs=0.2) and sound.std() > 0.1


def test_a_long_large_video_gets_a_small_one_and_a_stop_leaves_none(tmp_path, monkeypatch):
    video = write_clip(tmp_path / "a.mkv", codec="ffv1", pix_fmt="yuv444p", size=(801, 401))
    copy, listener = tmp_path / "copy.mp4", Listener()
    listener.on_progress = lambda _: listener.stop.set()
    with pytest.raises(Stopped):
        page_preview.write_preview(video, copy, listener)
    assert list(tmp_path.iterdir()) == [video]
    monkeypatch.setattr(page_preview, "MOST_FRAMES", 2)
    page_preview.write_preview(video, copy, Listener())
    assert ticks(copy, None) == [0, 10, 20, 30]
    with av.open(str(copy)) as container:
        assert container.streams.video[0].codec_context.width == page_preview.LONGEST_SIDE


@pytest.mark.parametrize("frames", [1, 2, 3, 7, 61, 3601, 90_000])
@pytest.mark.parametrize("fps", [1, 4])
def test_ticks_are_few_and_differ(frames, fps):
    labels = [x["label"] for x in Timeline([n / fps for n in range(frames)]).ticks()]
    assert 1 <= len(set(labels)) == len(labels) <= 6
