"""Everything that the model knows about a video. The caller owns it, and nothing changes it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .layers import Tokens
from .qformer import Memory


@dataclass(frozen=True)
class StreamState:
    text: Tokens | None  # BERT's encoding for the modulator; None if that is off or closed.
    memory: Memory | None = None  # None before the first frame.
    output: Tokens | None = None  # (batch, queries, width): the Q-Former's, for the last frame.

    def after(self, frames: Tokens, memory: Memory) -> "StreamState":
        """Keep each row's output at its last real frame: the old one, if all were padding."""
        if self.output is not None:
            pairs = zip(self.output, frames, strict=True)
            frames = Tokens(*(torch.cat([old[:, None], new], 1) for old, new in pairs))
        last = frames.mask[..., 0].cumsum(1).argmax(1)
        rows = torch.arange(len(last), device=last.device)
        return StreamState(self.text, memory, Tokens(*(x[rows, last] for x in frames)))


@dataclass(frozen=True)
class HierarQState:
    """Made by `HierarQModel.start`, advanced by `step`, and answered from by `generate`."""

    input_ids: Tensor  # (batch, tokens): the prompt, for the language model
    attention_mask: Tensor
    qformer_input_ids: Tensor  # (batch, tokens): the prompt, for the Q-Formers
    qformer_attention_mask: Tensor
    entity: StreamState | None  # None if the stream is off, or closed gates would discard it.
    scene: StreamState | None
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
