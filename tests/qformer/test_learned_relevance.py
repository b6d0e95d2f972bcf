"""The scene modulator's own scores. test_modeling_step.py holds them to the reference loop."""

import json

import pytest
import torch
from torch.testing import assert_close

from hierarq_hf import HierarQModel, LiveStream, answer_questions, read_frames
from hierarq_hf.configuration_hierarq import FORMAT_VERSION

from ..tiny import BASE, load, video

QUESTIONS = ["what is the dog doing?", "is there a red ball?", "describe it"]
ALONE = {"learned_relevance": True}
WITH_PROBES = {"learned_relevance": True, "short_video_margin": 0, **BASE}
BOTH_WAYS = pytest.mark.parametrize("config", [ALONE, WITH_PROBES], ids=["alone", "with probes"])


def head(model):
    return model.scene_modulator.relevance.looks_for.weight


def read(model, inputs, **options):
    return model.step(inputs, model.start(inputs, **options))


def batch(processor):
    videos = [video(9), video(6, 1), video(1, 2)]
    return processor(videos=videos, text=QUESTIONS, text_target=["a dog", "red", "a cat"])


@pytest.mark.parametrize("banks", [{}, BASE], ids=["the paper's banks", "hierarq-base's"])
@pytest.mark.parametrize("differentiable", [False, True])
def test_a_converted_model_answers_as_it_does_without(root, kind, banks, differentiable):
    without, processor = load(root, kind, gates_open=False, **banks)
    model, _ = load(root, kind, gates_open=False, learned_relevance=True, **banks)
    inputs = processor(videos=video(12), text=QUESTIONS)
    expected, state = (read(x, inputs, differentiable=differentiable) for x in (without, model))
    assert_close(model(state=state).logits, without(state=expected).logits)
    assert_close(model.evidence(state), without.evidence(expected))
    assert (model.scorer is None) == (not banks)  # Only probes need the frozen copy.


@BOTH_WAYS
def test_every_kind_of_question_teaches_it_from_zero_on_a_short_clip(root, kind, config):
    model, processor = load(root, kind, gates_open=False, **config)
    for question in QUESTIONS:
        loss = model(**processor(videos=video(8), text=question, text_target="dog")).loss
        (gradient,) = torch.autograd.grad(loss, head(model))
        assert gradient.isfinite().all() and gradient.abs().max() > 1e-7


@BOTH_WAYS
def test_its_gradient_is_the_losses_slope_through_merges_and_padding(root, config):
    model, processor = load(root, "blip", chunk_frames=4, **config)
    inputs, step = batch(processor), 1e-6
    (gradient,) = torch.autograd.grad(model(**inputs).loss, head(model))
    losses = []
    with torch.no_grad():
        for change in step, -2 * step:
            head(model).add_(change * gradient / gradient.norm())
            losses.append(model(**inputs).loss.item())
    assert (losses[0] - losses[1]) / (2 * step) == pytest.approx(gradient.norm().item(), rel=1e-3)


@BOTH_WAYS
def test_checkpointing_and_mixed_precision_keep_the_gradient(root, kind, config):
    gradients = []
    for checkpointing in False, True:
        model, processor = load(root, kind, dtype=torch.float32, chunk_frames=2, **config)
        if checkpointing:
            model.activation_checkpointing_enable()
        torch.manual_seed(0)
        with torch.autocast("cpu", torch.bfloat16):
            loss = model.train()(**batch(processor)).loss
        loss.backward()
        assert all(x.grad.isfinite().all() for x in model.parameters() if x.requires_grad)
        gradients.append(head(model).grad)
    assert_close(*gradients)


def test_the_frame_that_it_scores_best_is_kept_and_is_the_evidence(root):
    model, processor = load(root, "blip", gates_open=False, scene_query_slots=0, **ALONE)
    with torch.no_grad():
        head(model).normal_(std=1e5, generator=torch.Generator().manual_seed(0))
    frames = video(40)
    for question in QUESTIONS:
        alone = processor(videos=list(frames[:, None]), text=question)
        best = int(read(model, alone).moments.score.argmax())
        state = read(model, processor(videos=frames, text=question))
        assert model.evidence(state)[0][0].start == best
        assert_close(model(state=state).logits[0], model(**alone).logits[best], atol=1e-4, rtol=0)


@BOTH_WAYS
def test_commands_and_saved_streams_answer_as_the_model_does(root, config, clip, tmp_path):
    model, processor = load(root, "blip", dtype=torch.float32, **config)
    state = read(model, processor(videos=clip, text=QUESTIONS, fps=3))
    frames = list(read_frames(clip, 3))
    stream = LiveStream(model, processor, QUESTIONS)
    stream.add_frames(frames[:7])
    stream.save(tmp_path / "stream")
    stream = LiveStream.load(tmp_path / "stream", model, processor)
    stream.add_frames(frames[7:])
    at_once = answer_questions(model, processor, frames, QUESTIONS, max_new_tokens=1)
    for answers in at_once, stream.answers(max_new_tokens=1).values():
        assert_close([x.evidence for x in answers], model.evidence(state), atol=1e-3, rtol=0)


def test_a_stream_is_refused_under_another_margin(root, tmp_path):
    model, processor = load(root, "blip", **BASE)
    LiveStream(model, processor, QUESTIONS).save(tmp_path / "stream")
    model.config.short_video_margin = 0
    with pytest.raises(ValueError, match="another model"):
        LiveStream.load(tmp_path / "stream", model, processor)


def test_an_older_checkpoint_gains_it_at_zero_and_is_saved_in_todays_format(checkpoints, tmp_path):
    model = HierarQModel.from_pretrained(checkpoints["vicuna"], format_version=2, **ALONE)
    assert not head(model).any() and head(model).requires_grad
    model.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "config.json").read_text())["format_version"] == FORMAT_VERSION


@pytest.mark.parametrize(
    "config",
    [{"use_scene_modulator": False}, {"scene_visual_rule": "fifo"}, {"scene_visual_slots": 0}],
    ids=str,
)
def test_it_is_refused_where_it_could_do_nothing(root, config):
    with pytest.raises(Exception, match="learned_relevance needs"):
        load(root, "blip", **ALONE, **config)
