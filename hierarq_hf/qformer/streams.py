"""A stream: a modulator, banks and a Q-Former. The entity and scene streams differ in settings."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from torch import Tensor

from ..memory import Bank, Chunk, View, last_view, remember
from .attention_keys import Keys, keys_of
from .layers import Tokens, Watcher
from .relevance.weighting import Probes, below_best, favour_relevant, sum_of_scores, without_past


class Memory(NamedTuple):
    """A stream's banks."""

    visual: Bank
    queries: tuple[Bank, ...]  # For each layer, its self-attention's input; none if they are off.


class QFormerStreamState(NamedTuple):
    text: Tokens | None  # BERT's encoding for the modulator; None if that is off or closed.
    memory: Memory | None = None  # None before the first frame.


class BankSettings(NamedTuple):
    rule: str  # A key of `memory.RULES`.
    size: int  # 0 if the bank is off.


class Update(NamedTuple):
    """What a stream made of a chunk of frames."""

    state: QFormerStreamState
    output: Tokens | None  # The Q-Former's at each frame, if it was asked for.
    learned_scores: Tensor | None  # (batch, frames), if the modulator gives any.


@dataclass(frozen=True)
class QFormerStream:
    modulator: Any
    qformer: Any
    visual_bank: BankSettings
    query_banks: BankSettings
    probes: Probes | None
    short_video_margin: float

    @property
    def has_query_banks(self) -> bool:
        return self.query_banks.size > 0

    def update(
        self,
        state: QFormerStreamState,
        frames: Chunk,
        prompt: Tokens,
        entity: Tokens | None,
        needs_output: bool,
    ) -> Update:
        """Read `frames` into the stream's banks.

        Only query banks remember what the Q-Former made of a frame. Without them it need not run.
        """
        learned_scores = None
        if state.text is not None:
            frames, learned_scores = self.modulator(frames, state.text)
            frames = frames._replace(scores=sum_of_scores(frames.scores, learned_scores))
        old = state.memory
        view, visual = remember(old.visual if old else None, frames, *self.visual_bank)
        queries: list[Bank] = []

        def remember_queries(layer: int, hidden: Tensor, mask: Tensor) -> Keys:
            """Put a layer's input into its query bank, and return what each frame sees there."""
            real_frames = frames.mask[..., :1].to(mask.device)
            scores = None if learned_scores is None else learned_scores.to(mask.device)
            chunk = Chunk(hidden, mask & real_frames, frames.times.to(mask.device), scores)
            seen, bank = remember(old.queries[layer] if old else None, chunk, *self.query_banks)
            queries.append(bank)
            return self._query_keys(seen)

        output = None
        if needs_output or self.has_query_banks:
            keys = self._visual_keys(view, visual, frames.times)
            past = remember_queries if self.has_query_banks else None
            output = self.qformer(prompt, keys, entity, past, only_past=not needs_output)
        memory = Memory(visual, tuple(queries))
        return Update(QFormerStreamState(state.text, memory), output, learned_scores)

    def read(
        self, memory: Memory, prompt: Tokens, entity: Tokens | None, watch: Watcher | None = None
    ) -> Tokens:
        """Return the Q-Former's output at the last frame, (batch, 1, queries, width)."""

        def recall_queries(layer: int, _hidden: Tensor, _mask: Tensor) -> Keys:
            return self._query_keys(last_view(memory.queries[layer]))

        bank = memory.visual
        last_time = bank.end.where(bank.weight > 0, 0).amax((1, 2))
        keys = self._visual_keys(last_view(bank), bank, last_time[:, None])
        return self.qformer(prompt, keys, entity, recall_queries if memory.queries else None, watch)

    def _visual_keys(self, view: View, bank: Bank, times: Tensor) -> Keys:
        """Return the keys of the frames at `times`, (batch, frames), which have left `bank`."""
        if self.visual_bank.rule != "relevance":
            return keys_of(view)
        view = self._for_prompts(view)
        first_time = bank.start.where(bank.weight > 0, bank.end.amax()).amin((1, 2))
        elapsed_ms = times - first_time[:, None]
        return keys_of(view, favour_relevant(view, elapsed_ms, self.short_video_margin))

    def _query_keys(self, view: View) -> Keys:
        view = self._for_prompts(view)
        return keys_of(view, below_best(view) if self.query_banks.rule == "relevance" else None)

    def _for_prompts(self, view: View) -> View:
        """Only a stream that goes by relevance heeds what time a prompt is about."""
        return without_past(view, self.probes) if self.visual_bank.rule == "relevance" else view
