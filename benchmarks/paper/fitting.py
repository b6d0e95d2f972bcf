"""The trainer's optimiser and default schedule, for benchmarks whose clips are no video files."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from hierarq_hf.training.optimizer_and_schedule import make_optimizer
from hierarq_hf.training.trainable_model import trained_tensors
from hierarq_hf.training_settings import Recipe


def fit(model: Any, next_loss: Callable[[], Tensor], steps: int, recipe: Recipe) -> None:
    optimizer, trained = make_optimizer(model, recipe), list(trained_tensors(model).values())
    model.train()
    for step in range(steps):
        next_loss().backward()
        torch.nn.utils.clip_grad_norm_(trained, recipe.max_grad_norm, foreach=True)
        warm = min((step + 1) / recipe.warmup_steps, 1)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * warm * (1 + math.cos(math.pi * step / steps)) / 2
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
