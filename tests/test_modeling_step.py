"""The recurrence, with gates open and banks overflowing."""

import copy
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from .reference import reference_outputs
from .tiny import BASE, load, video

PROMPT = "what is the dog doing?"
PROMPTS = [PROMPT, "why?", "who is the man holding a very red ball in the park?"]
ABLATIONS = [
    {"use_entity_modulator": False},
    {"use_scene_modulator": False},
    {"use_entity_stream": False},
    {"use_scene_stream": False},
    {"use_time_encoding": False},
    {"fusion": "concat"},
    {"modulator_output": "text"},
    {"modulator_layers": 1},
    BASE,
    {**BASE, "entity_query_slots": 0},
    {"modulator_output": "text", **BASE},
    {"learned_relevance": True},
    {"learned_relevance": True, "modulator_output": "text"},
    {"learned_relevance": True, "short_video_margin": 0, **BASE},
    *({f"{stream}_visual_rule": "relevance"} for stream in ("entity", "scene")),
    {"use_entity_stream": False, "extra_qformer_layers": 2},
    *({f"entity_{bank}_rule": "merge"} for bank in ("visual", "query")),
    *({f"scene_{bank}_rule": x} for bank in ("visual", "query") for x in ("fifo", "plain_merge")),
    *(
        {f"{stream}_{bank}_slots": size}
        for stream in ("entity", "scene")
        for bank in ("visual", "query")
        for size in (0, 5)
    ),
]


def tensors(value):
    if isinstance(value, torch.Tensor):
        return [value]
    parts = vars(value).values() if dataclasses.is_dataclass(value) else value
    return [x for part in parts if not isinstance(part, bool | None) for x in tensors(part)]


def close(a, b):
    assert_close(a, b, atol=1e-6, rtol=0)  # The time encoding's phases are float32.


def differ(a, b):
    return (a - b).abs().max() > 1e-5


@torch.no_grad()
def next_logits(model, processor, frames, text=PROMPT, **options):
    return model(**processor(videos=frames, text=text, **options)).logits[:, -1]


def assert_equals_reference(model, inputs, state):
    features = model.get_frame_features(inputs["pixel_values_videos"])
    scores = model.score_frames(features, inputs)[0].tolist()
    expected = list(reference_outputs(model, inputs, features[0], scores).values())
    expected = expected[-1:] if model.config.has_hierarchy else expected
    close(outputs(model, state), expected)


def outputs(model, state):
    return [output.values[0, 0] for output in model._read(state)[0]]


@settings(max_examples=12)
@given(
    sizes=st.lists(st.integers(1, 20), min_size=1, max_size=4),
    prompt=st.sampled_from(PROMPTS),
    still=st.booleans(),
)
def test_step_equals_the_reference_loop_however_frames_are_chunked(loaded, sizes, prompt, still):
    model, processor = loaded
    frames = video(sum(sizes))
    if still:  # Identical frames tie in every merge.
        frames[3:] = frames[-1]
    state = model.start(processor(text=prompt))
    for part in np.split(frames, np.cumsum(sizes)[:-1]):
        state = model.step(processor(videos=part), state)
    assert_equals_reference(model, processor(videos=frames, text=prompt), state)


@pytest.mark.parametrize("source", ["blip", "vicuna"])
@pytest.mark.parametrize("ablation", ABLATIONS, ids=str)
def test_an_ablation_equals_the_reference_and_changes_the_output(root, source, ablation):
    model, processor = load(root, source, chunk_frames=4, **ablation)
    full, _ = load(root, source)
    shared = {k: v for k, v in full.state_dict().items() if k in model.state_dict()}
    model.load_state_dict(shared, strict=False)  # So that only the ablation differs.
    inputs = processor(videos=video(11), text=PROMPT, fps=0.2)  # Past the first half minute.
    assert_equals_reference(model, inputs, model.step(inputs, model.start(inputs)))
    assert differ(*(next_logits(x, processor, video(11), fps=0.2) for x in (model, full)))

    (name, value), *_ = ablation.items()
    if name.endswith(("_slots", "_rule")):  # A bank's settings matter only once it has frames.
        close(*(next_logits(x, processor, video(1)) for x in (model, full)))
    if name.endswith("_slots"):
        stream, bank, _ = name.split("_")
        memory = getattr(model.step(inputs, model.start(inputs)), stream).memory
        banks = [memory.visual] if bank == "visual" else memory.queries
        assert all(x.tokens.shape[2] == value + 1 for x in banks) and (banks or not value)


