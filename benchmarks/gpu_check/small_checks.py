"""Checks on the tests' small random models, with gates open and banks that overflow."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.training.optimizer_and_schedule import make_optimizer
from hierarq_hf.training.trainable_model import add_adapter, trained_tensors
from hierarq_hf.training_settings import Recipe
from tests import clips, tiny, tiny_chat, tiny_parts

from .results import Result, verdict

# None asks for a summary, for which rounding may choose between two frames that are as typical.
QUESTIONS = ["what is the dog doing?", "who is the man holding a red ball?", "is the cat red?"]
ANSWERS = ["a ball", "man", "the red cat"]
LENGTHS = 21, 1, 9  # Frames. The batch is ragged, and takes several chunks.
TOLERANCE = 1e-3  # Of the largest value. Float32 kernels differ in the order of their sums.
STEPS, RATE = 20, 3e-3
LEAST_FALL = 0.05  # Of the loss. A frozen random language model can't be steered much further.

# By the name of each checkpoint, its source and its settings.
PAPER_MODELS = {
    "Vicuna": ("vicuna", {}),
    "Flan-T5": ("t5", {}),
    "BLIP": ("blip", tiny.BASE | {"learned_relevance": True, "short_video_margin": 0}),
}
PARTS, CHAT = "SigLIP and Qwen", "SmolVLM"


def write_checkpoints(folder: Path) -> None:
    tiny.write_bert(folder / "bert")
    for name, (kind, settings) in PAPER_MODELS.items():
        tiny.write_source(kind, folder / kind)
        for part in tiny.load(folder, kind, dtype=torch.float32, chunk_frames=8, **settings):
            part.save_pretrained(folder / "checkpoints" / name)
    tiny.write_bert(folder / "parts/bert")
    tiny_parts.write_parts(folder / "parts")
    model, processor = tiny_parts.load(folder / "parts", "siglip", "qwen", torch.float32)
    for part in tiny_parts.as_if_trained(model), processor:
        part.save_pretrained(folder / "checkpoints" / PARTS)
    tiny_chat.write_siglip(folder / "siglip")
    tiny_chat.write_vlm("smolvlm", folder / "smolvlm")
    for part in tiny_chat.load(folder):
        part.save_pretrained(folder / "checkpoints" / CHAT)


def _ragged_batch(checkpoint: Path, with_answers: bool) -> Any:
    """It stays on the CPU, as in the commands and the trainer."""
    videos = [tiny_chat.video(length, seed) for seed, length in enumerate(LENGTHS)]
    answers = ANSWERS if with_answers else None
    return load_processor(str(checkpoint))(videos=videos, text=QUESTIONS, text_target=answers)


def _outputs(checkpoint: Path, device: str) -> dict[str, Tensor]:
    model = load_model(str(checkpoint), device, "float32")
    asked = _ragged_batch(checkpoint, with_answers=False)
    state = model.step(asked, model.start(asked))
    evidence = [span for spans in model.evidence(state) for span in spans]
    ids = model.generate(state=state, max_new_tokens=4)

    output = model(**_ragged_batch(checkpoint, with_answers=True))
    output.loss.backward()
    gradients = [x.grad.flatten() for x in model.parameters() if x.grad is not None]
    found = {
        "logits": output.logits,
        "gradients": torch.cat(gradients),
        "answers": ids,
        "evidence": torch.tensor(evidence),
    }
    return {name: values.detach().cpu().float() for name, values in found.items()}


def equals_cpu(checkpoint: Path, device: str) -> Result:
    expected, found = _outputs(checkpoint, "cpu"), _outputs(checkpoint, device)
    errors = {}
    for name, values in expected.items():
        if found[name].shape != values.shape:
            return Result("FAILED", f"The {name} differ in shape.")
        errors[name] = ((found[name] - values).abs().max() / values.abs().max()).item()
    detail = ", ".join(f"{name} {error:.0e}" for name, error in errors.items())
    return verdict(all(error < TOLERANCE for error in errors.values()), f"differences: {detail}")


def learns(checkpoint: Path, device: str, quantize: str | None = None) -> Result:
    """Train on one ragged batch under mixed precision, as the example configs do."""
    if quantize and not find_spec("bitsandbytes"):
        return Result("skipped", "bitsandbytes is not installed")
    torch.manual_seed(0)
    model = load_model(str(checkpoint), device, "bfloat16", quantize, copy_scorer=True)
    model.activation_checkpointing_enable()
    recipe = Recipe(learning_rate=RATE, lora_learning_rate=RATE)
    model = add_adapter(model, recipe.lora_rank).train()
    optimizer, batch = make_optimizer(model, recipe), _ragged_batch(checkpoint, with_answers=True)
    losses = []
    for step in range(1, STEPS + 1):
        with torch.autocast(torch.device(device).type, torch.bfloat16):
            loss = model(**batch).loss
        loss.backward()
        if broken := first_not_finite(model):
            return Result("FAILED", f"At step {step}, the gradient of {broken} is not finite.")
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    has_fallen = losses[-1] < (1 - LEAST_FALL) * losses[0]
    return verdict(has_fallen, f"loss {losses[0]:.2f} to {losses[-1]:.2f} in {STEPS} steps")


def first_not_finite(model: torch.nn.Module) -> str | None:
    """Return the name of a trained tensor whose gradient has an infinity or a NaN."""
    for name, tensor in trained_tensors(model).items():
        if tensor.grad is not None and not tensor.grad.isfinite().all():
            return name
    return None


def trainer_runs(checkpoint: Path, device: str, folder: Path) -> Result:
    """Run the real script, from video files to a checkpoint. A loss that is not finite stops it.

    A model from parts takes steps of both stages.
    """
    lines = ["video,label"]
    for number, frames in enumerate(LENGTHS):
        clips.write_clip(folder / f"{number}.mp4", range(10 * frames))
        lines.append(f"{number}.mp4,{ANSWERS[number]}")
    table, output = folder / "labels.csv", folder / "tuned"
    table.write_text("\n".join(lines))
    command = [sys.executable, "-m", "examples.finetune", "--model", checkpoint, "--fps", 1]
    command += ["--train", table, "--eval", table, "--output", output, "--max-steps", 3]
    command += ["--device", device, "--dtype", "bfloat16"]
    environment = os.environ | {"ACCELERATE_MIXED_PRECISION": "bf16"}
    run = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    if run.returncode:
        print(run.stderr, file=sys.stderr)
        return Result("FAILED", f"It ended with status {run.returncode}.")
    steps = json.loads((output / "training.json").read_text())["step"]
    return Result("ok", f"{steps} steps, scored and exported")
