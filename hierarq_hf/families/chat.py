"""The chat family, as the tools see it."""

import re
from collections.abc import Iterator, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..chat.loading import GLANCE_TOKENIZER, GLANCER, VLM_PROCESSOR, chat_config_of, vlm_config_of
from ..chat.read import cpu_attention
from ..chat.read.chat_template import PICTURE, message
from ..chat.recall.state import HierarQChatState
from ..chat.record.glances import BLANK_LEVELS, CELLS, GLANCES_PER_STEP, TINT_LEVELS, glance_through
from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import REPO_OPTIONS, SHARD_BYTES, base_of, pick
from ..hub.model_cards import write_card
from ..modeling_hierarq_chat import HierarQChatModel
from ..processing_hierarq_chat import HierarQChatProcessor
from ..questions.follow_ups import Turn, in_context, thread_of
from ..questions.recognising import looking_for
from ..questions.tidying import tidy
from ..shared.evidence import Span, slot_spans, span_of_line
from ..text.matching import belief_in
from ..video.reading import Clip
from .alert_judges import ChatJudge
from .base import Chunks, Family, Judge

MOST_TURNS = 4  # That a small VLM is shown before a follow-up,
MOST_BRIEFED_TURNS = 8  # and a capable reader before any question.
# What a chat model's glances are like, unless a command is to be exact. Small ones choose pictures
# for an answer as well, but rank an archive worse, and would not fit the streams that are saved.
AT_FULL_SIZE: dict[str, Any] = {"glance_reuse": 0.05}
SHORTCUTS: dict[str, Any] = {"glance_size": 160, **AT_FULL_SIZE}
# The queries and values of every attention. Some language models have one matrix for all three.
VLM_LORA_TARGETS = r"\..*\.(q_proj|v_proj|qkv_proj|qkv|query_key_value)"