@pytest.mark.parametrize(
    "config",
    [{}, BASE, {"fusion": "concat"}, {"modulator_output": "text"}, {"learned_relevance": True}],
    ids=str,
)
def test_a_padded_batch_equals_its_rows_alone(root, kind, config):
    model, processor = load(root, kind, chunk_frames=4, **config)
    videos, answers = [video(13, 1), video(1, 2), video(6, 3)], ["a", "the red ball", "dog"]
    batch = processor(videos=videos, text=PROMPTS, text_target=answers)
    output, ids = model(**batch), model.generate(**batch, max_new_tokens=5)
    total = 0
    for row, (frames, text, answer) in enumerate(zip(videos, PROMPTS, answers, strict=True)):
        inputs = processor(videos=frames, text=text, text_target=answer)
        alone, count = model(**inputs), inputs["labels"].shape[1]
        logits = output.logits[row, -batch["labels"].shape[1] :][:count]
        assert_close(logits, alone.logits[0, -count:], atol=1e-4, rtol=0)  # Norms are float32.
        alone_ids = model.generate(**inputs, max_new_tokens=5)[0]
        assert ids[row, : len(alone_ids)].tolist() == alone_ids.tolist()
        total += alone.loss * count
    assert_close(output.loss, total / (batch["labels"] >= 0).sum(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("gates_open", [True, False])
@pytest.mark.parametrize("banks", [{}, BASE], ids=str)
def test_prompts_may_share_one_video(root, gates_open, banks):
    model, processor = load(root, "blip", gates_open, chunk_frames=4, **banks)
    alone = [next_logits(model, processor, video(9), text) for text in PROMPTS]
    close(next_logits(model, processor, video(9), PROMPTS), torch.cat(alone))


@pytest.mark.parametrize("opened", ["", "entity_modulator", "scene_modulator", "hierarchy"])
def test_skipping_what_closed_gates_discard_changes_nothing(root, opened):
    model, processor = load(root, "blip", gates_open=False)
    weights = load(root, "blip")[0].state_dict()
    model.load_state_dict(
        {k: v for k, v in weights.items() if opened and opened in k}, strict=False
    )
    inputs = processor(videos=video(9), text=PROMPT)
    quick, whole = (model.step(inputs, model.start(inputs, x)) for x in (False, True))
    close(outputs(model, quick), outputs(model, whole))
    assert (quick.entity is not None) == (opened == "hierarchy")
    assert (quick.scene.text is not None) == (opened == "scene_modulator")


@pytest.mark.parametrize(
    ("opened", "config", "expected"),
    [
        (("entity_modulator", "hierarchy"), {}, True),
        (("entity_modulator",), {}, False),
        (("hierarchy",), {}, False),
        (("entity_modulator",), {"fusion": "concat"}, True),
        (("entity_modulator",), {"use_scene_stream": False}, True),
        (("hierarchy",), {"modulator_output": "text"}, True),
        (("hierarchy",), {"use_entity_modulator": False}, False),
        (("scene_modulator",), {"use_entity_stream": False}, False),
    ],
    ids=str,
)
def test_reads_nouns_says_whether_nouns_change_the_answer(root, opened, config, expected):
    model, processor = load(root, "blip", gates_open=False, **config)
    weights = load(root, "blip", **config)[0].state_dict()
    weights = {name: x for name, x in weights.items() if any(part in name for part in opened)}
    model.load_state_dict(weights, strict=False)
    logits = [next_logits(model, processor, video(3), entities=x) for x in (["dog"], [])]
    assert model.reads_nouns == differ(*logits) == expected


def test_no_call_affects_another(loaded):
    model, processor = loaded
    alone = next_logits(model, processor, video(7))
    state = model.step(processor(videos=video(9, 1)), model.start(processor(text=PROMPTS)))
    before = copy.deepcopy(state)
    model.step(processor(videos=video(5, 2)), state)
    model.generate(state=state, max_new_tokens=3, num_beams=2)
    with pytest.raises(ValueError, match="3 prompts, but there are 2 videos"):
        model.step(processor(videos=[video(2), video(3)]), state)
    assert all(map(torch.equal, tensors(state), tensors(before), strict=True))
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda n: next_logits(model, processor, video(n)), [12, 7, 9]))
    assert torch.equal(results[1], alone)
    with pytest.raises(dataclasses.FrozenInstanceError):
        state.scene = None


