"""The paper's family, as the tools see it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ..configuration_hierarq import SHORT_VIDEO_MARGIN, HierarQConfig
from ..configuration_hierarq_chat import SMALL_WIDTH
from ..hub.model_cards import write_card
from ..modeling_hierarq import HierarQModel
from ..processing_hierarq import HierarQProcessor
from ..qformer.language_model import LORA_TARGETS
from ..qformer.loading import plan_conversion
from ..qformer.parts import find_source
from ..qformer.relevance.probes import ANY_TIME, probe_from_description, probe_from_question
from ..qformer.state import HierarQState
from ..qformer.tokenizing import encode_prompts
from ..qformer.writing_shards import write_shards
from ..questions.follow_ups import Turn, thread_of
from ..questions.tidying import tidy
from ..shared.evidence import Span, slot_spans
from ..sources import PROMPT_ENCODER
from ..video.reading import Clip
from .alert_judges import PaperJudge
from .base import Chunks, Family, Judge


class PaperFamily(Family):
    default_model = "hierarq-base"
    config_class, model_class, processor_class = HierarQConfig, HierarQModel, HierarQProcessor
    companion = "prompt_encoder", PROMPT_ENCODER
    tokenizer_folders = "prompt_tokenizer", "qformer_tokenizer"

    hears = has_glances = writes_chapters = False
    scores_are_beliefs, find_threshold = True, 0.8
    feature_kind, frames_per_step = "features", 1
    trained_parts = (
        "entity_modulator",
        "scene_modulator",
        "entity_qformer",
        "scene_qformer",
        "language_projection",
    )
    # With its gates open, hierarq-base works in about 200 MB a question, so a step takes few.
    questions_per_step = 16
    # A group's longest question has at most this many times the tokens of its shortest.
    padding = 1.3

    # Loading

    @classmethod
    def config_of(cls, name: str) -> HierarQConfig:
        source = find_source(name, {})
        return source.configs()[0] if source else HierarQConfig.from_pretrained(name)

    @classmethod
    def loading_options(
        cls, config: Any, *, may_be_inexact: bool, small_glances: bool, copy_scorer: bool
    ) -> dict[str, Any]:
        return {"copy_scorer": copy_scorer}

    @classmethod
    def language_model(cls, model: Any) -> nn.Module:
        return model.language_model

    @classmethod
    def write_checkpoint(cls, source: str, folder: Path, dtype: Any, **options: Any) -> None:
        if (found := find_source(source, options)) is None:
            raise ValueError(f"{source} is already a HierarQ checkpoint.")
        side = options.pop("image_size", None)
        size = {"size": {"height": side, "width": side}} if side else {}
        processor = HierarQProcessor.from_source(found, **size)
        model, weights, unknown = plan_conversion(HierarQModel, found, options)
        if unknown:
            raise ValueError(f"HierarQConfig has no value called {', '.join(unknown)}.")
        config = model.config
        config.dtype, config.architectures = dtype or weights.dtype, [HierarQModel.__name__]
        folder.mkdir()
        write_shards(weights, config.dtype, folder)
        processor.save_pretrained(str(folder))
        model.generation_config.save_pretrained(folder)
        write_card(config, folder)
        config.save_pretrained(folder)  # Last: without it, what a killed run leaves is no model.

    @classmethod
    def set_reading_of_options(cls, processor: Any, reads: bool) -> None:
        processor.read_options = reads

    # The cache and saved streams

    def frame_encoder(self) -> tuple[Any, Any]:
        config = self.model.config
        pixels = self.processor.image_processor.to_dict(), config.image_mean, config.image_std
        pooling = () if config.patch_grid is None else (config.patch_grid,)
        return self.model.vision_model, pixels + pooling

    def features(self, clip: Clip, skipped_chunks: int) -> Iterator[dict[str, Any]]:
        size = self.model.config.chunk_frames
        frames = islice(clip.frames(), skipped_chunks * size, None)
        return map(self.model.with_features, self.processor.chunks(frames, size))

    def what_shapes_a_state(self) -> tuple[dict[str, Tensor], list[Any]]:
        # The scorer is a copy of weights that are, or were, among the others.
        weights = {k: v for k, v in self.model.state_dict().items() if not k.startswith("scorer.")}
        config = self.model.config
        names = product(("entity", "scene"), ("visual", "query"), ("rule", "slots"))
        banks = [getattr(config, "_".join(name)) for name in names]
        if config.short_video_margin != SHORT_VIDEO_MARGIN:  # The default is no part of the name.
            banks.append(float(config.short_video_margin))
        size = [self.processor.image_processor.size[side] for side in ("height", "width")]
        if config.patch_grid is not None:
            size.append(config.patch_grid)
        return weights, [banks, size]

    # Asking

    def groups(self, questions: Sequence[str]) -> list[list[str]]:
        read, _ = self.processor.without_options(questions)
        rows = encode_prompts(self.processor.qformer_tokenizer, read)
        lengths = dict(zip(questions, map(len, rows), strict=True))
        groups: list[list[str]] = []
        for question in sorted(lengths, key=lengths.__getitem__):
            has_room = groups and len(groups[-1]) < self.questions_per_step
            if not has_room or lengths[question] > self.padding * lengths[groups[-1][0]]:
                groups.append([])
            groups[-1].append(question)
        return groups

    def start(self, questions: Sequence[str], probes: list[str] | None = None) -> HierarQState:
        entities: Any = None if self.model.reads_nouns else []  # The tagger takes seconds to load.
        inputs = self.processor(text=list(map(tidy, questions)), entities=entities, probes=probes)
        return self.model.start(inputs, differentiable=False)

    def start_turn(self, question: str, earlier: Sequence[Turn], instructions: str) -> HierarQState:
        """It reads one question, so a follow-up takes over only which frames matter."""
        prompt, thread = self.processor.prompt_for(question), thread_of(question, earlier)
        if thread and probe_from_question(prompt).lean == ANY_TIME:
            opening = probe_from_question(thread[0].question)
            if opening.scores_frames:
                return self.start([prompt], [opening.text])
        return self.start([prompt])

    def scored_rows(self, state: HierarQState) -> list[int]:
        return state.probes.answer_ids.any(1).nonzero().flatten().tolist() if state.probes else []

    def find(self, chunks: Chunks, description: str, threshold: float) -> list[Span]:
        """A span goes on for as long as the model says yes, so that a flicker does not split it."""
        probe = probe_from_description(description)
        inputs = self.processor(text=description, probes=probe, entities=[])
        times, beliefs = [], []
        for chunk in map(self.model.with_features, chunks):
            times += [time / 1000 for time in chunk["frame_times_ms"][0].tolist()]
            scores = self.model.score_frames(chunk["frame_features"], inputs)[0]
            beliefs += scores.sigmoid().tolist()
        frames, spans = zip(times, times[1:] + times[-1:], beliefs, strict=True), []
        for _, run in groupby(frames, lambda frame: frame[2] >= min(threshold, 0.5)):
            starts, ends, run_beliefs = zip(*run, strict=True)
            if max(run_beliefs) >= threshold:
                spans.append(Span(starts[0], ends[-1], max(run_beliefs)))
        return sorted(spans, key=lambda span: -span.score)

    def judge(self, descriptions: Sequence[str]) -> Judge:
        return PaperJudge(self.model, self.processor, descriptions, self.find_threshold)

    # Drawing the memory

    def slots(self, state: HierarQState) -> tuple[list[Span], list[Span]]:
        long, short = (
            slot_spans(stream.memory.visual, 0, int(state.time_ms[0]))
            if stream and stream.memory
            else []
            for stream in (state.scene, state.entity)
        )
        return long, short

    def idle_short_slots(self) -> int:
        config = self.model.config
        return config.entity_visual_slots + 1 if config.use_entity_stream else 0

    def goes_by_time(self, state: HierarQState) -> bool:
        return state.probes is not None

    # Fine-tuning

    @classmethod
    def tuned_settings(cls, of_the_run: dict[str, Any]) -> dict[str, Any]:
        return of_the_run

    @classmethod
    def needs_scorer(cls, processor: Any, questions: Iterable[str]) -> bool:
        return any(processor(text=x, entities=[])["probe_answer_ids"].any() for x in questions)

    def lora_targets(self) -> str:
        return LORA_TARGETS

    def cannot_be_sharded(self) -> str | None:
        if self.model.all_tied_weights_keys:
            return "this model, whose embeddings are tied"
        return (
            "a model that puts a probe to each frame" if self.model.config.uses_relevance else None
        )

    def checkpoint_activations(self) -> None:
        language_model = self.model.language_model
        if language_model.supports_gradient_checkpointing:
            self.model.activation_checkpointing_enable()
            if language_model.config.hidden_size < SMALL_WIDTH:  # It reads few tokens, too.
                language_model.activation_checkpointing_disable()

    def set_encoder_precision(self, dtype: torch.dtype) -> None:
        self.model.vision_model.to(dtype)
