"""HierarQ's memory in front of any chat vision-language model. Our extension, not the paper's.

It glances at every frame with SigLIP, remembers the glances that fit the question, and lets the
VLM look at only a few pictures.
"""

import copy
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import (
    AutoModelForImageTextToText,
    GenerationConfig,
    GenerationMixin,
    PreTrainedModel,
    SiglipModel,
)
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
from transformers.utils import ModelOutput, can_return_tuple

from .chat.answering import Generation, answer_to, generate_rows
from .chat.computed.by_form import plan_for
from .chat.computed.chapter_titles import Chapter, titled
from .chat.loading import GLANCE_TOKENIZER, VLM_PROCESSOR, load_chat_model
from .chat.loss import aligned_outputs, next_token_loss, prompts_before
from .chat.memory_mixin import FRAME_INPUTS, MemoryMixin, has_footage
from .chat.read.chat_template import Prompt, text_of
from .chat.read.vlm import VlmReader, check_length
from .chat.recall.moments import Asked, moments_of
from .chat.recall.plans import for_the_vlm, parts_for
from .chat.recall.state import HierarQChatState
from .chat.record.glances import (
    unwrapped,
)
from .configuration_hierarq_chat import HierarQChatConfig
from .hub.pushing import HubMixin
from .questions.recognising import Question
from .questions.tidying import IGNORED
from .shared.answers import Answer, Choices, with_options
from .shared.evidence import Span
from .shared.trainer_support import (
    USE_THE_COLLATOR,
    given_arguments,
    without_first,
)

PROMPT_INPUTS = "input_ids", "attention_mask", "questions"

# `Trainer`'s label smoothing shifts labels only for a class named here. Without the shift, a model
# would silently learn to repeat each token.
MODEL_FOR_CAUSAL_LM_MAPPING_NAMES[HierarQChatConfig.model_type] = "HierarQChatModel"


