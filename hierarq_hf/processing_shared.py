"""What the processors of both families share: their videos, chat messages and a learnt task."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from transformers import ProcessorMixin

from .hub_upload import PushesSubfolders
from .typed_text import tidy, with_template, without_placeholders
from .video import Clip, Frame, Sampling, frames_of, middles, split_videos
from .video_messages import Messages, local_path, take_video

UNSET: Any = object()
SAMPLING_OPTIONS = "fps", "num_frames", "start", "end"
# Scripts and pipelines for other models pass these along. Batches are always padded.
HARMLESS_OPTIONS = {
    "audio",
    "padding",
    "padding_side",
    "do_sample_frames",
    "do_resize",
    "add_special_tokens",
}


class VideoProcessorMixin(PushesSubfolders, ProcessorMixin):
    """A family adds `__call__`, `check_prompt`, `chunks`, `tokenize_answers` and `_prompt_of`."""

    answers_in_sentences = False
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
        """
        if kwargs.get("return_assistant_tokens_mask"):
            raise ValueError("There is no assistant mask. processor(text_target=...) makes labels.")
        ours = [name for name in (*SAMPLING_OPTIONS, *HARMLESS_OPTIONS) if name in kwargs]
        options = {name: kwargs.pop(name) for name in ours} | (processor_kwargs or {})
        sampling = self._sampling(**{x: options[x] for x in SAMPLING_OPTIONS if x in options})
        is_batch = isinstance(conversation[0], list | tuple)
        chats: list[Any] = list(conversation) if is_batch else [conversation]
        taken = [take_video(chat, sampling) for chat in chats]
        prompts = [
            self._prompt_of(chat, chat_template=chat_template, **kwargs) for chat, _ in taken
        ]
        if not tokenize:
            return prompts if is_batch else prompts[0]
        videos = [video for _, video in taken if video is not None]
        if 0 < len(videos) < len(chats):
            raise ValueError("Some conversations of the batch have a video, and others have none.")
        options |= self._options_for([chat for chat, _ in taken])
        inputs = self(videos=videos or None, text=prompts, return_tensors=return_tensors, **options)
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
        clips = [] if videos is None else [_unread(x, sampling) for x in split_videos(videos)]
        prompts = [] if text is None else as_prompts(text)
        if len(prompts) == 1:
            prompts *= max(len(clips), 1)
        if prompts and len(clips) not in (0, 1, len(prompts)):
            raise ValueError(f"There are {len(clips)} videos, but {len(prompts)} prompts.")
        return clips, prompts


def _unread(video: Any, sampling: Sampling) -> Clip | Iterator[Frame]:
    if isinstance(video, Clip):
        return video
    if isinstance(video, str | os.PathLike):
        return Clip(local_path(video), sampling)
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
