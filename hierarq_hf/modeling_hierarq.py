"""HierarQ: a frozen ViT, two task-aware streams with memory, and a language model."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import GenerationConfig, GenerationMixin
from transformers.utils import ModelOutput, can_return_tuple

from .hub.pushing import HubMixin
from .memory import Bank, Chunk
from .processing_hierarq import HierarQProcessor
from .qformer.alignment import word_loss
from .qformer.inputs import (
    FRAME_INPUTS,
    PROBE_INPUTS,
    PROMPT_INPUTS,
    VIDEO_INPUTS,
    Frames,
    asked_of_frames,
    frames_in,
    probes_in,
    prompts_in,
)
from .qformer.labels import ANSWER_INPUTS, answer_to_teach, check_loss_of_trl
from .qformer.language_model import (
    after_token,
    answer_loss,
    context_inputs,
    generate_answer,
    log_likelihoods,
    only_last_logits,
    saying,
    teacher_forced,
    with_decoder_ids,
)
from .qformer.layers import Tokens, Watcher, gates_closed
from .qformer.modulator import tells_frames_apart
from .qformer.multiple_choice import OPTION_INPUTS, answers_with_letters, options_in, spelled_out
from .qformer.network import Hierarchy
from .qformer.pretrained_model import HierarQPreTrainedModel
from .qformer.relevance.weighting import has_scores, sum_of_scores, with_lean, without_doubtful
from .qformer.state import HierarQState
from .qformer.streams import BankSettings, QFormerStream, QFormerStreamState
from .qformer.tokenizing import tokenize_options
from .shared.answers import (
    CANNOT_HEAR,
    UNTRAINED,
    Answer,
    Choices,
    chosen_answer,
    unsure_answer,
    with_options,
    written_answer,
)
from .shared.evidence import Span, keep_best, spans_by_attention, spans_by_relevance
from .shared.trainer_support import given_arguments, inputs_of, limit_the_answer_alone


@dataclass
class HierarQOutput(ModelOutput):
    """`logits`, `hidden_states` and `attentions` are the language model's (its decoder's).

    Given `answer_ids` without labels, `last_hidden_state` is what its head turns into the logits.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    cross_attentions: tuple[Tensor, ...] | None = None
    last_hidden_state: Tensor | None = None


