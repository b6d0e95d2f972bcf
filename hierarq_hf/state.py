"""Everything that the model knows about a video. The caller owns it, and nothing changes it."""

from dataclasses import dataclass

from torch import Tensor

from .layers import Tokens
from .qformer import Memory


@dataclass(frozen=True)
class StreamState:
    text: Tokens | None  # BERT's encoding for the modulator; None if that is off or closed.
    memory: Memory | None = None  # None before the first frame.
    output: Tokens | None = None  # (batch, queries, width): the Q-Former's, for the last frame.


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
