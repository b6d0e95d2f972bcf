"""What commands do to be quick: inexact glances, and another attention."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants
from torch.testing import assert_close

from hierarq_hf.chat.loading import GLANCER
from hierarq_hf.chat.read import cpu_attention
from hierarq_hf.chat.record import glances
from hierarq_hf.families.chat import SHORTCUTS

from ..clips import picture, write_clip
from ..tiny_chat import VLMS, load, video

EXACT = "--set", "glance_size=None", "--set", "glance_reuse=0"


@pytest.fixture
def glanced_by(run_with_default_model, tmp_path, monkeypatch):
    """Runs a command on a still video of 4 seconds, and returns the side of each glance."""
    config = Path("hierarq-chat/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"glance_source": GLANCER}))
    write_clip(tmp_path / "still.mp4", store=lambda _: picture(0))
    monkeypatch.setitem(SHORTCUTS, "glance_size", 12)
    monkeypatch.setattr(constants, "HF_HOME", str(tmp_path))
    monkeypatch.delenv("HIERARQ_DTYPE")
    sides, real = [], glances.glance_at

    def glance_at(glancer, frames, device):
        sides.extend(len(frame.image) for frame in frames)
        return real(glancer, frames, device)

    def run(command, *arguments):
        sides.clear()
        status, _, errors = run_with_default_model(command, "still.mp4", *arguments)
        assert status == 0, errors
        return list(sides)

    monkeypatch.setattr(glances, "glance_at", glance_at)
    return run


def test_each_command_takes_its_shortcuts_and_shares_glances_with_those_that_take_the_same(
    glanced_by,
):
    assert glanced_by("ask", "Why?") == [12]
    assert glanced_by("search", "a dog") == [16]
    assert glanced_by("find", "a dog") == glanced_by("index") == glanced_by("chapters") == []
    assert glanced_by("ask", "Why?", *EXACT) == [16] * 4
    assert glanced_by("watch", "Why?") == [16] * 4


@pytest.mark.parametrize("settings", [(), EXACT], ids=["by default", "exact"])
def test_an_answer_rests_on_the_same_glances_whatever_was_indexed(glanced_by, settings):
    assert glanced_by("index", *settings)
    assert glanced_by("ask", "Why?") == [12]


def test_float32_and_another_siglip_are_exact(glanced_by, chat_checkpoint):
    for command in "ask", "search":
        assert glanced_by(command, "Why?", "--dtype", "float32", "--cache-gb", 0) == [16] * 4
    shutil.copy(chat_checkpoint / "config.json", "hierarq-chat")
    assert glanced_by("ask", "Why?") == [16] * 4


@pytest.mark.parametrize("family", VLMS)
def test_attention_by_head_gives_the_vlms_own_logits(vlms, family, monkeypatch):
    model, processor = load(vlms, family)
    inputs = processor(videos=video(3), text="What is red?")
    expected, calls, real = model(**inputs).logits, [], cpu_attention.attend_by_head
    monkeypatch.setattr(
        cpu_attention, "attend_by_head", lambda *x, **y: calls.append(1) or real(*x, **y)
    )
    cpu_attention.use_in_vision_tower(model.vlm)
    assert_close(model(**inputs).logits, expected, atol=1e-3, rtol=0)
    assert calls and model.vlm.config.get_text_config()._attn_implementation == "sdpa"


def test_attention_by_head_heeds_a_mask():
    query, key, value = torch.randn(3, 1, 2, 5, 4, generator=torch.manual_seed(0))
    mask = (torch.arange(5) < 3).expand(1, 1, 5, 5)
    found, _ = cpu_attention.attend_by_head(
        SimpleNamespace(is_causal=False), query, key, value, mask
    )
    expected = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask)
    assert_close(found, expected.transpose(1, 2))