class HierarQModel(HubMixin, HierarQPreTrainedModel, GenerationMixin):
    """Answers questions about a video of any length, which it reads into a state of fixed size.

    `forward` and `generate` take the processor's output. Underneath, and for streams:

        state = model.start(processor(text=question))
        state = model.step(processor(videos=frames), state)  # as often as frames come
        (answer,) = model.answer(state)  # at any time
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
        prompts = prompts_in(inputs, self._input_device)
        if differentiable is None:
            differentiable = self.training and torch.is_grad_enabled()
        probes = probes_in(inputs, self._input_device) if self.config.uses_relevance else None
        entity = scene = None
        if self.config.use_entity_stream and (differentiable or self._entity_stream_matters()):
            entity = self._start_stream(self.entity_modulator, prompts.entity, differentiable)
        if self.config.use_scene_stream:
            scene = self._start_stream(self.scene_modulator, prompts.scene, differentiable)
        return HierarQState(
            prompt=prompts.language_model,
            qformer_prompt=asked_of_frames(prompts.qformer, probes),
            probes=probes,
            moments=None,
            entity=entity,
            scene=scene,
            time_ms=torch.full_like(prompts.language_model.values[:, 0], -1),
            differentiable=differentiable,
            options=options_in(inputs, self._input_device),
            about_sound=inputs.get("about_sound"),
        )

    @torch.no_grad()
    def _start_stream(
        self, modulator: nn.Module | None, text: Tokens, differentiable: bool
    ) -> QFormerStreamState:
        """Encode the text for a stream's modulator, if that is going to run."""
        if modulator is None:
            return QFormerStreamState(None)
        if not differentiable and gates_closed(modulator) and not tells_frames_apart(modulator):
            return QFormerStreamState(None)
        encoded = self.prompt_encoder(text.values, attention_mask=text.mask).last_hidden_state
        return QFormerStreamState(Tokens(encoded.to(self._stream_dtype), text.mask.bool()))

    def step(self, frames: Mapping[str, Any], state: HierarQState) -> HierarQState:
        """Return the state after more frames. The result is the same however a video is cut up.

        Args:
            frames: `processor(videos=...)`: one video for each prompt, or one for them all.
                `frame_features` from `get_frame_features` may replace `pixel_values_videos`.
                `frame_scores`, (prompts, frames), are computed as by `score_frames` unless given.
                Any learned relevance is added to them.
                Times that don't go on from the state's are moved to begin a second after it.
            state: From `start` or an earlier `step`. It stays valid and unchanged.
        """
        video = frames_in(frames, state.time_ms)
        if video is None:
            return state
        if state.differentiable and self.config.gradient_frames:
            video = video.padded_in_front()  # So that the last frames are every video's last.
            cut = max(video.mask.shape[1] - self.config.gradient_frames, 0)
            if cut > 0:
                with torch.no_grad():
                    state = self._read_frames(video.part(0, cut), state)
                torch.clear_autocast_cache()  # Its casts of the weights have no gradients.
                video = video.part(cut, video.mask.shape[1])
        with torch.set_grad_enabled(state.differentiable and torch.is_grad_enabled()):
            return self._read_frames(video, state)

    def _read_frames(self, video: Frames, state: HierarQState) -> HierarQState:
        """The only frame loop."""
        count, size = video.mask.shape[1], self.config.chunk_frames
        saves_memory = self.gradient_checkpointing and torch.is_grad_enabled()
        for first in range(0, count, size):
            chunk = self._encode_and_score(video.part(first, first + size), state)
            # Checkpoints go around time, not layers, which would still keep every bank.
            # The last chunk would gain nothing: the backward pass begins with it.
            if saves_memory and first + size < count:
                state = checkpoint(self._read_chunk, chunk, state, use_reentrant=False)
            else:
                state = self._read_chunk(chunk, state)
        return state

    def _encode_and_score(self, frames: Frames, state: HierarQState) -> Chunk:
        features = frames.pictures
        if not frames.are_features:
            features = self.get_frame_features(frames.pictures, frames.mask)
        features = features.to(self._input_device, self._stream_dtype)
        scores = frames.scores
        if scores is None and state.probes is not None:
            scores = self._probe_scorer()(features, state.probes)
        mask = frames.mask[..., None].expand(features.shape[:3])
        return Chunk(features, mask, frames.times, scores)

    def _read_chunk(self, frames: Chunk, state: HierarQState) -> HierarQState:
        """The recurrence: the entity stream reads the frames, then the scene stream reads both."""
        evidence_scores, probes = None, state.probes
        if frames.scores is not None:
            # Even a doubtful frame is the best evidence that there is, but it must not sway a bank.
            evidence_scores = with_lean(frames.scores, frames.times, probes)
            scores = without_doubtful(frames.scores, probes)
            frames = frames._replace(scores=with_lean(scores, frames.times, probes))

        entity, scene, prompt = state.entity, state.scene, state.qformer_prompt
        entity_output = None
        if entity is not None:
            # Without query banks, the scene Q-Former runs only for an answer, and asks for it then.
            is_read = self.config.has_hierarchy and self._scene_stream(state).has_query_banks
            entity, entity_output, _ = self._entity_stream(state).update(
                entity, frames, prompt, None, needs_output=is_read
            )
        if scene is not None:
            scene, _, learned_scores = self._scene_stream(state).update(
                scene, frames, prompt, entity_output, needs_output=False
            )
            evidence_scores = sum_of_scores(evidence_scores, learned_scores)

        moments = state.moments
        if evidence_scores is not None:
            moments = keep_best(moments, frames, evidence_scores.detach().to(frames.times.device))
        last_time = frames.times.where(frames.mask[..., 0], -1).amax(1)
        time_ms = state.time_ms.maximum(last_time)
        return replace(state, moments=moments, entity=entity, scene=scene, time_ms=time_ms)

    # Made when asked for, because peft replaces the modules that it trains.
    def _entity_stream(self, state: HierarQState) -> QFormerStream:
        visual = BankSettings(self.config.entity_visual_rule, self.config.entity_visual_slots)
        queries = BankSettings(self.config.entity_query_rule, self.config.entity_query_slots)
        margin = self.config.short_video_margin
        return QFormerStream(
            self.entity_modulator, self.entity_qformer, visual, queries, state.probes, margin
        )

    def _scene_stream(self, state: HierarQState) -> QFormerStream:
        visual = BankSettings(self.config.scene_visual_rule, self.config.scene_visual_slots)
        queries = BankSettings(self.config.scene_query_rule, self.config.scene_query_slots)
        margin = self.config.short_video_margin
        if self.config.learned_relevance:  # Given scores, "merge" is "relevance".
            if visual.rule == "merge":  # The margin is only for the probes' noise.
                visual, margin = visual._replace(rule="relevance"), 0
            if queries.rule == "merge":
                queries = queries._replace(rule="relevance")
        return QFormerStream(
            self.scene_modulator, self.scene_qformer, visual, queries, state.probes, margin
        )

    def score_frames(self, features: Tensor, inputs: Mapping[str, Any] | HierarQState) -> Tensor:
        """Return each frame's relevance to each prompt, (prompts, frames).

        It is logit(yes) - logit(no) for the prompt's probe, and 0 if the prompt has none.
        Learned relevance is no part of it, since that only ranks the frames of one video.

        Args:
            features: From `get_frame_features`: one video for each prompt, or one for them all.
            inputs: `processor(text=...)`, or a state, to get the scores that `step` would use. A
                state has probes only if the model's memory goes by relevance.
        """
        if self.is_untrained:
            raise ValueError(UNTRAINED)
        if isinstance(inputs, HierarQState):
            prompts, probes = len(inputs.time_ms), inputs.probes
        else:
            prompts, probes = len(inputs["input_ids"]), probes_in(inputs, self._input_device)
        if probes is None:
            return torch.zeros(prompts, features.shape[1], device=features.device)
        scorer, parts = self._probe_scorer(), []
        for part in features.split(self.config.chunk_frames, 1):
            parts.append(scorer(part.to(self._input_device, self._stream_dtype), probes))
        return torch.cat(parts, 1)

    def _read(self, state: HierarQState, watch: Watcher | None = None) -> tuple[list[Tokens], Bank]:
        """Return the outputs that the language model gets, and the bank that the last one read.

        `watch` is given the attention to that bank.
        """
        entity_memory = state.entity.memory if state.entity else None
        scene_memory = state.scene.memory if state.scene else None
        last_memory = scene_memory or entity_memory
        if last_memory is None or (state.time_ms < 0).any():
            raise ValueError("No frame has been read. Pass processor(videos=..., text=...).")

        prompt, entity, outputs = state.qformer_prompt, None, []
        if entity_memory is not None:
            entity_watch = watch if scene_memory is None else None
            entity = self._entity_stream(state).read(entity_memory, prompt, None, entity_watch)
            if not self.config.has_hierarchy:  # In a hierarchy, only the scene stream hears it.
                outputs.append(entity)
        if scene_memory is not None:
            outputs.append(self._scene_stream(state).read(scene_memory, prompt, entity, watch))
        return outputs, last_memory.visual

    def _state_after(self, inputs: Mapping[str, Any], state: HierarQState | None) -> HierarQState:
        """Return the state after any frames in `inputs`."""
        if state is None:
            state = self.start(inputs, differentiable=torch.is_grad_enabled())
        elif inputs.get("input_ids") is not None:
            ids = inputs["input_ids"].to(state.time_ms.device)
            if not torch.equal(ids, state.prompt.values):
                raise ValueError(
                    "The state was read for other prompts. model.start(...) begins anew."
                )
        if any(inputs.get(name) is not None for name in VIDEO_INPUTS):
            state = self.step(inputs, state)
        return state

    def _video_tokens(self, state: HierarQState) -> Tokens:
        """Return the Q-Formers' last output, in the language model's width."""
        outputs, _ = self._read(state)
        tokens = torch.cat([self.language_projection(x.values[:, 0]) for x in outputs], 1)
        mask = torch.cat([x.mask[:, 0].to(tokens.device) for x in outputs], 1)
        return Tokens(tokens, mask)

    def _context(self, state: HierarQState) -> dict[str, Any]:
        """Return what the language model is given."""
        video = self._video_tokens(state)
        if self.config.first_token_id is not None:
            video = after_token(self.language_model, self.config.first_token_id, video)
        return context_inputs(self.language_model, video, state.prompt)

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
        option_word_ids: Tensor | None = None,
        option_letter_ids: Tensor | None = None,
        answer_ids: Tensor | None = None,
        about_sound: Tensor | None = None,
        align_with: Tensor | None = None,
        **kwargs: Any,
    ) -> HierarQOutput:
        """Score an answer, given the processor's output, a `state`, or a state and more frames.

        `labels` (batch, n) is the answer alone, from `processor(text_target=...)`. The last n
        logits predict it, and `loss` is their mean cross-entropy. Without labels, the last logits
        predict the answer's first token. With the processor's `answer_ids`, there are only those n
        logits, and labels may be left out. BLIP's and Flan-T5's decoders also take their own
        `decoder_input_ids`. Other arguments go to the language model.

        With `align_with`, the token ids of all of a task's answers, the language model does not
        run. There is only a `loss`, which teaches new Q-Formers to point at the answer's words.
        """
        # Each has its own argument, because trainers drop the columns that `forward` doesn't name.
        inputs = {
            "pixel_values_videos": pixel_values_videos,
            "frame_features": frame_features,
            "frame_times_ms": frame_times_ms,
            "frame_mask": frame_mask,
            "frame_scores": frame_scores,
            "input_ids": input_ids,
            "attention_mask": attention_mask,
            "qformer_input_ids": qformer_input_ids,
            "qformer_attention_mask": qformer_attention_mask,
            "entity_input_ids": entity_input_ids,
            "entity_attention_mask": entity_attention_mask,
            "scene_input_ids": scene_input_ids,
            "scene_attention_mask": scene_attention_mask,
            "probe_input_ids": probe_input_ids,
            "probe_attention_mask": probe_attention_mask,
            "probe_qformer_input_ids": probe_qformer_input_ids,
            "probe_qformer_attention_mask": probe_qformer_attention_mask,
            "probe_answer_ids": probe_answer_ids,
            "probe_lean": probe_lean,
            "probe_is_question": probe_is_question,
            "option_word_ids": option_word_ids,
            "option_letter_ids": option_letter_ids,
            "about_sound": about_sound,
        }
        kwargs, state = given_arguments(kwargs), self._state_after(inputs, state)
        if labels is None and self.training and torch.is_grad_enabled():
            check_loss_of_trl(answer_ids, kwargs)
        kwargs.pop("shift_labels", None)
        answer = answer_to_teach(labels, answer_ids, input_ids)
        if answer is not None and state.options is not None:
            answer = spelled_out(answer, state.options, range(len(answer)))
        if align_with is not None:
            if answer is None:
                raise ValueError("align_with needs the answers: processor(..., text_target=...).")
            video, embeddings = self._video_tokens(state), self.get_input_embeddings()
            return HierarQOutput(loss=word_loss(video, embeddings, answer, align_with))
        arguments = teacher_forced(self.language_model, self._context(state), answer)
        if decoder_input_ids is not None:
            arguments = with_decoder_ids(arguments, decoder_input_ids)
        # A trainer that takes its own loss needs a logit for each label, and no others.
        first = 0 if answer is None or answer_ids is None else -answer.shape[1]
        if first:
            arguments |= only_last_logits(self.language_model, -first)
        arguments = {"use_cache": False, **arguments, **kwargs}
        with inputs_of(self.get_output_embeddings()) as hidden:
            output = self.language_model(**arguments, return_dict=True)
        return HierarQOutput(
            loss=None if answer is None else answer_loss(output.logits, answer),
            logits=output.logits[:, first:],
            last_hidden_state=hidden[-1][:, first:] if first and labels is None else None,
            hidden_states=output.get("hidden_states", output.get("decoder_hidden_states")),
            attentions=output.get("attentions", output.get("decoder_attentions")),
            cross_attentions=output.get("cross_attentions"),
        )

    @torch.no_grad()
    def answer(
        self,
        state: HierarQState,
        options: Choices | None = None,
        *,
        rows: Sequence[int] | None = None,
        guess: bool = False,
        processor: Any = None,
        **generate_kwargs: Any,
    ) -> list[Answer]:
        """Return an answer to each prompt of a state, with its text and its evidence.

        Args:
            options: A list for each answer. Unless it is empty, the answer is the likeliest of it.
            rows: The prompts to answer, by their numbers; by default all.
            guess: Whether to answer a question about sound too, as a benchmark needs.
            processor: It turns tokens into words. By default the checkpoint's own is loaded.
        """
        asked = with_options(range(len(state.time_ms)) if rows is None else rows, options)
        if guess and self.is_untrained:  # A benchmark would only print a score of 0.
            raise ValueError(UNTRAINED)
        if not asked or self.is_untrained:
            return [unsure_answer(UNTRAINED) for _ in asked]
        tokenizer, evidence = self._tokenizer_of(processor), self.evidence(state)
        write_all = cache(partial(self.generate, state, **generate_kwargs))  # One batch serves all.
        answers = []
        for row, choices in asked:
            if choices:
                scores = self.score_answers(state, tokenize_options(tokenizer, choices), row)
                answers.append(chosen_answer(choices, scores, evidence[row]))
            elif not guess and state.about_sound is not None and state.about_sound[row]:
                answers.append(Answer(CANNOT_HEAR, {}, []))
            else:
                end_ids = self.generation_config.eos_token_id
                answers.append(written_answer(tokenizer, write_all()[row], end_ids, evidence[row]))
        return answers

    def _tokenizer_of(self, processor: Any) -> Any:
        if processor is not None:
            return processor.tokenizer
        if self._own_tokenizer is None:
            if not self.name_or_path:
                raise ValueError("This model was not loaded from a checkpoint. Pass processor=.")
            own = HierarQProcessor.from_pretrained(self.name_or_path, **self._processor_options)
            self._own_tokenizer = own.tokenizer
        return self._own_tokenizer

    @torch.no_grad()
    def score_answers(self, state: HierarQState, labels: Tensor, row: int = 0) -> Tensor:
        """Return the log-likelihood of each answer in `labels` (answers, n) to prompt `row`."""
        if state.options is not None:
            labels = spelled_out(labels, state.options, [row] * len(labels))
        return log_likelihoods(self.language_model, self._context(state.row(row)), labels)

    @torch.no_grad()
    def evidence(self, state: HierarQState) -> list[list[Span]]:
        """Return for each prompt the spans of time that its answer most rests on, best first."""
        evidence, attended = [], None
        for row, now in enumerate(state.time_ms.tolist()):
            if state.probes is not None and state.probes.about_now[row] and now >= 0:
                evidence.append([Span(now / 1000, now / 1000, 1.0)])
            elif state.moments is not None and has_scores(state.moments, row):
                evidence.append(spans_by_relevance(state.moments, row, now))
            else:
                attended = attended or self._attention_to_bank(state)  # One pass serves all rows.
                evidence.append(spans_by_attention(*attended, row, now))
        return evidence

    def _attention_to_bank(self, state: HierarQState) -> tuple[Bank, Tensor]:
        """Return the bank that is read last, and the attention to it, (batch, tokens, slots)."""
        by_layer: list[Tensor] = []
        outputs, bank = self._read(state, by_layer.append)
        by_query = torch.stack(by_layer).mean(0)  # (batch, queries, keys)
        real = outputs[-1].mask.mT  # (batch, queries, 1)
        shares = (by_query * real).sum(1) / real.sum(1)
        return bank, shares.unflatten(1, bank.weight.shape[1:])

    @torch.no_grad()
    def generate(
        self,
        state: HierarQState | None = None,
        generation_config: GenerationConfig | None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the answer's tokens, without the prompt. It takes the same inputs as `forward`.

        Beams, sampling, `streamer` and the rest work as in any Transformers model. A prompt with
        lettered options gets the letter of the likeliest. An untrained model says that it is.
        """
        names = *PROMPT_INPUTS, *PROBE_INPUTS, *OPTION_INPUTS, *FRAME_INPUTS, *ANSWER_INPUTS
        inputs = {name: kwargs.pop(name, None) for name in (*names, "about_sound")}
        settings = copy.deepcopy(generation_config or GenerationConfig())
        kwargs = settings.update(**kwargs)
        if inputs["labels"] is not None:
            limit_the_answer_alone(settings)
        defaults = self.generation_config.to_dict()
        if settings.max_length is not None:  # Else our default length would silently win over it.
            del defaults["max_new_tokens"]
        settings.update(**defaults, defaults_only=True)
        read = self._state_after(inputs, state)

        def write() -> Any:
            return generate_answer(self.language_model, self._context(read), settings, **kwargs)

        if self.is_untrained:
            kwargs["prefix_allowed_tokens_fn"] = saying(self.config.untrained_ids or [], settings)
            return write()
        if read.options is None:
            return write()
        score = partial(self.score_answers, read)
        return answers_with_letters(read.options, score, write, settings, kwargs.get("streamer"))
