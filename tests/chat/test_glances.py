"""Smaller and reused glances, and reading a file ahead of them."""

import threading

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

from hierarq_hf import LiveStream, VideoError, answer_questions, read_frames
from hierarq_hf.chat.record import glances
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

from .. import scripted
from ..clips import write_clip
from ..tiny_chat import load, video

REUSE = 0.05


@pytest.fixture
def glanced(monkeypatch):
    """Gets the time of each frame that SigLIP is shown."""
    times, real = [], glances.glance_at

    def glance_at(glancer, frames, device):
        times.extend(frame.time for frame in frames)
        return real(glancer, frames, device)

    monkeypatch.setattr(glances, "glance_at", glance_at)
    return times


def camera(folder, seconds, change, gain=1.0):
    """Write one noisy view as a folder of frames. `change` may paint on that of each second."""
    random = np.random.default_rng(0)
    for second in range(seconds):
        view = np.linspace(30, 200, 320)[:, None] + random.normal(0, 5, (240, 320, 3))
        change(second, view)
        pixels = (gain * view).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{second}.bmp")
    return folder


def visitor(second, view):
    if second == 9:
        view[100:110, 33:43] += 40  # A 24th of the height, and faint.


def glances_of(parts, folder):
    return parts[0].with_features(parts[1](videos=folder))["frame_features"][0, :, 0]


@pytest.mark.parametrize("gain", [1, 0.2], ids=["bright", "dim"])
@pytest.mark.parametrize("chunk_frames", [1, 4, 16])
def test_noise_takes_no_glance_and_a_small_thing_for_a_second_does(
    vlms, tmp_path, glanced, gain, chunk_frames
):
    folder = camera(tmp_path, 14, visitor, gain)
    reused = glances_of(load(vlms, glance_reuse=REUSE, chunk_frames=chunk_frames), folder)
    assert glanced == [0, 9, 10]
    assert_close(reused, glances_of(load(vlms), folder)[[0] * 9 + [9] + [10] * 4])


def test_a_slow_change_adds_up(vlms, tmp_path, glanced):
    folder = camera(tmp_path, 12, lambda second, view: np.add(view, 2 * second, out=view))
    glances_of(load(vlms, glance_reuse=REUSE), folder)
    assert 3 <= len(glanced) <= 6


def test_frames_in_memory_each_get_their_own_glance(vlms, tmp_path, glanced):
    glances_of(load(vlms, glance_reuse=REUSE), read_frames(camera(tmp_path, 6, visitor)))
    assert len(glanced) == 6


def test_rows_that_name_one_file_read_it_once(chat, clip, glanced):
    other = write_clip(clip.with_name("other.mp4"), range(100, 120))
    found = chat[0].with_features(chat[1](videos=[clip, other, clip]))["frame_features"][:, :, 0]
    assert len(glanced) == 6 + 2
    assert_close(found[2], glances_of(chat, clip))
    assert_close(found[1, :2], glances_of(chat, other))


def test_a_smaller_glance_is_siglips_own_with_the_nearest_positions(vlms, clip, monkeypatch):
    parts = load(vlms, glance_size=12)
    found, siglip = glances_of(parts, clip)[:1], parts[0].glancer
    image = Image.fromarray(next(read_frames(clip)).image).resize((12, 12), Image.BILINEAR)
    pixels = torch.tensor(np.array(image)).permute(2, 0, 1)[None] / 127.5 - 1
    real = torch.nn.functional.interpolate
    monkeypatch.setattr(
        torch.nn.functional, "interpolate", lambda x, size, **_: real(x, size, mode="nearest-exact")
    )
    output = siglip.get_image_features(pixels, interpolate_pos_encoding=True)
    assert_close(found, torch.nn.functional.normalize(output.pooler_output))
    with pytest.raises(Exception, match="glance_size is 3; it must be at least 4"):
        load(vlms, glance_size=3)


def test_presence_is_tested_on_a_full_glance_however_small_the_others(vlms):
    def score(**settings):
        model, processor = load(vlms, **settings)
        inputs = processor(videos=video(1), text="Is there a dog?")
        (span,) = model.moments(model.step(inputs, model.start(inputs)), threshold=1e-30)
        return torch.tensor(span.score).double().logit().item()

    assert score(glance_size=8) == pytest.approx(score(), abs=1e-3)


def test_a_moment_that_small_glances_cannot_name_is_still_found(vlms, monkeypatch):
    model, processor = load(vlms, glance_size=12, segments=64)
    scripted.install(monkeypatch, model)
    perfect = glances.glance_at

    def glance_at(glancer, frames, device):
        """A small glance takes the dog for something that has no name."""
        glances = perfect(glancer, frames, device)
        if len(frames[0].image) == 12:
            glances[:, [1, 15]] = glances[:, [15, 1]]
        return glances

    monkeypatch.setattr(glances, "glance_at", glance_at)
    scenes = ("road", 4), ("tree", 4), ("house", 4), ("river", 4), ("dog", 1), ("river", 4)
    questions = ["Is there a dog?", "Is there a cat?"]
    dog, cat = answer_questions(model, processor, scripted.footage(*scenes), questions)
    assert dog.text == "Yes, at 0:16." and cat.text.startswith("No")


def test_the_cache_tells_the_settings_apart_and_goes_on_where_it_stopped(vlms, tmp_path, glanced):
    (folder := tmp_path / "frames").mkdir()
    clip = Clip(camera(folder, 70, visitor))
    for settings in {"glance_size": 12, "glance_reuse": REUSE}, {"glance_reuse": REUSE}, {}:
        parts = load(vlms, **settings)
        cache, expected = FeatureCache(*parts, folder=tmp_path), glances_of(parts, folder)
        next(cache.chunks(clip))
        for _ in range(2):
            glanced.clear()
            chunks = [chunk["frame_features"][0, :, 0] for chunk in cache.chunks(clip)]
            assert_close(torch.cat(chunks), expected)
        assert not glanced and [len(x) for x in chunks] == [64, 6]


def test_a_stream_is_refused_by_a_model_that_glances_at_another_size(vlms, clip, tmp_path):
    stream = LiveStream(*load(vlms), ["What is red?"])
    stream.add_frames(read_frames(clip))
    stream.save(path := tmp_path / "stream")
    assert LiveStream.load(path, *load(vlms, glance_reuse=REUSE)).time == 5
    with pytest.raises(ValueError, match="another model or picture size"):
        LiveStream.load(path, *load(vlms, glance_size=12))


def test_no_thread_outlives_a_reading_that_is_abandoned_or_fails(chat, tmp_path, monkeypatch):
    cache, before = FeatureCache(*chat, 0), set(threading.enumerate())
    clip = Clip(write_clip(tmp_path / "long.mp4", range(300)))
    next(cache.chunks(clip))
    with pytest.raises(VideoError, match="missing.mp4"):
        next(cache.chunks(Clip(tmp_path / "missing.mp4")))
    monkeypatch.setattr(glances, "glance_at", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError) as _held:
        next(cache.chunks(clip))
    assert set(threading.enumerate()) <= before