class ChatFamily(Family):
    default_model = "hierarq-chat"
    config_class, model_class = HierarQChatConfig, HierarQChatModel
    processor_class = HierarQChatProcessor
    companion = "glancer", GLANCER
    tokenizer_folders = VLM_PROCESSOR, GLANCE_TOKENIZER

    hears = has_glances = writes_chapters = True
    scores_are_beliefs, find_threshold = False, 0.5  # They rank frames, but mean little alone.
    # Stored glances are so small and so quickly used that several chunks go together.
    feature_kind, frames_per_step = "glances", GLANCES_PER_STEP
    trained_parts = ()

    # Loading

    @classmethod
    def config_of(cls, name: str) -> HierarQChatConfig:
        return chat_config_of(name, vlm_config_of(name, {}), {})

    @classmethod
    def loading_options(
        cls, config: Any, *, may_be_inexact: bool, small_glances: bool, copy_scorer: bool
    ) -> dict[str, Any]:
        """Return the shortcuts that a checkpoint leaves open, if they suit its SigLIP."""
        was_checked = Path(config.glance_source or "").name == Path(GLANCER).name
        if not (may_be_inexact and was_checked):
            return {}
        shortcuts = SHORTCUTS if small_glances else AT_FULL_SIZE
        return {name: value for name, value in shortcuts.items() if not getattr(config, name)}

    @classmethod
    def take_shortcuts(cls, model: Any) -> None:
        if cpu_attention.is_faster_here(model.vlm):
            cpu_attention.use_in_vision_tower(model.vlm)

    @classmethod
    def language_model(cls, model: Any) -> nn.Module:
        return model.vlm.get_decoder()

    @classmethod
    def write_checkpoint(cls, source: str, folder: Path, dtype: Any, **options: Any) -> None:
        if vlm_config_of(base_of(source, options), options) is None:
            raise ValueError(f"{source} is already a HierarQ checkpoint.")
        known = {"glancer", *REPO_OPTIONS, *HierarQChatConfig.__annotations__}
        if unknown := sorted(options.keys() - known):
            raise ValueError(f"HierarQChatConfig has no value called {', '.join(unknown)}.")
        processor = HierarQChatProcessor.from_pretrained(source, **pick(options, REPO_OPTIONS))
        model = HierarQChatModel.from_pretrained(source, dtype=dtype or "auto", **options)
        processor.save_pretrained(str(folder))
        write_card(model.config, folder)
        model.save_pretrained(folder, max_shard_size=SHARD_BYTES)

    # The cache and saved streams

    def frame_encoder(self) -> tuple[Any, Any]:
        return self.model.glancer.vision_model, {"blank": [BLANK_LEVELS, TINT_LEVELS, CELLS]}

    def encoder_shortcuts(self) -> list[tuple[str, float]]:
        settings = {x: getattr(self.model.config, x) for x in ("glance_size", "glance_reuse")}
        return [(name, float(value)) for name, value in settings.items() if value]

    def features(self, clip: Clip, skipped_chunks: int) -> Iterator[dict[str, Any]]:
        return glance_through(self.model.glancer, self.model.config, [clip], skipped_chunks)

    def what_shapes_a_state(self) -> tuple[dict[str, Tensor], list[Any]]:
        config = self.model.config
        sizes = config.long_rule, config.long_slots, config.short_slots, config.segments
        size = [config.glance_size] if config.glance_size else []  # Live frames reuse no glance.
        return self.model.glancer.state_dict(), [sizes, config.plain, *size]

    # Asking

    def groups(self, questions: Sequence[str]) -> list[list[str]]:
        return [list(dict.fromkeys(questions))] if questions else []

    def start(self, questions: Sequence[str]) -> HierarQChatState:
        return self.model.start(self.processor(text=list(map(tidy, questions))))

    def start_turn(
        self, question: str, earlier: Sequence[Turn], instructions: str
    ) -> HierarQChatState:
        """A small VLM reads only the turns of this thread: others were about other pictures.

        A capable reader tells for itself what a question goes on from, in any language.
        """
        prompt, thread = self.processor.prompt_for(question), thread_of(question, earlier)
        is_capable = self.model.config.briefs_the_reader
        turns = earlier[-MOST_BRIEFED_TURNS:] if is_capable else thread[-MOST_TURNS:]
        said = [*(text for turn in turns for text in turn), prompt]
        messages = list(map(message, cycle(["user", "assistant"]), said))
        with_video = -1 if is_capable else 0  # A briefing is chosen for the last question.
        messages[with_video] = message("user", PICTURE, said[with_video])
        if instructions:
            messages.insert(0, message("system", instructions))
        text = self.processor.apply_chat_template(messages, add_generation_prompt=True)
        return self.model.start(self.processor(text=text, questions=in_context(prompt, thread)))

    def scored_rows(self, state: HierarQChatState) -> list[int]:
        return list(range(len(state.rows)))

    @torch.no_grad()
    def find(self, chunks: Chunks, description: str, threshold: float) -> list[Span]:
        state = self.model.start(
            self.processor(text=description, questions=looking_for(description))
        )
        for chunk in chunks:
            state = self.model.step(chunk, state)
        return self.model.moments(state, threshold)

    def judge(self, descriptions: Sequence[str]) -> Judge:
        return ChatJudge(self.model, self.processor, descriptions)

    # Drawing the memory

    def slots(self, state: HierarQChatState) -> tuple[list[Span], list[Span]]:
        now = int(state.time_ms[0])
        long, short = (
            slot_spans(bank, 0, now) if bank else [] for bank in (state.long, state.short)
        )
        return long, short

    def scored_lines(self, state: HierarQChatState, row: int) -> list[Span]:
        banks = state.rows[row].bank, *(subject.bank for subject in state.rows[row].subjects)
        passages = sorted((x for bank in banks for x in bank.passages), key=lambda x: x.score)
        best_scores = {passage.line: passage.score for passage in passages}
        return [span_of_line(line, belief_in(score)) for line, score in best_scores.items()]

    # Fine-tuning

    @classmethod
    def tuned_settings(cls, of_the_run: dict[str, Any]) -> dict[str, Any]:
        """A model that was taught its answers gives those, and ranks options as it learnt them."""
        return dict.fromkeys(
            ["computed_answers", "lettered_options", "screen_text", "briefing"], False
        )

    def lora_targets(self) -> str:
        language_model = self.language_model(self.model)
        name = next(name for name, x in self.model.named_modules() if x is language_model)
        return re.escape(name) + VLM_LORA_TARGETS

    def cannot_be_sharded(self) -> str | None:
        return "a chat model, which looks at one row at a time"

    def checkpoint_activations(self) -> None:
        if self.model.vlm.supports_gradient_checkpointing:
            self.model.activation_checkpointing_enable()
