"""Measurements on a random model with the shapes of hierarq-7b, built on the device."""

import time
from typing import Any

import torch
from torch import Tensor

from hierarq_hf import HierarQConfig, HierarQModel
from hierarq_hf.data.recipes import load_recipe
from hierarq_hf.qformer.inputs import PROMPT_INPUTS
from hierarq_hf.qformer.layers import Gate
from hierarq_hf.training.optimizer_and_schedule import make_optimizer
from hierarq_hf.training.trainable_model import add_adapter

from .results import Result
from .small_checks import first_not_finite

PROMPT_TOKENS, ANSWER_TOKENS = 16, 8
WARM_FRAMES, TIMED_FRAMES = 64, 320
GOAL_FRAMES_A_SECOND, GOAL_GIGABYTES = 300, 40


def config_7b(small: bool = False) -> HierarQConfig:
    """The configs' defaults are InstructBLIP-Vicuna-7B's sizes. `small` shrinks every part."""
    sizes = {}
    if small:
        sizes = {"hidden_size": 32, "intermediate_size": 64}
        sizes |= {"num_hidden_layers": 2, "num_attention_heads": 2}
    # The ViT's own default spread is so small that all frames would look alike.
    vision = sizes | {"initializer_range": 0.02} | ({"image_size": 28} if small else {})
    return HierarQConfig(
        vision_config=vision,
        qformer_config=sizes | {"vocab_size": 30523},
        prompt_encoder_config=sizes,
        text_config=sizes | {"vocab_size": 32064},
    )


def random_model(device: torch.device, small: bool) -> Any:
    torch.manual_seed(0)
    with device:  # In float32, or by way of the CPU, it would need 33 GB there.
        model = HierarQModel._from_config(config_7b(small), dtype=torch.bfloat16)
    for module in model.modules():
        if isinstance(module, Gate):  # Open, as after training, so that both streams run.
            torch.nn.init.normal_(module.weight, std=1e-3)
    return model.eval()


def _prompts(rows: int) -> dict[str, Tensor]:
    ids = torch.randint(1000, 2000, (rows, PROMPT_TOKENS))
    return {name: ids if name.endswith("ids") else torch.ones_like(ids) for name in PROMPT_INPUTS}


def _pixels(model: Any, rows: int, frames: int) -> Tensor:
    side = model.config.vision_config.image_size
    return torch.randint(256, (rows, frames, 3, side, side), dtype=torch.uint8)


def reading_speed(device: torch.device, small: bool) -> Result:
    """From resized frames in the CPU's memory to the state, for one question."""
    model = random_model(device, small)
    state = model.start(_prompts(1))
    state = model.step({"pixel_values_videos": _pixels(model, 1, WARM_FRAMES)}, state)
    frames = {"pixel_values_videos": _pixels(model, 1, TIMED_FRAMES)}
    _wait_for(device)
    began = time.perf_counter()
    state = model.step(frames, state)
    _wait_for(device)
    rate = TIMED_FRAMES / (time.perf_counter() - began)
    with torch.no_grad():
        if not model(state=state).logits.isfinite().all():
            return Result("FAILED", "The logits are not finite.")
    goal = "" if small else f" (the goal is {GOAL_FRAMES_A_SECOND} on an H100)"
    return Result("measured", f"{rate:.0f} frames a second{goal}")


def breakfast_memory(device: torch.device, small: bool) -> Result:
    """Two steps, since only the second has the optimiser's state, of two micro-batches each."""
    recipe, model = load_recipe("breakfast"), random_model(device, small)
    model.activation_checkpointing_enable()
    model = add_adapter(model, recipe.lora_rank).train()
    optimizer = make_optimizer(model, recipe)
    rows, frames = recipe.micro_batch_size, recipe.num_frames
    batch = _prompts(rows) | {
        "pixel_values_videos": _pixels(model, rows, frames),
        "labels": torch.randint(1000, 2000, (rows, ANSWER_TOKENS)),
    }
    ragged = torch.ones(rows, frames, dtype=torch.bool)
    ragged[0, frames // 3 :] = False  # The recipe has no padding, but users' own clips do.

    if device.type != "cpu":
        torch.accelerator.reset_peak_memory_stats()
    for _ in range(2):
        for mask in ragged, None:
            with torch.autocast(device.type, torch.bfloat16):
                loss = model(**batch, frame_mask=mask).loss
            loss.backward()
        if broken := first_not_finite(model):
            return Result("FAILED", f"The gradient of {broken} is not finite.")
        optimizer.step()
        optimizer.zero_grad()
    if device.type == "cpu":
        return Result("ok", "gradients are finite; only a GPU's memory is measured")
    used = torch.accelerator.max_memory_allocated() / 1e9
    reserved = torch.accelerator.max_memory_reserved() / 1e9
    goal = "" if small else f" (the goal is under {GOAL_GIGABYTES})"
    return Result("measured", f"peak {used:.1f} GB{goal}; PyTorch reserved {reserved:.1f}")


def _wait_for(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize()
