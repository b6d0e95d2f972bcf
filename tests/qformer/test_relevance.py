"""Probes, scores and evidence."""

import json
import math

import peft
import pytest
import torch
import transformers as tf
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hierarq_hf import HierarQModel, find_moments, read_frames
from hierarq_hf.memory import Chunk
from hierarq_hf.qformer.relevance.probes import probe_from_description, probe_from_question
from hierarq_hf.questions.tidying import tidy
from hierarq_hf.shared.evidence import BEST_FRAMES, keep_best, spans_by_relevance
from hierarq_hf.training.trainable_model import add_adapter

from ..tiny import BASE, load, video

QUESTIONS = ["what is the dog doing?", "who is holding a red ball?", "describe it"]


@pytest.mark.parametrize(
    ("question", "text", "lean"),
    [
        ("who is riding a horse?", "is this someone riding a horse?", 0),
        ("  WHO  is riding a horse", "is this someone riding a horse?", 0),
        ("Question: what chews a bone? Short answer:", "is this something chews a bone?", 0),
        ("What’s the dog doing in this video?", "is this the dog?", 0),
        ("who is doing a trick?", "is this someone doing a trick?", 0),
        ("what are children playing?", "is this children playing?", 0),
        ("how many men are dancing?", "is this men dancing?", 0),
        ("what color is the car at the end of the video?", "is this the car?", 1),
        ("what is at the end of the road?", "is this something at the end of the road?", 0),
        ("what happens first?", "", -1),
        ("is the man still there at the end?", "", 1),
        ("who was singing just now?", "is this someone singing?", 1),
        ("is there a dog until now?", "is there a dog?", 0),
        ("what is the last thing shown?", "", 1),
        ("who is on the first floor?", "is this someone on the first floor?", 0),
        ("when did the cat last eat?", "is this the cat last eat?", 0),
        ("Question: what is the dog doing Short answer:", "is this the dog?", 0),
        ("In the kitchen, what is Mr. Li slicing?", "is this mr li slicing in the kitchen?", 0),
        ("In this video, who is singing?", "is this someone singing?", 0),
        ("who is at the main door?", "is this someone at the main door?", 0),
        ("Can you see a dog?", "is there a dog?", 0),
        ("what is the activity in the video?", "", 0),
        ("what is the mood of the movie?", "", 0),
        ("what is he doing?", "", 0),
        ("what happens at 1:30?", "", 0),
        ("is there a dog?", "is there a dog?", 0),
        ("is it raining?", "", 0),
        ("is there always a dog?", "", 0),
        ("what is the video about?", "", 0),
        ("what does the video describe?", "", 0),
        ("what is the main activity?", "", 0),
        ("a video of", "", 0),
        ("Describe what the dog does.", "", 0),
        ("视频里有什么?", "", 0),
        ("?", "", 0),
    ],
)
def test_probes(question, text, lean):
    assert probe_from_question(question) == (text, lean, text.startswith("is there"))


def test_a_description_becomes_a_probe():
    made = map(probe_from_description, ["can of beer.", "is the door open", "Who is singing?"])
    assert list(made) == ["is this can of beer?", "is the door open?", "is this someone singing?"]


def test_a_question_typed_carelessly_is_tidied():
    assert tidy("  What is   the\tdog doing ") == "What is the dog doing?"
    assert [tidy(x) for x in ("a video of", "who? Answer", "Why.")] == [
        "a video of",
        "who? Answer",
        "Why.",
    ]


def test_a_score_is_the_sources_answer_to_the_probe_on_that_frame_alone(root, kind):
    model, processor = load(root, kind, gates_open=False, chunk_frames=2, **BASE)
    frames = video(3)
    inputs = model.with_features(processor(videos=frames, text=QUESTIONS))
    scores = model.score_frames(inputs["frame_features"], inputs)
    for row, question in enumerate(QUESTIONS[:2]):
        alone = processor(videos=list(frames[:, None]), text=probe_from_question(question).text)
        yes, no = model(**alone).logits[:, -1, inputs["probe_answer_ids"][row]].detach().T
        assert_close(scores[row], (yes - no).float(), atol=1e-4, rtol=0)
    assert scores[:2].std(1).min() > 1e-4 and not scores[2].any()
    assert torch.equal(model.score_frames(inputs["frame_features"], model.start(inputs)), scores)
    without_probes = model.start(processor(text=["describe it", "a video of"]))
    assert model.score_frames(inputs["frame_features"], without_probes).tolist() == [[0] * 3] * 2


def test_only_blip_converts_to_relevance_and_prompts_without_probes_get_the_papers_rule(root):
    where = {"prompt_encoder": root / "bert"}
    configs = [HierarQModel.from_pretrained(root / x, **where).config for x in ("blip", "vicuna")]
    assert [x.scene_visual_rule for x in configs] == ["relevance", "merge"]
    ours, processor = load(root, "blip", **BASE)
    papers, _ = load(root, "blip", scene_query_slots=0)
    inputs = processor(videos=video(40), text=QUESTIONS)
    change = (ours(**inputs).logits - papers(**inputs).logits).abs().amax((1, 2))
    assert change[2] < 1e-9 < change[:2].min()


