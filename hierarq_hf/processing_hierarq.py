"""Turns videos and prompts into the tensors that `HierarQModel` takes."""

import copy
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import BatchFeature
from transformers.utils import PROCESSOR_NAME

from .hub.checkpoint_files import base_of, has_file, is_from_parts, resolve_name
from .qformer.labels import ANSWER_INPUTS
from .qformer.multiple_choice import in_words, tokenize_choices
from .qformer.parts import Parts, find_source
from .qformer.relevance.probes import Probe, probe_from_question
from .qformer.tokenizing import extract_nouns, tokenize_answers, tokenize_probes, tokenize_prompts
from .questions.lettered_options import Choice, choice_in
from .questions.recognising import recognise
from .shared.chat_messages import Messages, split_answer
from .shared.processing import UNSET, VideoProcessorMixin, as_list, as_prompts, one_for_each
from .sources import Source
from .video.frames_at_times import Frame
from .video.reading import Clip

# A HierarQ prompt has no markup, because the Q-Formers and the noun tagger read it too.
CHAT_TEMPLATE = """
{%- if messages | map(attribute='role') | reject('eq', 'system') | list != ['user'] -%}
  {{- raise_exception('HierarQ answers one user message at a time, without earlier turns.') -}}
{%- endif -%}
{%- for message in messages -%}
  {%- if message.content is string -%}
    {{- message.content -}}
  {%- else -%}
    {{- message.content | selectattr('type', 'eq', 'text') | join(' ', attribute='text') -}}
  {%- endif -%}
  {{- '' if loop.last else ' ' -}}
{%- endfor -%}
""".strip()


