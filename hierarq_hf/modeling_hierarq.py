"""HierarQ: a frozen ViT, two task-aware streams with memory, and a language model."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import (
    GenerationConfig,
    GenerationMixin,
)
from transformers.utils import ModelOutput, can_return_tuple

from .evidence import Span, keep_best, spans_by_attention, spans_by_relevance
from .memory import Bank, Chunk
from .qformer_language import (
    context_inputs,
    generate_answer,
    log_likelihoods,
    teacher_forced,
)
from .qformer_layers import Tokens, Watcher, gates_closed
from .qformer_network import Hierarchy
from .qformer_parts import PROBE_INPUTS, HierarQPreTrainedModel
from .qformer_relevance import with_lean, without_doubtful
from .qformer_state import HierarQState
from .qformer_streams import QFormerStream, QFormerStreamState
from .state import times_after

PROMPT_INPUTS = tuple(
    f"{reader}{name}"
    for reader in ("", "qformer_", "entity_", "scene_")
    for name in ("input_ids", "attention_mask")
)
VIDEO_INPUTS = "pixel_values_videos", "frame_features"
FRAME_INPUTS = *VIDEO_INPUTS, "frame_times_ms", "frame_mask", "frame_scores"


@dataclass
class HierarQOutput(ModelOutput):
    """`logits`, `hidden_states` and `attentions` are the language model's (its decoder's)."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    cross_attentions: tuple[Tensor, ...] | None = None