@pytest.mark.parametrize("loader", ["peft", "auto", "merged"])
def test_training_never_changes_the_scores(root, kind, tmp_path, loader):
    model, processor = load(
        root, kind, gates_open=False, dtype=torch.float32, copy_scorer=False, **BASE
    )
    model.save_pretrained(tmp_path / "base")
    inputs = model.with_features(processor(videos=video(6), text=QUESTIONS[0], text_target="dog"))
    before = model.score_frames(inputs["frame_features"], inputs)
    tuned = add_adapter(HierarQModel.from_pretrained(tmp_path / "base"), 4).train()
    optimizer = torch.optim.AdamW(tuned.parameters(), 0.01)
    for _ in range(2):
        tuned(**inputs).loss.backward()
        optimizer.step()
    expected = tuned.eval()(**inputs).logits
    assert (expected - model(**inputs).logits).abs().max() > 0.01
    (tuned.merge_and_unload() if loader == "merged" else tuned).save_pretrained(tmp_path / "out")
    if loader == "peft":
        base = HierarQModel.from_pretrained(tmp_path / "base")
        again = peft.PeftModel.from_pretrained(base, tmp_path / "out")
    else:
        again = tf.AutoModel.from_pretrained(tmp_path / "out", copy_scorer=False)
    assert_close(again.score_frames(inputs["frame_features"], inputs), before)
    assert_close(again(**inputs).logits, expected, atol=1e-4, rtol=0)


def test_an_adapter_of_format_1_gets_the_base_that_it_was_trained_on(root, tmp_path):
    where = {"prompt_encoder": root / "bert"}
    add_adapter(HierarQModel.from_pretrained(root / "blip", **where), 2).save_pretrained(tmp_path)
    for settings, banks in ({}, ("merge", 10)), ({"format_version": 2}, ("relevance", 0)):
        (tmp_path / "hierarq_settings.json").write_text(json.dumps(settings))
        config = HierarQModel.from_pretrained(tmp_path, **where).config
        assert (config.scene_visual_rule, config.scene_query_slots) == banks


def read(model, processor, text, frames=40, scores=None):
    inputs = processor(videos=video(frames), text=text)
    return model.step({**inputs, "frame_scores": scores}, model.start(inputs))


def test_given_scores_steer_the_answer_and_are_the_evidence(root):
    model, processor = load(root, "blip", gates_open=False, **BASE)
    scores = torch.full((1, 40), -30.0)
    scores[0, 15:18], scores[0, 39] = torch.tensor([29.5, 30, 29.2]), 28
    state = read(model, processor, QUESTIONS[0], scores=scores)
    assert [span[:2] for span in model.evidence(state)[0]] == [(15, 18), (39, 39)]
    scores[0, [15, 17, 39]] = -30
    logits = model(state=read(model, processor, QUESTIONS[0], scores=scores)).logits
    assert_close(logits, model(**processor(videos=video(40)[16:17], text=QUESTIONS[0])).logits)


def test_only_a_sure_frame_sways_a_question_of_yes_or_no(root):
    model, processor = load(root, "blip", gates_open=False, **BASE)
    scores, question = torch.linspace(-9, 2.9, 40)[None], "is there a dog?"
    state = read(model, processor, question, scores=scores)
    papers = model(**processor(videos=video(40), text=question, probes="")).logits
    assert_close(model(state=state).logits, papers, atol=1e-4, rtol=0)
    assert model.evidence(state)[0][0].end == 39
    scores[0, 16] = 60
    logits = model(state=read(model, processor, question, scores=scores)).logits
    assert_close(logits, model(**processor(videos=video(40)[16:17], text=question)).logits)


@pytest.mark.parametrize(
    ("question", "time"), [("what happens first?", 0), ("what happens last?", 39)]
)
def test_words_of_time_lean_to_the_beginning_or_the_end(root, question, time):
    model, processor = load(root, "blip", **BASE)
    start, end, _ = model.evidence(read(model, processor, question))[0][0]
    assert start <= time <= end < start + 5


def test_without_scores_the_evidence_is_where_attention_went(loaded):
    model, processor = loaded
    together = model.evidence(read(model, processor, QUESTIONS))
    for question, spans in zip(QUESTIONS, together, strict=True):
        assert_close(
            torch.tensor(spans), torch.tensor(model.evidence(read(model, processor, question))[0])
        )
        assert sum(span.score for span in spans) == pytest.approx(1)  # All four slots.
        assert spans == sorted(spans, key=lambda span: -span.score) and spans[0].score > 0.2501
        starts, ends, _ = zip(*sorted(spans), strict=True)
        assert (starts[0], *ends) == (0, *starts[1:], 39)


@given(scores=st.lists(st.integers(-6, 6), min_size=1, max_size=80), size=st.integers(1, 20))
def test_evidence_is_bounded_apart_and_the_same_however_frames_are_chunked(scores, size):
    def spans(size):
        moments = None
        for part in torch.arange(len(scores))[None].split(size, 1):
            frames = Chunk(None, torch.ones(*part.shape, 1, dtype=torch.bool), 1000 * part)
            moments = keep_best(moments, frames, torch.tensor(scores).float()[part] / 2)
        assert moments.score.shape[1] <= BEST_FRAMES
        return spans_by_relevance(moments, 0, 1000 * (len(scores) - 1))

    found = spans(size)
    assert found == spans(100) == sorted(found, key=lambda span: -span.score)
    assert found[0].start <= scores.index(max(scores)) <= found[0].end
    ordered = sorted(found)
    assert all(a.end <= b.start for a, b in zip(ordered, ordered[1:], strict=False))


def test_find_lists_runs_of_yes_that_reach_the_threshold(loaded, clip, monkeypatch):
    model, processor = loaded
    scores = torch.tensor([[3.0, 0.5, -1, 0.5, -1, 4]])
    monkeypatch.setattr(model, "score_frames", lambda *_: scores)
    spans = find_moments(model, processor, read_frames(clip), "a dog")
    assert spans == [
        (5, 5, pytest.approx(1 / (1 + math.exp(-4)))),
        (0, 2, pytest.approx(0.9526, abs=1e-4)),
    ]
    assert find_moments(model, processor, read_frames(clip), "a dog", 0.99) == []