class HierarQProcessor(VideoProcessorMixin):
    """Reads and resizes frames, and tokenises a prompt for each part that reads it.

    Args:
        image_processor: Holds the picture size.
        tokenizer: The language model's.
        qformer_tokenizer: The Q-Formers'.
        prompt_tokenizer: That of the BERT which encodes the prompt and its nouns.
        fps: Frames a second to read from a file; None for every frame.
        task_prompt: The prompt that a fine-tuned model learnt its labels or captions with, or a
            template with "{}" for its questions. Commands apply it; calling the processor does not.
        task_labels: The labels that it learnt.
        vocab_sizes: Of the Q-Formers' and BERT's tokenizers, saved as a check.
        read_options: Whether a prompt with lettered options is read as its question alone, and
            answered with the likeliest option's letter. It is on for a converted source, and off
            for a checkpoint that doesn't say, which may have been trained on whole prompts.
    """

    model_type = "hierarq"
    carried_modules = ("processing_hierarq",)
    prompts_hold_answers = False

    def __init__(
        self,
        image_processor: Any,
        tokenizer: Any,
        qformer_tokenizer: Any,
        prompt_tokenizer: Any,
        fps: float | None = 1.0,
        task_prompt: str | None = None,
        task_labels: list[str] | None = None,
        vocab_sizes: list[int] | None = None,
        chat_template: str | None = None,
        read_options: bool = False,
    ) -> None:
        self.read_options = read_options
        self.fps, self.task_prompt, self.task_labels = fps, task_prompt, task_labels
        self.vocab_sizes = [qformer_tokenizer.vocab_size, prompt_tokenizer.vocab_size]
        # Where a tokenizer's folder is lost, Transformers loads the language model's in its place.
        if vocab_sizes not in (None, self.vocab_sizes):
            raise OSError(
                "The checkpoint's qformer_tokenizer or prompt_tokenizer folder is missing or "
                "damaged. Copy or download the whole checkpoint again."
            )
        # Transformers can't save a processor that has one tokenizer in two roles.
        parts = [image_processor, tokenizer]
        for other in qformer_tokenizer, prompt_tokenizer:
            parts.append(copy.deepcopy(other) if any(other is x for x in parts) else other)
        super().__init__(*parts, chat_template=chat_template or CHAT_TEMPLATE)
        self.auto_map = {"AutoProcessor": "processing_hierarq.HierarQProcessor"}

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike, **kwargs: Any
    ) -> Any:
        """Load a HierarQ processor, or make one for any name that `HierarQModel` converts."""
        name = resolve_name(pretrained_model_name_or_path)
        saved = None if is_from_parts(name) else has_file(name, PROCESSOR_NAME, kwargs)
        if saved and "vocab_sizes" in json.loads(Path(saved).read_bytes()):  # Ours, not a source's.
            return super().from_pretrained(name, **kwargs)
        if (base := base_of(name, kwargs)) != name:
            return cls.from_pretrained(base, **kwargs | {"revision": None, "subfolder": ""})
        if (source := find_source(name, kwargs)) is None:
            raise OSError(f"{name} has no processor. Save or push the processor beside the model.")
        return cls.from_source(source, **kwargs)

    @classmethod
    def from_source(cls, source: Source | Parts, **kwargs: Any) -> HierarQProcessor:
        parts = source.processor_parts()
        if "size" in kwargs:
            images = parts["image_processor"]
            parts["image_processor"] = images.from_dict(images.to_dict(), size=kwargs["size"])
        fps, read_options = kwargs.get("fps", 1.0), kwargs.get("read_options", True)
        return cls(**parts, fps=fps, read_options=read_options)

    def __call__(
        self,
        videos: Any = None,
        text: str | Sequence[str] | None = None,
        *,
        images: Any = None,
        text_target: str | Sequence[str] | None = None,
        entities: Sequence[str] | Sequence[Sequence[str]] | None = None,
        probes: str | Sequence[str] | None = None,
        fps: float | None = UNSET,
        num_frames: int | None = None,
        start: float | None = None,
        end: float | None = None,
        return_tensors: str | None = "pt",
        **kwargs: Any,
    ) -> BatchFeature:
        """Return the inputs of `forward` and `generate`; of `start` or `step` if given one side.

        Args:
            videos: A file (its path, its bytes, a file object or a `datasets` row's video); frames
                (a uint8 array, or a list of PIL images, pictures' paths or `read_frames`' frames);
                or a list of any of those. Only a file is sampled.
            text: A prompt for each video, any number for one video, or one for all. Used as given,
                less any `<video>` or `<image>` at either end.
            images: A picture, or a list of them, each a video of one frame.
            text_target: The answer to each prompt, which becomes `labels`.
            entities: Words to use as a prompt's nouns, or a list of words for each prompt.
            probes: For each prompt, the yes/no question by which frames are found relevant, in
                place of the one that is made from it. With "", all frames are alike.
            fps: Frames a second to read from a path, and the rate of lists and arrays.
            num_frames: In place of `fps`, how many evenly spaced frames to read from a path.
            start, end: The part of a path to read, in seconds.
        """
        sampling = self._sampling(fps, num_frames, start, end)
        clips, prompts = self._rows(videos, images, text, sampling, kwargs)
        data: dict[str, Tensor] = {}
        if prompts:
            data |= self._text_inputs(prompts, entities, probes, text_target)
        if clips:
            read = [self._resize(x.frames() if isinstance(x, Clip) else x) for x in clips]
            data |= _frame_inputs(read)
        return BatchFeature(data, tensor_type=return_tensors)

    def chunks(self, frames: Iterable[Frame], size: int) -> Iterator[dict[str, Tensor]]:
        """Yield inputs for `step`, `size` frames at a time, so that a video is never held whole."""
        frames = iter(frames)
        while True:
            pixels, times = self._resize(islice(frames, size))
            if len(times) == 0:
                return
            yield _frame_inputs([(pixels, times)])

    def check_prompt(self, text: str | Sequence[str]) -> None:
        """Raise the ValueError that calling the processor with `text` would, but at once."""
        self._tokenize(self.without_options(as_prompts(text))[0])

    def without_options(self, prompts: Sequence[str]) -> tuple[list[str], list[Choice | None]]:
        """Return what the model reads of each prompt, and the choice that it offers, if any."""
        found = [choice_in(prompt) if self.read_options else None for prompt in prompts]
        choices = [choice if choice and choice.wants_a_letter else None for choice in found]
        pairs = zip(prompts, choices, strict=True)
        return [choice.question if choice else prompt for prompt, choice in pairs], choices

    def tokenize_answers(self, answers: Sequence[str]) -> Tensor:
        """Return each answer's tokens and the end token, padded on the right with -100."""
        return tokenize_answers(self.tokenizer, answers)

    def _prompt_of(self, messages: Messages, **options: Any) -> str:
        # These models follow no instructions: a system message would only change the question.
        messages, answer = split_answer([x for x in messages if x["role"] != "system"])
        prompt = self._render(messages, **options | {"continue_final_message": False})
        return prompt if answer is None else f"{prompt} {answer}"

    def _tokenize(self, prompts: list[str]) -> dict[str, Tensor]:
        """Return the prompts' tokens for each part that reads them whole."""
        return {
            **tokenize_prompts(self.prompt_tokenizer, prompts, "scene_"),
            **tokenize_prompts(self.qformer_tokenizer, prompts, "qformer_"),
            **tokenize_prompts(self.tokenizer, prompts, ""),
        }

    def _text_inputs(
        self, prompts: list[str], entities: Any, probes: Any, answers: Any
    ) -> dict[str, Tensor]:
        as_typed = prompts
        prompts, choices = self.without_options(as_typed)
        # First, so that a prompt past the limit is refused before the slow tagger sees it.
        data = self._tokenize(prompts)
        if entities is None:
            entities = [extract_nouns(text) for text in prompts]
        elif all(isinstance(word, str) for word in as_list(entities)):
            entities = [as_list(entities)] * len(prompts)
        for name, values in ("entities", entities), ("probes", probes), ("text_target", answers):
            if values is not None:
                one_for_each(prompts, name, values)
        nouns = [" ".join(words) for words in entities]
        data |= tokenize_prompts(self.prompt_tokenizer, nouns, "entity_")
        if probes is None:
            probes = [probe_from_question(prompt) for prompt in prompts]
        else:
            probes = [Probe(text) for text in as_list(probes)]
        data |= tokenize_probes(self.tokenizer, self.qformer_tokenizer, probes)
        if answers is None:
            data["about_sound"] = torch.tensor(
                [recognise(x).only_speech_can_tell for x in as_typed]
            )
            return data | tokenize_choices(self.tokenizer, choices)
        labels = self.tokenize_answers(list(map(in_words, as_list(answers), choices, strict=True)))
        return data | dict.fromkeys(ANSWER_INPUTS, labels)

    def _resize(self, frames: Iterable[Frame]) -> tuple[Tensor, Tensor]:
        """Return uint8 pixels, (frames, 3, H, W), and times in milliseconds."""
        images = self.image_processor
        height, width = images.size["height"], images.size["width"]
        times = []

        def resize(frame: Frame) -> np.ndarray:
            # Integers, because `inputs.to(torch.bfloat16)` would round a float to the wrong second.
            times.append(round(frame.time * 1000))
            picture = Image.fromarray(frame.image).resize((width, height), images.resample)
            return np.asarray(picture).transpose(2, 0, 1)

        # `fromiter` grows one buffer, where stacking a list would hold a long video twice.
        pixels = np.fromiter(map(resize, frames), (np.uint8, (3, height, width)))
        return torch.from_numpy(pixels), torch.tensor(times, dtype=torch.long)


def _frame_inputs(clips: list[tuple[Tensor, Tensor]]) -> dict[str, Tensor]:
    def batch(rows: Sequence[Tensor]) -> Tensor:
        if len(rows) == 1:
            return rows[0][None]  # Without a copy, which a long video may have no room for.
        return torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True)

    pixels, times = zip(*clips, strict=True)
    if not all(map(len, times)):
        raise ValueError("A video has no frames.")
    return {
        "pixel_values_videos": batch(pixels),
        "frame_times_ms": batch(times),
        "frame_mask": batch([torch.ones_like(row) for row in times]),
    }
