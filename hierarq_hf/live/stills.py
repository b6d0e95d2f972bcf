"""The few past frames that a live stream keeps for questions that are asked later."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..chat.record.pictures import Picture


class Still(NamedTuple):
    time_ms: int
    features: Tensor  # (tokens, width), on the CPU
    picture: Picture | None = None  # Only a chat model looks at the frame again.
    change: float = 2.0  # 1 - cosine, from the still before it


def keep_still(stills: tuple[Still, ...], new: Still, most: int) -> tuple[Still, ...]:
    """Add a frame. The one most like that before it makes room, so each scene keeps a picture."""
    # A copy, since a view would keep its whole chunk alive.
    new = new._replace(features=new.features.to("cpu", copy=True))
    stills = *stills, _following(stills[-1], new) if stills else new
    if len(stills) <= most:
        return stills
    gone = min(range(1, len(stills) - 1), key=lambda index: stills[index].change)
    return *stills[:gone], _following(stills[gone - 1], stills[gone + 1]), *stills[gone + 2 :]


def as_chunk(stills: Sequence[Still]) -> dict[str, Any]:
    """Return stills as an input of `step`."""
    return {
        "frame_features": torch.stack([still.features for still in stills])[None],
        "frame_times_ms": torch.tensor([[still.time_ms for still in stills]]),
        "frame_pictures": [[still.picture for still in stills]],
    }


def _following(before: Still, still: Still) -> Still:
    cosine = torch.cosine_similarity(still.features.float(), before.features.float()).mean().item()
    return still._replace(change=round(1 - cosine, 5))  # Rounded, so that equal frames tie.
