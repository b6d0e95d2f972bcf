"""Everything that the model knows about a video. The caller owns it, and nothing changes it."""

from dataclasses import dataclass

from torch import Tensor

from .evidence import Moments
from .qformer_layers import Tokens
from .qformer_relevance import Probes
from .qformer_streams import QFormerStreamState
from .state import map_tensors


@dataclass(frozen=True)
class HierarQState:
    """Made by `HierarQModel.start`, advanced by `step`, and answered from by `generate`."""

    prompt: Tokens  # (batch, tokens): ids for the language model
    qformer_prompt: Tokens
    probes: Probes | None  # None unless the memory goes by relevance, and a prompt has a probe.
    entity: (
        QFormerStreamState | None
    )  # None if the stream is off, or closed gates would discard it.
    scene: QFormerStreamState | None
    moments: Moments | None  # None before the first scores.
    time_ms: Tensor  # (batch,): the time of the last frame read; -1 before the first
    differentiable: bool  # Whether steps record gradients, whose graph grows with the video.

    def row(self, index: int) -> "HierarQState":
        """Return the state of one prompt. A tensor with one row is shared by all."""
        return map_tensors(self, lambda _, x: x if len(x) == 1 else x[index, None])
