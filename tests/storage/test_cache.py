import os
import shutil
from functools import partial

import pytest
import torch

from hierarq_hf import HierarQModel, read_frames
from hierarq_hf.storage import cache as feature_cache
from hierarq_hf.storage.cache import FeatureCache
from hierarq_hf.storage.files import cache_folder

from ..clips import write_clip
from ..tiny import load


@pytest.fixture
def parts(root):
    return load(root, "blip", dtype=torch.float32, chunk_frames=4)


def features(cache, video, fps=3, read=read_frames):
    chunks = cache.chunks(video, fps, partial(read, video, fps))
    return torch.cat([chunk["frame_features"] for chunk in chunks], 1)


def never(*_):
    pytest.fail("The video was read.")


def test_a_later_command_runs_no_vit_unless_the_cache_is_off(hierarq, tmp_path, monkeypatch):
    clip, calls, real = write_clip(tmp_path / "a.mp4"), [], HierarQModel.get_frame_features
    monkeypatch.setattr(HierarQModel, "get_frame_features", lambda *x: calls.append(1) or real(*x))
    assert (expected := hierarq("ask", clip, "who is red?", "--json", "--cache-gb", 0)[1])
    assert [hierarq("ask", clip, "who is red?", "--json")[1] for _ in range(2)] == [expected] * 2
    status, _, err = hierarq("find", clip, "a dog")
    assert (status, len(calls)) == (0, 2), err
    assert hierarq("find", clip, "a dog", "--cache-gb", 0)[0] == 0 and len(calls) == 3
    assert cache_folder("features").parent.stat().st_mode & 0o077 == 0


def test_nothing_stale_or_damaged_is_served(parts, clip, tmp_path):
    video, cache = shutil.copy(clip, tmp_path), FeatureCache(*parts, folder=tmp_path / "cache")
    first = features(cache, video)
    assert torch.equal(features(cache, video, read=never), first)
    os.truncate(next(cache.folder.glob("*/2.safetensors")), 500)
    assert torch.equal(features(cache, video), first)
    assert torch.equal(features(cache, video, read=never), first)
    assert features(cache, video, 1).shape[1] == 6
    write_clip(video, range(100, 160))
    assert not torch.equal(second := features(cache, video), first)
    parts[0].vision_model.post_layernorm.bias.data += 1
    assert not torch.equal(features(FeatureCache(*parts, folder=cache.folder), video), second)


def test_the_least_used_go_and_the_cap_holds(parts, clip, tmp_path):
    cache = FeatureCache(*parts, 2.2e-5, tmp_path)
    for fps in 3, 3.1, 3, 3.2:
        features(cache, clip, fps)
    features(cache, clip, 3, never)
    assert len(list(tmp_path.iterdir())) == 2
    for _ in range(2):  # More than fits.
        assert features(cache, clip, 20).shape[1] == 120
        assert sum(x.stat().st_size for x in tmp_path.glob("*/*")) <= 22_000


def test_a_full_disk_only_turns_the_cache_off(parts, clip, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(feature_cache, "save_file", full)
    assert features(FeatureCache(*parts, folder=tmp_path), clip).shape[1] == 18
