"""What the processors of both families share: their videos, chat messages and a learnt task."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from transformers import ProcessorMixin

from ..hub.pushing import HubMixin
from ..questions.tidying import IGNORED, tidy, with_template, without_placeholders
from ..video.file_objects import is_file, names_frames, path_of, with_frames_read
from ..video.frames_at_times import Frame
from ..video.reading import Clip, frames_of, split_videos
from ..video.sampling import Sampling, middles
from .chat_messages import Messages, split_answer, take_video

UNSET: Any = object()
SAMPLING_OPTIONS = "fps", "num_frames", "start", "end"
# Scripts and pipelines for other models pass these along. Batches are always padded, and a
# prompt is never cut.
HARMLESS_OPTIONS = {
    "audio",
    "padding",
    "padding_side",
    "pad_to_multiple_of",
    "truncation",
    "max_length",
    "do_sample_frames",
    "do_resize",
    "add_special_tokens",
}


class VideoProcessorMixin(HubMixin, ProcessorMixin):
    """A family adds `__call__`, `check_prompt`, `chunks`, `tokenize_answers` and `_prompt_of`."""

    answers_in_sentences = False
    prompts_hold_answers: bool  # Whether `input_ids` has the answer too, as for a causal model.
    fps: float | None
    task_prompt: str | None
    task_labels: list[str] | None

    def prompt_for(self, question: str) -> str:
        """Return the prompt that commands make of a question. A fine-tuned model may need none."""
        question = tidy(question)
        if question:
            prompt = with_template(question, self.task_prompt)
        elif self.task_prompt and "{}" not in self.task_prompt:
            prompt = self.task_prompt
        else:
            raise ValueError("The question is empty.")
        self.check_prompt(prompt)
        return prompt

    def labels_for(self, prompt: str) -> list[str]:
        """Return a fine-tuned model's labels, if `prompt` is the one that it learnt them with."""
        is_own = tidy(prompt).casefold() == tidy(self.task_prompt or "").casefold()
        return (self.task_labels or []) if is_own else []

    def apply_chat_template(
        self,
        conversation: Messages | list[Messages],
        chat_template: str | None = None,
        *,
        tokenize: bool = False,
        return_dict: bool = False,
        return_tensors: str | None = "pt",
        processor_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> Any:
        """As Transformers' own, for one video a conversation.

        A video's part may have `fps`, `nframes` or `num_frames`, `video_start` and `video_end`.
        `assistant_masks` marks only the last answer, since the memory goes by the last question.
        """
        wants_mask = kwargs.pop("return_assistant_tokens_mask", False)
        ours = [name for name in (*SAMPLING_OPTIONS, *HARMLESS_OPTIONS, "speech") if name in kwargs]
        options = {name: kwargs.pop(name) for name in ours} | (processor_kwargs or {})
        sampling = self._sampling(**{x: options[x] for x in SAMPLING_OPTIONS if x in options})
        is_batch = isinstance(conversation[0], list | tuple)
        chats: list[Any] = list(conversation) if is_batch else [conversation]
        taken = [take_video(chat, sampling) for chat in chats]
        chats, answers = [chat for chat, _ in taken], None
        if tokenize and (wants_mask or not self.prompts_hold_answers):
            chats, answers = _without_answers(chats, is_needed=wants_mask)
        if answers:
            kwargs["add_generation_prompt"], options["text_target"] = True, answers
        prompts = [self._prompt_of(chat, chat_template=chat_template, **kwargs) for chat in chats]
        if not tokenize:
            return prompts if is_batch else prompts[0]
        videos = [video for _, video in taken if video is not None]
        if 0 < len(videos) < len(chats):
            raise ValueError("Some conversations of the batch have a video, and others have none.")
        options |= self._options_for(chats)
        inputs = self(videos=videos or None, text=prompts, return_tensors=return_tensors, **options)
        if answers:
            labels = inputs.pop("labels")  # As with any processor, the caller adds their own.
            if wants_mask and self.prompts_hold_answers:
                inputs["assistant_masks"] = (labels != IGNORED).long()
            elif wants_mask:
                inputs["assistant_masks"] = torch.zeros_like(inputs["input_ids"])
        return inputs if return_dict else inputs["input_ids"]

    def _render(self, messages: Messages, **options: Any) -> str:
        return super().apply_chat_template(messages, **options)

    def _options_for(self, chats: list[Messages]) -> dict[str, Any]:
        """Return arguments of `__call__` that the messages tell better than their rendered text."""
        return {}

    def _sampling(
        self,
        fps: float | None = UNSET,
        num_frames: int | None = None,
        start: float | None = None,
        end: float | None = None,
    ) -> Sampling:
        if isinstance(fps, list):  # Scripts for Qwen give a rate for each video.
            if len(set(fps)) > 1:
                raise ValueError(
                    "The videos of one call share one fps. Give Frames with their times."
                )
            fps = fps[0] if fps else UNSET
        return Sampling(self.fps if fps is UNSET else fps, start, end, middles(num_frames))

    def _rows(
        self, videos: Any, images: Any, text: Any, sampling: Sampling, others: dict[str, Any]
    ) -> tuple[list[Clip | Iterator[Frame]], list[str]]:
        """Check `__call__`'s arguments, and return its videos, still unread, and its prompts."""
        if (
            unknown := {name for name, value in others.items() if value is not None}
            - HARMLESS_OPTIONS
        ):
            raise TypeError(f"The processor takes no {', '.join(sorted(unknown))}.")
        if images is not None and len(as_list(images)):
            if videos is not None:
                raise ValueError("Pass videos or images, not both.")
            videos = [x if isinstance(x, list) else [x] for x in as_list(images)]
        if videos is None and text is None:
            raise ValueError("Pass videos, text or both.")
        prompts = [] if text is None else as_prompts(text)
        if not (names_frames(videos) and len(videos) == len(prompts)):  # Else each has its picture.
            videos = with_frames_read(videos)
        clips = [] if videos is None else [_unread(x, sampling) for x in split_videos(videos)]
        if len(prompts) == 1:
            prompts *= max(len(clips), 1)
        if prompts and len(clips) not in (0, 1, len(prompts)):
            raise ValueError(f"There are {len(clips)} videos, but {len(prompts)} prompts.")
        return clips, prompts


def _without_answers(chats: list[Messages], is_needed: bool) -> tuple[list[Messages], list[Any]]:
    """Return the conversations without the answers that they end with, and those, if any."""
    prompts, answers = zip(*map(split_answer, chats), strict=True)
    if None not in answers:
        return list(prompts), list(answers)
    if is_needed or any(answers):
        raise ValueError("To be learnt from, each conversation must end with its answer.")
    return chats, []


def _unread(video: Any, sampling: Sampling) -> Clip | Iterator[Frame]:
    if isinstance(video, Clip):
        return video
    if is_file(video):
        return Clip(path_of(video), sampling)
    return frames_of(video, sampling.fps, None, None, None)


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def as_prompts(text: Any) -> list[str]:
    prompts = [without_placeholders(x) if isinstance(x, str) else "" for x in as_list(text)]
    if not prompts or not all(prompt.strip() for prompt in prompts):
        raise ValueError("The question is empty. Each prompt must be a string with some text.")
    return prompts


def one_for_each(prompts: Sequence[str], name: str, values: Any) -> list[Any]:
    if (count := len(as_list(values))) != len(prompts):
        raise ValueError(f"There are {len(prompts)} prompts, but {name} has {count}.")
    return as_list(values)
