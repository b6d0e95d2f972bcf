"""What the states of both families share: a clock that only goes on, and their tensors' names."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from typing import Any

import torch
from torch import Tensor


def continue_clock(
    times_ms: Tensor, first_ms: Tensor, last_ms: Tensor, gap_ms: int = 1000
) -> Tensor:
    """Return new frames' times, moved if need be to begin `gap_ms` after the last that was read.

    `first_ms` is the first new frame's time, and `last_ms` is -1 if none has been read.
    """
    shift = torch.where(first_ms <= last_ms, last_ms + gap_ms - first_ms, 0)
    return times_ms + shift


def times_after(
    last_ms: Tensor, times_ms: Tensor | None, mask: Tensor | None, videos: int, frames: int
) -> tuple[Tensor, Tensor]:
    """Return the times of new frames, (videos, frames), and which of the frames are real.

    `last_ms`, (prompts,), is a state's clock. By default frames are a second apart, and all real.
    """
    if times_ms is None:
        times_ms = 1000 * torch.arange(frames).expand(videos, -1)
    if mask is None:
        mask = torch.ones(videos, frames)
    times_ms, mask = times_ms.to(last_ms.device, torch.long), mask.to(last_ms.device, torch.bool)
    first_real = mask.byte().argmax(1, keepdim=True)
    last_ms = last_ms[:, None] if videos > 1 else last_ms.amax()  # Prompts may share one video.
    return continue_clock(times_ms, times_ms.gather(1, first_real), last_ms), mask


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


def named_tensors(value: Any) -> dict[str, Tensor]:
    """Return each tensor of a state under the name that `map_tensors` gives it."""
    tensors: dict[str, Tensor] = {}
    map_tensors(value, tensors.setdefault)
    return tensors


def restored_tuple(kind: Any, tensors: Mapping[str, Tensor], name: str) -> Any:
    """Return the named tuple of tensors that was saved as `name`, or None if none was."""
    if f"{name}.{kind._fields[0]}" not in tensors:
        return None
    return kind(*(tensors[f"{name}.{field}"] for field in kind._fields))