@dataclass
class HierarQChatOutput(ModelOutput):
    """`logits` are the VLM's, (batch, tokens, vocabulary), at the processor's `input_ids`.

    Without labels there is `last_hidden_state` too, which the VLM's head turns into those logits.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    last_hidden_state: Tensor | None = None


class HierarQChatModel(MemoryMixin, HubMixin, PreTrainedModel, GenerationMixin):
    """Answers in sentences about a video of any length, which it reads into a bounded state.

    `forward` and `generate` take the processor's output. Underneath, and for streams:

        state = model.start(processor(text=question))
        state = model.step(processor(videos=frames), state)  # as often as frames come
        (answer,) = model.answer(state)  # at any time
    """

    config: HierarQChatConfig
    input_modalities = ["video", "image", "text"]
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False
    _no_split_modules = ["SiglipModel"]
    _supports_sdpa = _supports_flash_attn = _supports_flex_attn = True

    def __init__(self, config: HierarQChatConfig) -> None:
        super().__init__(config)
        config.validate()  # `from_pretrained(..., name=value)` sets values after the first check.
        # First, so that `device_map="auto"` gives the best device to what runs at every frame.
        self.glancer = SiglipModel(config.glance_config)
        self.vlm = AutoModelForImageTextToText.from_config(config.vlm_config)
        # Which pictures go into a prompt is known only once the video is read, so the model has
        # these, and not its processor. `from_pretrained` sets them.
        self.vlm_processor: Any = None
        self.glance_tokenizer: Any = None
        self.post_init()
        self.glancer.requires_grad_(False)

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike, *args: Any, **kwargs: Any
    ) -> Any:
        """Load a converted checkpoint, "hierarq-chat", or any chat VLM that takes several images.

        With a VLM, `glancer=` names the SigLIP, and any value of `HierarQChatConfig` can be set.
        """
        return load_chat_model(
            cls, super().from_pretrained, pretrained_model_name_or_path, args, kwargs
        )

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> Any:
        # A push comes back here without `push_to_hub`, and uploads what that call writes.
        if kwargs.get("is_main_process", True) and not kwargs.get("push_to_hub"):
            self.vlm_processor.save_pretrained(Path(save_directory, VLM_PROCESSOR))
            self.glance_tokenizer.save_pretrained(Path(save_directory, GLANCE_TOKENIZER))
        return super().save_pretrained(save_directory, *args, **kwargs)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.glancer.eval()
        return self

    def get_input_embeddings(self) -> nn.Module:
        return self.vlm.get_input_embeddings()

    def get_output_embeddings(self) -> nn.Module:
        return self.vlm.get_output_embeddings()

    # Glancing and remembering

    def start(self, inputs: Mapping[str, Any]) -> HierarQChatState:
        """Return the state before any frame, for the prompts in `processor(text=...)`."""
        if missing := [name for name in PROMPT_INPUTS if inputs.get(name) is None]:
            lacks = ", ".join(missing)
            raise ValueError(
                f"The prompt lacks {lacks}. Use processor(text=...). {USE_THE_COLLATOR}"
            )
        check_length(self.config, int(inputs["attention_mask"].sum(1).max()))  # Before any frame.
        state = self.begin(unwrapped(inputs["questions"]), self._prompts_in(inputs))
        return replace(
            state, input_ids=inputs["input_ids"], attention_mask=inputs["attention_mask"]
        )

    def score_frames(
        self, features: Tensor, inputs: Mapping[str, Any] | HierarQChatState
    ) -> Tensor:
        """Return SigLIP's logit between each prompt and each glance, (prompts, frames)."""
        state = inputs if isinstance(inputs, HierarQChatState) else self.start(inputs)
        return super().score_frames(features, state)

    def _prompts_in(self, inputs: Mapping[str, Any]) -> list[str]:
        ids, masks = inputs["input_ids"], inputs["attention_mask"].bool()
        prompts = unwrapped(inputs.get("prompts") or [None] * len(ids))
        return [
            text_of(self.vlm_processor.tokenizer, row[real].tolist(), prompt)
            for row, real, prompt in zip(ids, masks, prompts, strict=True)
        ]

    # Looking

    def reader(self) -> VlmReader:
        return VlmReader(
            self.vlm, self.vlm_processor, self.config, self.glancer, self.get_text_glances
        )

    def _read(self, inputs: Mapping[str, Any], state: HierarQChatState | None) -> HierarQChatState:
        """Return the state after any frames in `inputs`."""
        if state is None:
            state = self.start(inputs)
        elif (ids := inputs.get("input_ids")) is not None and not torch.equal(
            ids.cpu(), state.input_ids.cpu()
        ):
            raise ValueError("The state was read for other prompts. model.start(...) begins anew.")
        return self.step(inputs, state) if has_footage(inputs) else state

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        questions: Sequence[Question] | None = None,
        video_sources: Any = None,
        frame_features: Tensor | None = None,
        frame_times_ms: Tensor | None = None,
        frame_mask: Tensor | None = None,
        frame_pictures: Any = None,
        frame_scores: Tensor | None = None,
        labels: Tensor | None = None,
        state: HierarQChatState | None = None,
        speech_sources: Any = None,
        prompts: Sequence[Prompt] | None = None,
        screen_sources: Any = None,
        **kwargs: Any,
    ) -> HierarQChatOutput:
        """Run the VLM on the pictures that the memory picks. Nothing is computed in its place.

        As in any causal model, `labels` has the shape of `input_ids`, with -100 where no loss is
        taken, and the logits at a position predict the next. The video's own token is never learnt.
        """
        given_arguments(kwargs)
        values = (
            video_sources,
            frame_features,
            frame_times_ms,
            frame_mask,
            frame_pictures,
            frame_scores,
            speech_sources,
            screen_sources,
        )
        inputs = dict(zip(FRAME_INPUTS, values, strict=True))
        if attention_mask is None and input_ids is not None:
            attention_mask = torch.ones_like(input_ids)
        inputs |= {"input_ids": input_ids, "attention_mask": attention_mask}
        inputs |= {"questions": questions, "prompts": prompts}
        output = aligned_outputs(self.reader(), self._read(inputs, state))
        if labels is None:
            return HierarQChatOutput(logits=output.logits, last_hidden_state=output.hidden)
        loss = next_token_loss(output.logits, labels, output.is_word)
        return HierarQChatOutput(loss=loss, logits=output.logits)

    @torch.no_grad()
    def generate(
        self,
        input_ids: Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        state: HierarQChatState | None = None,
        **kwargs: Any,
    ) -> Any:
        """Return the prompt and then the answer, as a stock VLM does. It takes `forward`'s inputs.

        Beams, sampling, `streamer` and the rest go to the VLM. A computed answer is cut only by a
        `max_new_tokens` that is passed here. Given a training batch's `labels`, as by
        `Seq2SeqTrainer`, it answers the prompts before them, and returns the answers alone.
        """
        names = *PROMPT_INPUTS, *FRAME_INPUTS, "prompts", "labels"
        inputs = {name: kwargs.pop(name, None) for name in names}
        inputs["input_ids"], labels = kwargs.pop("inputs", input_ids), inputs["labels"]
        if labels is not None:
            inputs |= prompts_before(labels, inputs["input_ids"], inputs["attention_mask"])
        state = self._read(inputs, state)
        length = state.input_ids.shape[1]
        # As `Seq2SeqTrainer`'s user means it, `max_length` then counts the answer alone.
        generation = self._generation(length if labels is None else 0, generation_config, **kwargs)
        output = generate_rows(self.reader(), state, generation)
        return output if labels is None else without_first(output, length)

    def _generation(
        self, prompt_length: int, generation_config: GenerationConfig | None = None, **kwargs: Any
    ) -> Generation:
        """Join the caller's settings and the model's own."""
        settings = copy.deepcopy(generation_config or GenerationConfig())
        options = settings.update(**kwargs)
        if settings.max_length is not None and settings.max_new_tokens is None:
            # It counts the prompt that the caller sees, which has one token for the whole video.
            settings.max_new_tokens = settings.max_length - prompt_length
        settings.max_length, most_computed_tokens = None, settings.max_new_tokens
        settings.update(**self.generation_config.to_dict(), defaults_only=True)
        return Generation(settings, most_computed_tokens, options)

    @torch.no_grad()
    def answer(
        self,
        state: HierarQChatState,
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
            guess: Whether to answer about sound that was not listened to, as a benchmark needs.
            processor: Only the paper's family needs one. This model holds its VLM's.
        """
        asked = with_options(range(len(state.rows)) if rows is None else rows, options)
        if "generation_config" not in generate_kwargs:  # Whatever the VLM's makers prefer.
            generate_kwargs.setdefault("do_sample", False)
        generation = self._generation(state.input_ids.shape[1], **generate_kwargs)
        reader = self.reader()
        return [
            answer_to(reader, Asked(reader, state, row), choices, generation, guess)
            for row, choices in asked
        ]

    @torch.no_grad()
    def evidence(self, state: HierarQChatState, computed: bool = True) -> list[list[Span]]:
        """Return for each prompt the spans of time that its answer rests on, best first.

        There are none for a thing that was not seen. Without `computed`, they are those of the
        pictures that `forward`, `score_answers` and `score_options` show.
        """
        reader = self.reader()
        prompts = [Asked(reader, state, number) for number in range(len(state.rows))]
        return [(plan_for(x) if computed else for_the_vlm(x)).evidence for x in prompts]

    @torch.no_grad()
    def score_answers(self, state: HierarQChatState, labels: Tensor, row: int = 0) -> Tensor:
        """Return each answer's log-likelihood. `labels` is from `processor.tokenize_answers`."""
        reader = self.reader()
        asked = Asked(reader, state, row)
        prompt, pictures = reader.filled(asked.prompt, parts_for(asked, for_the_vlm(asked)))
        endings = [text_of(reader.tokenizer, x[x != IGNORED].tolist(), None) for x in labels]
        return torch.stack([reader.log_likelihood(prompt, pictures, x) for x in endings])

    @torch.no_grad()
    def score_options(
        self, state: HierarQChatState, options: Sequence[str], row: int = 0
    ) -> Tensor:
        """Offer up to 26 options as a lettered choice, and return each letter's log-likelihood."""
        asked = Asked(self.reader(), state, row)
        return asked.reader.letter_scores(
            asked.prompt, parts_for(asked, for_the_vlm(asked)), options
        )

    @torch.no_grad()
    def chapters(self, state: HierarQChatState, row: int = 0) -> list[Chapter]:
        """Cut the video where its content changes, and give each part a sentence."""
        return titled(self.reader(), state.rows[row], state.end_ms(row))

    @torch.no_grad()
    def moments(self, state: HierarQChatState, threshold: float = 0.5, row: int = 0) -> list[Span]:
        """Return where the subject of prompt `row` is seen or spoken of, best first.

        A span's score is the sigmoid of its margin in the test of presence, so 0.5 is a bare pass.
        """
        return moments_of(Asked(self.reader(), state, row), threshold)
