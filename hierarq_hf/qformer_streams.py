"""A stream: a modulator, banks and a Q-Former. The entity and scene streams differ in settings."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from .configuration_hierarq import HierarQConfig
from .memory import Bank, Chunk, View, last_view, remember
from .qformer_layers import Tokens, Watcher
from .qformer_relevance import favour_relevant


class Memory(NamedTuple):
    """A stream's banks."""

    visual: Bank
    queries: tuple[Bank, ...]  # For each layer, its self-attention's input; none if they are off.


class QFormerStreamState(NamedTuple):
    text: Tokens | None  # BERT's encoding for the modulator; None if that is off or closed.
    memory: Memory | None = None  # None before the first frame.


@dataclass(frozen=True)
class QFormerStream:
    name: str  # "entity" or "scene"
    config: HierarQConfig
    modulator: Any
    qformer: Any

    def settings(self, bank: str) -> tuple[str, int]:
        """Return the rule and the size of the "visual" or the "query" bank."""
        name = f"{self.name}_{bank}"
        return getattr(self.config, f"{name}_rule"), getattr(self.config, f"{name}_slots")

    @property
    def has_query_banks(self) -> bool:
        return self.settings("query")[1] > 0

    def update(
        self,
        state: QFormerStreamState,
        frames: Chunk,
        prompt: Tokens,
        entity: Tokens | None,
        needed: bool,
    ) -> tuple[QFormerStreamState, Tokens | None]:
        """Return the state after `frames` and, if `needed`, the Q-Former's output at each of them.

        Only query banks remember what the Q-Former made of a frame. Without them it need not run.
        """
        memory, queries = state.memory, []
        frames = self.modulator(frames, state.text) if state.text else frames
        view, visual = remember(memory and memory.visual, frames, *self.settings("visual"))

        def past(layer: int, hidden: Tensor, mask: Tensor) -> View:
            real, times = (x.to(mask.device) for x in (frames.mask[..., :1], frames.times))
            chunk, bank = Chunk(hidden, mask & real, times), memory and memory.queries[layer]
            view, bank = remember(bank, chunk, *self.settings("query"))
            queries.append(bank)
            return view

        output = None
        if needed or self.has_query_banks:
            view = self._weighted(view, visual, frames.times)
            banks = past if self.has_query_banks else None
            output = self.qformer(prompt, view, entity, banks, only_past=not needed)
        return QFormerStreamState(state.text, Memory(visual, tuple(queries))), output

    def read(
        self, memory: Memory, prompt: Tokens, entity: Tokens | None, watch: Watcher | None = None
    ) -> Tokens:
        """Return the Q-Former's output at the last frame, (batch, 1, queries, width)."""
        bank, queries = memory
        now = bank.end.where(bank.weight > 0, 0).amax((1, 2))[:, None]
        past = (lambda layer, *_: last_view(queries[layer])) if queries else None
        return self.qformer(prompt, self._weighted(last_view(bank), bank, now), entity, past, watch)

    def _weighted(self, view: View, bank: Bank, times: Tensor) -> View:
        if self.settings("visual")[0] != "relevance":
            return view
        began = bank.start.where(bank.weight > 0, bank.end.amax()).amin((1, 2))
        return favour_relevant(view, times - began[:, None])