def test_the_state_stops_growing_and_holds_no_graph(loaded):
    model, processor = loaded
    state, sizes = model.start(processor(text=PROMPT)), []
    for seed in range(10):  # Without `torch.no_grad()`, as a user would write it.
        state = model.step(processor(videos=video(4, seed)), state)
        sizes.append(sum(x.untyped_storage().nbytes() for x in tensors(state)))
    assert len(set(sizes[1:])) == 1
    assert not any(x.requires_grad for x in tensors(state))
    assert state.scene.memory.visual.weight.sum(2).unique().tolist() == [40]
    assert state.entity.memory.visual.start[0, 0].tolist() == [37_000, 38_000, 39_000]


def test_the_prompt_its_nouns_order_time_and_an_early_frame_all_matter(loaded):
    frames, changed = video(30), video(30)
    changed[0] = 0
    usual = next_logits(*loaded, frames)
    assert differ(usual, next_logits(*loaded, frames, "who is the dog running?"))
    assert differ(usual, next_logits(*loaded, frames, entities=["cat"]))
    assert differ(usual, next_logits(*loaded, frames[[*range(28, -1, -1), 29]]))
    assert differ(usual, next_logits(*loaded, frames, fps=2))
    assert differ(usual, next_logits(*loaded, changed))
    close(usual, next_logits(*loaded, frames, entities=["dog"]))


def test_only_the_merged_banks_remember_the_beginning(root):
    fifo = {"scene_visual_rule": "fifo", "scene_query_rule": "fifo"}
    frames, changed = video(30), video(30)
    changed[0] = 0
    forgetful = load(root, "blip", **fifo)
    close(next_logits(*forgetful, frames), next_logits(*forgetful, changed))


def test_a_prompt_without_nouns_leaves_the_entity_features_alone(loaded):
    model, processor = loaded
    inputs = processor(videos=video(2), text=["why?", PROMPT])
    bank = model.step(inputs, model.start(inputs)).entity.memory.visual.tokens.transpose(1, 2)
    features = model.get_frame_features(inputs["pixel_values_videos"])[0]
    assert torch.equal(bank[0], features)
    assert differ(bank[1], features)


def test_misuse_is_named(loaded):
    model, processor = loaded
    state = model.start(processor(text=PROMPT))
    with pytest.raises(ValueError, match="No frame"):
        model.generate(state=state)
    with pytest.raises(ValueError, match="other prompts"):
        model.generate(state=state, **processor(videos=video(2), text="why?"))
    with pytest.raises(ValueError, match="uint8"):
        model.step({"pixel_values_videos": torch.zeros(1, 2, 3, 16, 16)}, state)
    with pytest.raises(ValueError, match="qformer_input_ids"):
        model.start(processor.tokenizer([PROMPT], return_tensors="pt"))
    with pytest.raises(ValueError, match="answer alone"):
        model(**processor(videos=video(2), text=PROMPT), labels=torch.tensor([[-100, 5]]))
