"""The look: every call of the VLM, through its own processor, chat template and `generate`."""

import inspect
import string
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from ...configuration_hierarq_chat import HierarQChatConfig
from ...questions.lettered_options import as_lettered_choice
from ...shared.answers import check_numbers
from ...text.progress import Progress, report
from ..record.glances import device_of
from ..record.pictures import Picture
from .chat_template import (
    PICTURE,
    Markup,
    defused,
    encode_with_ending,
    message,
    needs_start,
    without_thinking,
)
from .look_cache import ENCODINGS
from .picture_encodings import encode_picture, image_tokens, joined, takes_encodings, weights_stamp
from .picture_options import as_shown, picture_options
from .prefix_cache import can_go_on, generate_going_on
from .prompts import YES_OR_NO
from .reader import Parts, Reader, TextGlances

# Some VLMs keep state on the module from one token to the next, as Qwen's do their positions.
ONE_AT_A_TIME = threading.RLock()


class VlmReader(Reader):
    """A VLM of Transformers. A prompt is in its template, with one picture for the video."""

    def __init__(
        self,
        vlm: Any,
        processor: Any,
        config: HierarQChatConfig,
        glancer: Any,
        text_glances: TextGlances,
    ) -> None:
        super().__init__(config, glancer, text_glances, config.most_pictures, weights_stamp(vlm))
        self.vlm, self.processor, self.device = vlm, processor, device_of(vlm)
        self.render = without_thinking(processor.apply_chat_template, processor.chat_template)
        self.tokenizer, self.markup = processor.tokenizer, Markup.of(self.render)
        self._looks = 0  # Pictures that it has encoded.

    def is_about_a_video(self, prompt: str) -> bool:
        return self.markup.picture in prompt

    def filled(self, prompt: str, parts: Parts) -> tuple[str, list[Picture]]:
        """Return a prompt with `parts` in the place of its video, and their pictures."""
        pictures = [part for part in parts if not isinstance(part, str)]
        texts = [
            defused(x, self.tokenizer) if isinstance(x, str) else self.markup.picture for x in parts
        ]
        if parts and isinstance(parts[-1], str):  # A template may write something after a picture.
            prompt = self.markup.with_words_after_the_video(prompt, texts.pop())
        return prompt.replace(self.markup.picture, "".join(texts)), pictures

    def letter_scores(self, prompt: str, parts: Parts, options: Sequence[str]) -> Tensor:
        choice = defused(as_lettered_choice(options), self.tokenizer)
        with_choice = self.filled(self.markup.with_words_added(prompt, choice), parts)
        return self.first_word_scores(*with_choice, string.ascii_uppercase[: len(options)])

    def inputs(
        self, prompt: str, pictures: Sequence[Picture], reuse: bool = True
    ) -> dict[str, Any]:
        """Return the VLM's inputs for a prompt that has been `filled` with `pictures`."""
        inputs = self._process(prompt, pictures)
        if reuse and pictures and self._takes_encodings and "pixel_values" in inputs:
            encodings = self._encodings(pictures, inputs)
            if encodings and (all_as_one := joined(encodings)):
                del inputs["pixel_values"]
                inputs["mm_encoder_outputs"] = {"image": all_as_one}
        return inputs

    def _encodings(self, pictures: Sequence[Picture], inputs: dict[str, Any]) -> list[Any]:
        """Return each picture's own encoding, for the `inputs` that show them all.

        There are none if the VLM takes a picture otherwise when alone, as LLaVA-OneVision does.
        """

        @cache
        def alone(picture: Picture) -> dict[str, Any]:
            return (
                inputs
                if len(pictures) == 1
                else self._process(self.prompt_about_a_picture("?"), [picture])
            )

        def encoded(picture: Picture) -> Any:
            report(Progress("Looking at picture", self._looks))
            self._looks += 1
            return encode_picture(self.vlm, alone(picture))

        sizes = [
            self._cached([x], "tokens", lambda x=x: image_tokens(self.vlm, alone(x)))
            for x in pictures
        ]
        if sum(sizes) != image_tokens(self.vlm, inputs):
            return []
        return [ENCODINGS.result([x], None, self._weights, partial(encoded, x)) for x in pictures]

    def _process(self, text: str, pictures: Sequence[Picture]) -> dict[str, Any]:
        options = self.config.picture_options
        if options is None:
            model_type = self.config.vlm_config.model_type
            options = {} if self.config.plain else picture_options(self.processor, model_type)
        images = [list(map(as_shown, self.fetch(pictures)))] if pictures else None
        inputs = self.processor(
            text=[text],
            images=images,
            add_special_tokens=needs_start(self.tokenizer, text),
            return_tensors="pt",
            **options,
        )
        check_length(self.config, inputs["input_ids"].shape[1])
        return dict(inputs.to(self.device).to(self.vlm.dtype))

    @property
    def _takes_encodings(self) -> bool:
        """Whether a picture can be encoded once, for all the questions that are shown it."""
        if self.config.plain or self.vlm.training or torch.is_grad_enabled():
            return False
        return takes_encodings(self.vlm)

    @contextmanager
    def _running(self) -> Iterator[None]:
        """Hold the VLM for one call. Its NaN is an error, which a trainer reports by itself."""

        def check(_head: Any, _hidden: Any, logits: Tensor) -> None:
            if not torch.is_grad_enabled():
                check_numbers(logits[..., -1, :])

        with ONE_AT_A_TIME, self.vlm.get_output_embeddings().register_forward_hook(check):
            yield

    def generate(
        self, prompt: str, pictures: Sequence[Picture], prompt_ids: Tensor, **options: Any
    ) -> tuple[Any, int]:
        """Return the output of the VLM's `generate`, and how many of its tokens are the prompt.

        The caller's own stopping criteria and logits processors see `prompt_ids` in their place.
        """
        settings = options["generation_config"]
        is_one_sequence = max(settings.num_beams or 1, settings.num_return_sequences or 1) == 1

        def run() -> tuple[Any, int]:
            with self._running():
                inputs = self.inputs(prompt, pictures, reuse=is_one_sequence)
                report(Progress("Writing"))
                length = inputs["input_ids"].shape[1]
                hooks = {
                    name: [
                        partial(_after_prompt, hook, prompt_ids, length) for hook in options[name]
                    ]
                    for name in ("stopping_criteria", "logits_processor")
                    if options.get(name)
                }
                if can_go_on(inputs, options):
                    arguments = inputs, options | hooks, pictures, self._weights
                    return generate_going_on(self.vlm, *arguments), length
                return self.vlm.generate(**inputs, **options | hooks), length

        # A live stream asks again at every frame, mostly about the same pictures.
        is_repeatable = len(options) == 1 and not (
            settings.do_sample or settings.return_dict_in_generate
        )
        if pictures and is_repeatable and not self.vlm.training:
            return self._cached(pictures, (prompt, settings.to_json_string()), run)
        return run()

    def forward(
        self, prompt: str, pictures: Sequence[Picture], **options: Any
    ) -> tuple[Any, Tensor]:
        """Return the VLM's output, and the ids that it is for."""
        with self._running():
            inputs = self.inputs(prompt, pictures)
            return self.vlm(**inputs, use_cache=False, **options), inputs["input_ids"][0]

    def log_likelihood(self, prompt: str, pictures: Sequence[Picture], ending: str) -> Tensor:
        """Return the log-probability that the VLM goes on from `prompt` with `ending`."""
        prompt = self.markup.ready_for_the_answer(prompt)
        whole, given = encode_with_ending(self.tokenizer, prompt, ending)
        count = len(whole) - given
        output, ids = self.forward(prompt + ending, pictures)
        chances = output.logits[0, -count - 1 : -1].float().log_softmax(1)
        return chances.gather(1, ids[-count:, None].to(chances.device)).sum()

    def prompt_about_a_picture(self, words: str) -> str:
        turn = message("user", PICTURE, defused(words, self.tokenizer))
        return self.markup.ready_for_the_answer(self.render([turn], add_generation_prompt=True))

    def first_word_scores(
        self, prompt: str, pictures: Sequence[Picture], words: Sequence[str]
    ) -> Tensor:
        """Return the log-probability that the answer begins with each word."""
        prompt = self.markup.ready_for_the_answer(prompt)
        if torch.is_grad_enabled() or self.vlm.training:
            return self._first_word_scores(prompt, pictures, words)
        run = partial(self._first_word_scores, prompt, pictures, words)
        return self._cached(pictures, (prompt, tuple(words)), run).clone()

    def _first_word_scores(
        self, prompt: str, pictures: Sequence[Picture], words: Sequence[str]
    ) -> Tensor:
        can_skip = "logits_to_keep" in inspect.signature(self.vlm.forward).parameters
        only_last = {"logits_to_keep": 1} if can_skip else {}
        output, _ = self.forward(prompt, pictures, **only_last)
        scores = output.logits[0, -1].float().log_softmax(0).cpu()
        firsts = []
        for word in words:
            spellings = self.tokenizer([word, f" {word}"], add_special_tokens=False)["input_ids"]
            # Some tokenizers make the space a token of its own.
            ids = {next(x for x in row if self.tokenizer.decode([x]).strip()) for row in spellings}
            firsts.append(scores[sorted(ids)].logsumexp(0))
        return torch.stack(firsts)

    def yes_over_no(self, picture: Picture, question: str) -> float:
        def run() -> float:
            prompt = self.prompt_about_a_picture(YES_OR_NO.format(question))
            yes, no = self.first_word_scores(prompt, [picture], ["Yes", "No"]).tolist()
            return yes - no

        return self._cached([picture], question, run)

    def say(self, pictures: Sequence[Picture], request: str, most_tokens: int) -> str:
        def run() -> str:
            greedy = {"max_new_tokens": most_tokens, "do_sample": False, "num_beams": 1}
            with self._running():
                inputs = self.inputs(*self.filled(self.prompt_about_a_picture(request), pictures))
                answer = self.vlm.generate(**inputs, **greedy)[0, inputs["input_ids"].shape[1] :]
            return self.tokenizer.decode(answer, skip_special_tokens=True).strip()

        return self._cached(pictures, request, run)


def check_length(config: HierarQChatConfig, tokens: int) -> None:
    """Past its context, a VLM runs for minutes and writes nonsense."""
    context = getattr(config.get_text_config(), "max_position_embeddings", None)
    if context and tokens >= context and not config.plain:
        raise ValueError(
            f"The prompt is too long: it has {tokens:,} tokens, and the model's context holds "
            f"{context:,} with the pictures and the answer. Shorten it."
        )


def _after_prompt(hook: Any, prompt_ids: Tensor, length: int, ids: Tensor, scores: Any) -> Any:
    prompts = prompt_ids.to(ids.device).expand(len(ids), -1)
    return hook(torch.cat([prompts, ids[:, length:]], 1), scores)
