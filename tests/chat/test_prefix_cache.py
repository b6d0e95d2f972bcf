"""A follow-up goes on from the VLM's cache, and from the pictures that were fetched."""

import gc

import pytest
import torch
from torch.testing import assert_close

from hierarq_hf.chat.read import prefix_cache
from hierarq_hf.chat.read.chat_template import PICTURE, message
from hierarq_hf.chat.record import pictures
from hierarq_hf.video.reading import Clip

from ..tiny_chat import VLMS, load, video

FIRST, SECOND = "What is red?", "Why?"


def ask(parts, frames, *said):
    """Return the answer, its scores, and how many tokens of the prompt the VLM had to read."""
    model, processor = parts
    roles = ["assistant", "user"] * len(said)
    turns = [message("user", PICTURE, said[0]), *map(message, roles, said[1:], strict=False)]
    inputs = processor(text=processor.apply_chat_template(turns, add_generation_prompt=True))
    scores, read = [], []

    def note_length(_module, _args, options):
        read.append(options["input_ids"].shape[1])

    with model.vlm.register_forward_pre_hook(note_length, with_kwargs=True):
        ids = model.generate(
            **inputs, **frames, logits_processor=[lambda _, x: scores.append(x) or x]
        )
    answer = processor.decode(ids[0, inputs["input_ids"].shape[1] :])
    return answer, torch.cat(scores), read[0]


def seen(parts, clip):
    """Every frame scores the same for any question, so that the same pictures are shown."""
    frames = parts[0].with_features(parts[1](videos=clip))
    return frames | {"frame_scores": torch.zeros(frames["frame_mask"].shape)}


@pytest.mark.parametrize("family", VLMS)
def test_a_follow_up_scores_as_if_all_were_read_again(vlms, family):
    parts = load(vlms, family, computed_answers=False)
    frames = seen(parts, video(2))
    answer, _, first_read = ask(parts, frames, FIRST)
    other = seen(parts, video(1, 1).repeat(3, 2))  # Of another shape, which moves Qwen's positions.
    parts[0](**parts[1](text=FIRST), **other)
    _, scores, read = ask(parts, frames, FIRST, answer, SECOND)
    _, expected, whole = ask(parts, seen(parts, video(2)), FIRST, answer, SECOND)
    assert_close(scores, expected, atol=2e-3, rtol=0)
    if family not in ("gemma3", "llava_onevision"):  # One's window slides; one takes no encodings.
        assert read <= whole - first_read


def test_nothing_else_goes_on_from_it(vlms):
    parts = load(vlms, computed_answers=False)
    frames, follow_up = seen(parts, video(2)), (FIRST, "a", SECOND)
    whole = ask(parts, frames, *follow_up)[2]
    assert ask(parts, frames, *follow_up)[2] == whole
    assert ask(parts, frames, FIRST)[2] == ask(parts, frames, "What is rad?")[2]
    ask(parts, frames, FIRST)
    other_second = seen(parts, video(2, 1))
    other_second["frame_pictures"][0][0] = frames["frame_pictures"][0][0]
    assert ask(parts, other_second, *follow_up)[2] == whole
    ask(parts, frames, FIRST)
    with torch.no_grad():
        parts[0].vlm.lm_head.weight.neg_()
    assert ask(parts, frames, *follow_up)[2] == whole
    del frames, other_second
    gc.collect()
    assert not prefix_cache._latest


def test_a_file_is_not_sought_again_and_only_so_many_pictures_are_held(vlms, clip, monkeypatch):
    parts = load(vlms, computed_answers=False)
    frames, seeks, real = seen(parts, clip), [], Clip.pictures_at
    monkeypatch.setattr(Clip, "pictures_at", lambda *x: seeks.append(1) or real(*x))
    ask(parts, frames, FIRST)
    ask(parts, frames, SECOND)
    assert len(seeks) == 1
    monkeypatch.setattr(pictures, "MOST_FETCHED", 2)
    for size in 32, 64:
        for picture in frames["frame_pictures"][0]:
            assert pictures.pixels_of([picture], size)[0].shape[1] == size
    assert len(pictures._fetched) == 2
