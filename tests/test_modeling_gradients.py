import pytest
import torch
from torch.testing import assert_close

from .tiny import BASE, load, video


def batch(processor):
    videos, prompts = [video(9), video(4, 1)], ["what is the dog doing?", "who is a man?"]
    return processor(videos=videos, text=prompts, text_target=["running", "a cat"])


def frame_gradients(model, inputs):
    features = model.get_frame_features(inputs.pop("pixel_values_videos")).requires_grad_()
    model(**inputs, frame_features=features).loss.backward()
    return features.grad.flatten(2).any(2).tolist()


def test_from_closed_gates_every_trainable_tensor_moves_and_the_loss_falls(root, kind):
    model, processor = load(root, kind, gates_open=False, dtype=torch.float32)
    inputs, before = batch(processor), {k: v.clone() for k, v in model.named_parameters()}
    optimiser = torch.optim.Adam(model.parameters(), 1e-3)
    first = model(**inputs).loss
    for _ in range(6):  # Without dropout, whose noise is more than these few steps gain.
        optimiser.zero_grad()
        model(**inputs).loss.backward()
        optimiser.step()
    assert model(**inputs).loss < first
    model.train()
    assert not model.vision_model.training and not model.prompt_encoder.training
    for name, tensor in model.named_parameters():
        frozen = name.startswith(("vision_model", "prompt_encoder", "language_model"))
        idle = "layers.2.text_feed_forward" in name or name.endswith("key.bias")
        assert tensor.requires_grad == (not frozen and not idle)
        assert torch.equal(tensor, before[name]) != tensor.requires_grad, name


@pytest.mark.parametrize(("limit", "reached"), [(None, [9, 4]), (3, [3, 3])])
def test_gradients_reach_every_remembered_frame_or_each_rows_last_few(root, limit, reached):
    model, processor = load(root, "blip", chunk_frames=2, gradient_frames=limit)
    expected = [
        [length - count <= frame < length for frame in range(9)]
        for length, count in zip([9, 4], reached, strict=True)
    ]
    assert frame_gradients(model, batch(processor)) == expected
    plain, _ = load(root, "blip")
    assert_close(model(**batch(processor)).loss, plain(**batch(processor)).loss)


def test_checkpointing_over_time_saves_memory_and_keeps_the_gradients(root, kind):
    def run(checkpointing):
        model, processor = load(root, kind, chunk_frames=2)
        if checkpointing:
            model.activation_checkpointing_enable()
        torch.manual_seed(0)
        saved = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: saved.append(x.nbytes) or x, lambda x: x
        ):
            loss = model.train()(**batch(processor)).loss
        loss.backward()
        return sum(saved), {k: v.grad for k, v in model.named_parameters() if v.requires_grad}

    (plain_bytes, plain), (bytes_kept, gradients) = run(False), run(True)
    assert_close(gradients, plain)
    assert bytes_kept < plain_bytes / 3


def test_mixed_precision_gives_finite_gradients(root, kind):
    model, processor = load(root, kind, dtype=torch.float32, chunk_frames=3)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.train()(**batch(processor)).loss
    loss.backward()
    assert all(x.grad.isfinite().all() for x in model.parameters() if x.requires_grad)


@pytest.mark.parametrize(
    "config",
    [
        {},
        BASE,
        {"learned_relevance": True},
        {"learned_relevance": True, "short_video_margin": 0, **BASE},
        {"gradient_frames": 3},
        {"modulator_output": "text"},
        {"chunk_frames": 1},
    ],
    ids=str,
)
def test_no_attention_is_left_without_a_key(root, kind, config, monkeypatch):
    """A GPU's fused kernels can give such a row infinite gradients, though a CPU's don't."""
    attend, blind_rows = torch.nn.functional.scaled_dot_product_attention, []

    def watched(query, key, value, attn_mask=None, *args, **kwargs):
        if attn_mask is not None:
            visible = attn_mask if attn_mask.dtype == torch.bool else attn_mask > -1e4
            blind_rows.append(int((~visible.any(-1)).sum()))
        return attend(query, key, value, attn_mask, *args, **kwargs)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    model, processor = load(root, kind, dtype=torch.float32, **{"chunk_frames": 3, **config})
    with torch.autocast("cpu", torch.bfloat16):
        model.train()(**batch(processor))
        model.eval().generate(**batch(processor), max_new_tokens=2)
    assert set(blind_rows) == {0}
