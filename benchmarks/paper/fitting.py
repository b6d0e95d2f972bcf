"""The trainer's optimiser and default schedule, for benchmarks whose clips are no video files."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor

from hierarq_hf.training.optimizer_and_schedule import make_optimizer
from hierarq_hf.training.trainable_model import trained_tensors
from hierarq_hf.training_settings import Recipe


def by_steps(steps: int) -> Iterator[float]:
    return (step / steps for step in range(steps))


def by_cpu_seconds(seconds: float) -> Iterator[float]:
    """A cheaper model takes more steps."""
    began = time.process_time()
    while (share := (time.process_time() - began) / seconds) < 1:
        yield share


def fit(
    model: Any, next_loss: Callable[[float], Tensor], shares: Iterable[float], recipe: Recipe
) -> None:
    """Take a step for each of `shares`, which say how much of the run is done."""
    optimizer, trained = make_optimizer(model, recipe), list(trained_tensors(model).values())
    model.train()
    for step, share in enumerate(shares):
        next_loss(share).backward()
        torch.nn.utils.clip_grad_norm_(trained, recipe.max_grad_norm, foreach=True)
        warm = min((step + 1) / recipe.warmup_steps, 1)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * warm * (1 + math.cos(math.pi * share)) / 2
        optimizer.step()
        optimizer.zero_grad()
    model.eval()
