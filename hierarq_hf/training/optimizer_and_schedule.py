"""AdamW, and how its learning rate changes from step to step."""

import math

import torch

from ..training_settings import ALIGNING_RATE, Recipe
from .trainable_model import trained_tensors


def make_optimizer(model: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, tensor in trained_tensors(model).items():
        rate = recipe.lora_learning_rate if "lora_" in name else recipe.learning_rate
        if recipe.alignment_share and "_modulator." in name:
            rate /= ALIGNING_RATE  # They are wide, and at that rate soon drown the frame.
        decay = recipe.weight_decay if tensor.ndim > 1 else 0.0  # Not on biases and norms.
        groups.setdefault((rate, decay), []).append(tensor)
    options = [
        {"params": tensors, "lr": rate, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), tensors in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True)


def share_of_peak_rate(recipe: Recipe, step: int, steps: int, steps_per_epoch: int) -> float:
    warm = min((step + 1) / max(recipe.warmup_steps, 1), 1)
    if recipe.schedule == "constant":
        return warm
    if recipe.schedule == "cosine":
        return warm * (1 + math.cos(math.pi * step / steps)) / 2
    # MA-LMM's: the end of the first epoch cuts the warm-up off; then the rate falls by epoch.
    epoch, epochs = step // steps_per_epoch, math.ceil(steps / steps_per_epoch)
    return (1 + math.cos(math.pi * epoch / epochs)) / 2 if epoch else warm
