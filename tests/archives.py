"""Folders of videos from the scripted world, with a cache of their own."""

import json

import pytest
from huggingface_hub import constants

from hierarq_hf import Glancer, HierarQChatModel
from hierarq_hf.chat.record import glances
from hierarq_hf.storage import feature_cache

from . import scripted
from .clips import write_clip

VIDEOS = {
    "a.mp4": [("road", 4), ("dog", 5), ("road", 12), ("dog", 2), ("cat", 3)],
    "b.mp4": [("field", 6), ("tree", 6)],
    "day 2/c.mkv": [("river", 3), ("boat", 4), ("cat", 13)],
}


def write_scenes(path, *scenes):
    path.parent.mkdir(parents=True, exist_ok=True)
    shown = scripted.footage(*scenes)
    frames = iter([shown[0], *shown])  # The first only gives the size.
    ticks = range(0, 10 * len(shown), 10)
    return write_clip(path, ticks, store=lambda _: next(frames).image)


def lines(out):
    return [json.loads(line) for line in out.splitlines()]


@pytest.fixture
def run(run_with_default_model, tmp_path, monkeypatch):
    """Runs commands in an empty folder, with an empty cache and a tiny default model."""
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(feature_cache, "SETTLED", 0)
    return run_with_default_model


@pytest.fixture
def looks(run, monkeypatch):
    """Scripts the senses of every model that is loaded, and gets an entry for each look."""
    scripted.install(monkeypatch, Glancer)
    return scripted.install(monkeypatch, HierarQChatModel)


@pytest.fixture
def glanced(looks, monkeypatch):
    """Gets an entry for each frame that is glanced at."""
    frames, real = [], glances.glance_at

    def glance_at(glancer, chunk, device):
        frames.extend(chunk)
        return real(glancer, chunk, device)

    monkeypatch.setattr(glances, "glance_at", glance_at)
    return frames


@pytest.fixture
def folder(looks, tmp_path):
    for name, scenes in VIDEOS.items():
        write_scenes(tmp_path / "videos" / name, *scenes)
    return (tmp_path / "videos").relative_to(tmp_path)
