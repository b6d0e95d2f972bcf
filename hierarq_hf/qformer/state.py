"""Everything that the model knows about a video. The caller owns it, and nothing changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import count, takewhile
from typing import Any

from torch import Tensor

from ..memory import Bank
from ..shared.evidence import Moments
from ..shared.state import map_tensors, named_tensors, restored_tuple
from .layers import Tokens
from .multiple_choice import Options
from .relevance.weighting import Probes
from .streams import Memory, QFormerStreamState


@dataclass(frozen=True)
class HierarQState:
    """Made by `HierarQModel.start`, advanced by `step`, and answered from by `answer`."""

    prompt: Tokens  # (batch, tokens): ids for the language model
    qformer_prompt: Tokens
    probes: Probes | None  # None unless the memory goes by relevance, and a prompt has a probe.
    # A stream's is None if it is off, or if closed gates would discard it.
    entity: QFormerStreamState | None
    scene: QFormerStreamState | None
    moments: Moments | None  # None before the first scores.
    time_ms: Tensor  # (batch,): the time of the last frame read; -1 before the first
    differentiable: bool  # Whether steps record gradients, whose graph grows with the video.
    options: Options | None = None  # None unless a prompt offers lettered options.
    about_sound: Tensor | None = None  # (batch,): which prompts ask what this family can't hear

    def row(self, index: int) -> HierarQState:
        """Return the state of one prompt. A tensor with one row is shared by all."""
        return map_tensors(self, lambda _, x: x if len(x) == 1 else x[index, None])

    def tensors(self) -> dict[str, Tensor]:
        """Return by name what a saved stream holds of the state."""
        return named_tensors(replace(self, about_sound=None))  # That is made anew.

    @property
    def pictures(self) -> dict[int, Any]:
        """This family keeps none: its banks hold all that it reads of a frame."""
        return {}

    def restored(self, tensors: Mapping[str, Tensor], pictures: Any = None) -> HierarQState:
        """Return the state that `tensors` came from, of which this is the beginning."""
        tensors = {name: tensor.to(self.time_ms.device) for name, tensor in tensors.items()}
        # The prompts and probes are the saved ones: another release may make others of a question.
        return replace(
            self,
            prompt=restored_tuple(Tokens, tensors, "prompt"),
            qformer_prompt=restored_tuple(Tokens, tensors, "qformer_prompt"),
            probes=restored_tuple(Probes, tensors, "probes"),
            entity=self.entity and _restored_stream(self.entity, tensors, "entity"),
            scene=self.scene and _restored_stream(self.scene, tensors, "scene"),
            moments=restored_tuple(Moments, tensors, "moments"),
            time_ms=tensors["time_ms"],
            options=restored_tuple(Options, tensors, "options"),
        )


def _restored_stream(
    begun: QFormerStreamState, tensors: Mapping[str, Tensor], name: str
) -> QFormerStreamState:
    text = None
    if begun.text is not None:  # It was saved in the precision of the model that ran then.
        text = Tokens(
            tensors[f"{name}.text.values"].to(begun.text.values), tensors[f"{name}.text.mask"]
        )
    if (visual := restored_tuple(Bank, tensors, f"{name}.memory.visual")) is None:
        return QFormerStreamState(text)
    queries = (restored_tuple(Bank, tensors, f"{name}.memory.queries.{layer}") for layer in count())
    return QFormerStreamState(text, Memory(visual, tuple(takewhile(bool, queries))))
