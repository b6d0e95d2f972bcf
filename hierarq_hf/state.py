"""Everything that the model knows about a video. The caller owns it, and nothing changes it."""

from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Any

import torch
from torch import Tensor

from .evidence import Moments
from .layers import Tokens
from .recurrence import StreamState
from .relevance import Probes


@dataclass(frozen=True)
class HierarQState:
    """Made by `HierarQModel.start`, advanced by `step`, and answered from by `generate`."""

    prompt: Tokens  # (batch, tokens): ids for the language model
    qformer_prompt: Tokens
    probes: Probes | None  # None unless the memory goes by relevance, and a prompt has a probe.
    entity: StreamState | None  # None if the stream is off, or closed gates would discard it.
    scene: StreamState | None
    moments: Moments | None  # None before the first scores.
    time_ms: Tensor  # (batch,): the time of the last frame read; -1 before the first
    differentiable: bool  # Whether steps record gradients, whose graph grows with the video.

    def timeline(
        self, times: Tensor | None, mask: Tensor | None, batch: int, count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the times of new frames, going on from this state's, and which frames are real."""
        device = self.time_ms.device
        times = 1000 * torch.arange(count).expand(batch, -1) if times is None else times
        mask = torch.ones(batch, count) if mask is None else mask
        times, mask = times.to(device, torch.long), mask.to(device, torch.bool)
        first = times.gather(1, mask.byte().argmax(1, keepdim=True))
        last = self.time_ms[:, None] if batch > 1 else self.time_ms.amax()
        return times + (last + 1000 - first) * (first <= last), mask

    def row(self, index: int) -> "HierarQState":
        """Return the state of one prompt. A tensor with one row is shared by all."""
        return map_tensors(self, lambda _, x: x if len(x) == 1 else x[index, None])


def map_tensors(value: Any, change: Callable[[str, Tensor], Tensor], path: str = "") -> Any:
    """Return a copy of a state with each tensor, named as in "scene.memory.visual.end", changed."""
    if isinstance(value, Tensor):
        return change(path[1:], value)
    if not (is_dataclass(value) or isinstance(value, tuple)):
        return value
    if type(value) is tuple:
        return tuple(map_tensors(x, change, f"{path}.{i}") for i, x in enumerate(value))
    parts: Any = getattr(value, "_asdict", lambda: vars(value))()
    kind: Any = type(value)
    return kind(**{name: map_tensors(x, change, f"{path}.{name}") for name, x in parts.items()})