class HierarQModel(HierarQPreTrainedModel, GenerationMixin):
    """Answers questions about a video of any length, which it reads into a state of fixed size.

    `forward` and `generate` take the processor's output. Underneath, and for streams:

        state = model.start(processor(text=question))
        state = model.step(processor(videos=frames), state)  # as often as frames come
        ids = model.generate(state=state)  # at any time
    """

    @property
    def reads_nouns(self) -> bool:
        """Whether a prompt's nouns can change an answer.

        If not, `processor(text=..., entities=[])` gives the same answers without the slow tagger.
        Training needs the nouns all the same, since it opens the gates that discard them.
        """
        if self.entity_modulator is None or gates_closed(self.entity_modulator):
            return False
        return self._entity_stream_matters()

    def _entity_stream_matters(self) -> bool:
        """Whether the entity stream reaches the answer, by itself or through an open gate."""
        if not self.config.has_hierarchy:
            return self.config.use_entity_stream
        links = [module for module in self.modules() if isinstance(module, Hierarchy)]
        return not all(gates_closed(link) for link in links)

    def start(self, inputs: Mapping[str, Any], differentiable: bool | None = None) -> HierarQState:
        """Return the state before any frame, for the prompts in `processor(text=...)`.

        Steps record gradients only if `differentiable`, which by default means in training mode.
        If they don't, whatever a closed gate would discard is not computed.
        """
        if missing := [name for name in PROMPT_INPUTS if inputs.get(name) is None]:
            raise ValueError(f"The prompt lacks {', '.join(missing)}. Use processor(text=...).")
        prompt = {}
        for ids, mask in zip(PROMPT_INPUTS[::2], PROMPT_INPUTS[1::2], strict=True):
            # Positions count from the first token, so padding on the left moves to the right.
            prompt[mask], order = inputs[mask].sort(dim=1, descending=True, stable=True)
            prompt[ids] = inputs[ids].gather(1, order)
        prompt = {name: tensor.to(self._input_device) for name, tensor in prompt.items()}
        if differentiable is None:
            differentiable = self.training and torch.is_grad_enabled()

        def begin(stream: str, modulator: nn.Module | None) -> QFormerStreamState:
            if modulator is None or (not differentiable and gates_closed(modulator)):
                return QFormerStreamState(None)
            ids, mask = prompt[f"{stream}_input_ids"], prompt[f"{stream}_attention_mask"]
            with torch.no_grad():
                text = self.prompt_encoder(ids, attention_mask=mask).last_hidden_state
            return QFormerStreamState(Tokens(text.to(self._stream_dtype), mask.bool()))

        entity_is_read = self.config.use_entity_stream and (
            differentiable or self._entity_stream_matters()
        )
        return HierarQState(
            prompt=Tokens(prompt["input_ids"], prompt["attention_mask"]),
            qformer_prompt=Tokens(prompt["qformer_input_ids"], prompt["qformer_attention_mask"]),
            probes=self._probes(inputs) if self.config.uses_relevance else None,
            moments=None,
            entity=begin("entity", self.entity_modulator) if entity_is_read else None,
            scene=begin("scene", self.scene_modulator) if self.config.use_scene_stream else None,
            time_ms=torch.full_like(prompt["input_ids"][:, 0], -1),
            differentiable=differentiable,
        )

    def step(self, frames: Mapping[str, Any], state: HierarQState) -> HierarQState:
        """Return the state after more frames. The result is the same however a video is cut up.

        Args:
            frames: `processor(videos=...)`: one video for each prompt, or one for them all.
                `frame_features` from `get_frame_features` may replace `pixel_values_videos`.
                `frame_scores`, (prompts, frames), are computed as by `score_frames` unless given.
                Times that don't go on from the state's are moved to begin a second after it.
            state: From `start` or an earlier `step`. It stays valid and unchanged.
        """
        pixels, features, times, mask, scores = (frames.get(name) for name in FRAME_INPUTS)
        video = pixels if features is None else features
        if video is None:
            raise ValueError("There are no frames. Use processor(videos=...).")
        (batch, count), prompts = video.shape[:2], len(state.time_ms)
        if batch not in (1, prompts):
            raise ValueError(
                f"The state has {prompts} prompts, but there are {batch} videos. Give one video, "
                "or one for each prompt; model.start(...) begins a state for other prompts."
            )
        if count == 0:
            return state
        times, mask = times_after(state.time_ms, times, mask, batch, count)

        truncated = 0
        if state.differentiable and self.config.gradient_frames:
            truncated = max(count - self.config.gradient_frames, 0)
            mask, order = mask.sort(dim=1, stable=True)  # So that every row ends at the last frame.
            times = times.gather(1, order)
            scores = None if scores is None else scores.take_along_dim(order.to(scores.device), 1)
            video = video[torch.arange(batch)[:, None], order.to(video.device)]

        size = self.config.chunk_frames
        cuts = [*range(0, truncated, size), *range(truncated, count, size), count]
        for part in map(slice, cuts, cuts[1:]):
            tokens = video[:, part]
            if features is None:
                tokens = self.get_frame_features(tokens, mask[:, part])
            tokens = tokens.to(self._input_device, self._stream_dtype)
            chunk = Chunk(tokens, mask[:, part, None].expand(tokens.shape[:3]), times[:, part])
            if scores is not None:
                chunk = chunk._replace(scores=scores[:, part].to(tokens.device).expand(prompts, -1))
            elif state.probes:
                chunk = chunk._replace(scores=self._score(tokens, state.probes))
            record = torch.is_grad_enabled() and state.differentiable and part.start >= truncated
            if truncated and part.start == truncated:
                torch.clear_autocast_cache()  # Its casts of the weights have no gradients.
            with torch.set_grad_enabled(record):
                # Checkpoints go around time, not layers, which would still keep every bank.
                # The last chunk would gain nothing: the backward pass begins with it.
                if record and self.gradient_checkpointing and part.stop < count:
                    state = checkpoint(self._read_chunk, chunk, state, use_reentrant=False)
                else:
                    state = self._read_chunk(chunk, state)
        return state

    def _stream(self, name: str) -> QFormerStream:
        parts = (getattr(self, f"{name}_{part}") for part in ("modulator", "qformer"))
        return QFormerStream(name, self.config, *parts)

    def _read_chunk(self, frames: Chunk, state: HierarQState) -> HierarQState:
        """The recurrence: the entity stream reads the frames, then the scene stream reads both."""
        if frames.scores is not None:
            scores = with_lean(frames.scores, frames.times, state.probes)
            state = replace(state, moments=keep_best(state.moments, frames, scores))
            scores = without_doubtful(frames.scores, state.probes)
            frames = frames._replace(scores=with_lean(scores, frames.times, state.probes))
        entity, scene, prompt, tokens = state.entity, state.scene, state.qformer_prompt, None
        if entity is not None:
            needed = self.config.has_hierarchy and self._stream("scene").has_query_banks
            entity, tokens = self._stream("entity").update(entity, frames, prompt, None, needed)
        if scene is not None:
            scene, _ = self._stream("scene").update(scene, frames, prompt, tokens, False)
        time = state.time_ms.maximum(frames.times.where(frames.mask[..., 0], -1).amax(1))
        return replace(state, entity=entity, scene=scene, time_ms=time)

    def _read(self, state: HierarQState, watch: Watcher | None = None) -> tuple[list[Tokens], Bank]:
        """Return the streams' outputs at the last frame, and the last stream's visual bank."""
        if (state.time_ms < 0).any():
            raise ValueError("No frame has been read. Pass processor(videos=..., text=...).")
        streams = [(x, getattr(state, x).memory) for x in ("entity", "scene") if getattr(state, x)]
        outputs: list[Tokens] = []
        for name, memory in streams:
            entity, last = next(iter(outputs), None), name == streams[-1][0]
            read = self._stream(name).read
            outputs.append(read(memory, state.qformer_prompt, entity, watch if last else None))
        return outputs[-1:] if self.config.has_hierarchy else outputs, memory.visual

    def _context(self, inputs: Mapping[str, Any], state: HierarQState | None) -> dict[str, Any]:
        """Read any frames in `inputs`, and return what the language model is given."""
        if state is None:
            state = self.start(inputs, differentiable=torch.is_grad_enabled())
        elif (ids := inputs.get("input_ids")) is not None and not torch.equal(
            ids.to(state.time_ms.device), state.prompt.values
        ):
            raise ValueError("The state was read for other prompts. model.start(...) begins anew.")
        if any(inputs.get(name) is not None for name in VIDEO_INPUTS):
            state = self.step(inputs, state)
        outputs, _ = self._read(state)
        tokens = torch.cat([self.language_projection(x.values[:, 0]) for x in outputs], 1)
        mask = torch.cat([x.mask[:, 0].to(tokens.device) for x in outputs], 1)
        return context_inputs(self.language_model, Tokens(tokens, mask), state.prompt)

    @can_return_tuple
    def forward(
        self,
        pixel_values_videos: Tensor | None = None,
        frame_features: Tensor | None = None,
        frame_times_ms: Tensor | None = None,
        frame_mask: Tensor | None = None,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        qformer_input_ids: Tensor | None = None,
        qformer_attention_mask: Tensor | None = None,
        entity_input_ids: Tensor | None = None,
        entity_attention_mask: Tensor | None = None,
        scene_input_ids: Tensor | None = None,
        scene_attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        state: HierarQState | None = None,
        frame_scores: Tensor | None = None,
        probe_input_ids: Tensor | None = None,
        probe_attention_mask: Tensor | None = None,
        probe_qformer_input_ids: Tensor | None = None,
        probe_qformer_attention_mask: Tensor | None = None,
        probe_answer_ids: Tensor | None = None,
        probe_lean: Tensor | None = None,
        probe_is_question: Tensor | None = None,
        **kwargs: Any,
    ) -> HierarQOutput:
        """Score an answer, given the processor's output, a `state`, or a state and more frames.

        `labels` (batch, n) is the answer alone, from `processor(text_target=...)`. The last n
        logits predict it, and `loss` is their mean cross-entropy. Without labels, the last logits
        predict the answer's first token. BLIP's and Flan-T5's decoders also take their own
        `decoder_input_ids`. Other arguments go to the language model.
        """
        context = self._context(locals(), state)
        inputs = teacher_forced(self.language_model, context, labels)
        if decoder_input_ids is not None:
            if not (names := {"input_ids", "decoder_input_ids"} & inputs.keys()):
                raise ValueError("This language model has no decoder of its own. Pass labels.")
            inputs[names.pop()] = decoder_input_ids
        output = self.language_model(**{"use_cache": False, **inputs, **kwargs}, return_dict=True)
        loss = None
        if labels is not None:
            logits = output.logits[:, -labels.shape[1] :].flatten(0, 1)
            logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
            loss = nn.functional.cross_entropy(logits, labels.flatten().to(logits.device))
        return HierarQOutput(
            loss=loss,
            logits=output.logits,
            hidden_states=output.get("hidden_states", output.get("decoder_hidden_states")),
            attentions=output.get("attentions", output.get("decoder_attentions")),
            cross_attentions=output.get("cross_attentions"),
        )

    @torch.no_grad()
    def score_answers(self, state: HierarQState, labels: Tensor, row: int = 0) -> Tensor:
        """Return the log-likelihood of each answer in `labels` (answers, n) to prompt `row`."""
        return log_likelihoods(self.language_model, self._context({}, state.row(row)), labels)

    @torch.no_grad()
    def evidence(self, state: HierarQState) -> list[list[Span]]:
        """Return for each prompt the spans of time that its answer most rests on, best first."""
        times = state.time_ms.tolist()
        scored = (
            state.probes.in_use.tolist()
            if state.probes
            else [state.moments is not None] * len(times)
        )
        if state.moments is None or not all(scored):
            shares: list[Tensor] = []
            outputs, bank = self._read(state, shares.append)
            mask = outputs[-1].mask.mT  # (batch, queries, 1)
            attention = (torch.stack(shares).mean(0) * mask).sum(1) / mask.sum(1)
            attention = attention.unflatten(1, bank.weight.shape[1:])
        return [
            spans_by_relevance(state.moments, row, now)
            if state.moments and scored[row]
            else spans_by_attention(bank, attention, row, now)
            for row, now in enumerate(times)
        ]

    @torch.no_grad()
    def generate(
        self,
        state: HierarQState | None = None,
        generation_config: GenerationConfig | None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the answer's tokens, without the prompt. It takes the same inputs as `forward`.

        Beams, sampling, `streamer` and the rest work as in any Transformers model.
        """
        names = *PROMPT_INPUTS, *PROBE_INPUTS, *FRAME_INPUTS, "labels"
        inputs = {name: kwargs.pop(name, None) for name in names}
        settings = copy.deepcopy(generation_config or GenerationConfig())
        kwargs = settings.update(**kwargs)
        defaults = self.generation_config.to_dict()
        if settings.max_length is not None:  # Else our default length would silently win over it.
            del defaults["max_new_tokens"]
        settings.update(**defaults, defaults_only=True)
        return generate_answer(
            self.language_model, self._context(inputs, state), settings, **kwargs
        )
