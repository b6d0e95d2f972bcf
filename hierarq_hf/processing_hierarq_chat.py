"""Turns videos and conversations into the inputs that `HierarQChatModel` takes."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import BatchFeature
from transformers.utils import PROCESSOR_NAME

from .chat.loading import load_vlm_processor, vlm_config_of
from .chat.read.chat_template import (
    PICTURE,
    Markup,
    Prompt,
    defused,
    encode,
    encode_with_ending,
    message,
    without_thinking,
)
from .chat.record.pictures import HeldFrames
from .chat.record.sentences import given_lines
from .hub.checkpoint_files import base_of, has_file, resolve_name
from .questions.follow_ups import Turn, in_context, thread_of
from .questions.recognising import Question, recognise
from .questions.tidying import IGNORED, MAX_PROMPT_LETTERS, check_characters, without_placeholders
from .shared.chat_messages import Messages, words_of
from .shared.processing import UNSET, VideoProcessorMixin, as_prompts, one_for_each
from .text.lines import Line
from .text.speech import may_have_speech
from .video.file_objects import TemporaryVideo
from .video.frames_at_times import Frame
from .video.reading import Clip, check_video
from .video.tracks import sound_seconds


class HierarQChatProcessor(VideoProcessorMixin):
    """Tokenises a conversation with the VLM's template, in which one picture stands for the video.

    It reads no file: the model does, a chunk at a time, and fetches again the frames that it keeps.

    Args:
        tokenizer, chat_template: The VLM's.
        fps: Frames a second to read from a file; None for every frame.
        task_prompt, task_labels: What a fine-tuned model learnt, as in `HierarQProcessor`.
        speech: Whether a file's subtitles or sound are taken in too.
    """

    model_type = "hierarq_chat"
    carried_modules = ("processing_hierarq_chat",)
    answers_in_sentences = True
    prompts_hold_answers = True

    def __init__(
        self,
        tokenizer: Any,
        fps: float | None = 1.0,
        task_prompt: str | None = None,
        task_labels: list[str] | None = None,
        chat_template: str | None = None,
        speech: bool = True,
    ) -> None:
        self.speech = speech
        self.fps, self.task_prompt, self.task_labels = fps, task_prompt, task_labels
        super().__init__(tokenizer, chat_template=chat_template)
        self.auto_map = {"AutoProcessor": "processing_hierarq_chat.HierarQChatProcessor"}

    @classmethod
    def from_pretrained(
        cls, pretrained_model_name_or_path: str | os.PathLike, **kwargs: Any
    ) -> Any:
        """Load a converted checkpoint's processor, or make one for any VLM that the model takes."""
        name = resolve_name(pretrained_model_name_or_path)
        saved = has_file(name, PROCESSOR_NAME, kwargs)
        if saved and json.loads(Path(saved).read_bytes()).get("processor_class") == cls.__name__:
            return super().from_pretrained(name, **kwargs)
        if (base := base_of(name, kwargs)) != name:
            return cls.from_pretrained(base, **kwargs | {"revision": None, "subfolder": ""})
        if vlm_config_of(name, kwargs) is None:
            raise OSError(f"{name} has no processor. Save or push the processor beside the model.")
        own = load_vlm_processor(name, kwargs)
        given = {name: kwargs[name] for name in ("fps", "speech") if name in kwargs}
        return cls(own.tokenizer, chat_template=own.chat_template, **given)

    def __call__(
        self,
        videos: Any = None,
        text: str | Sequence[str] | None = None,
        *,
        images: Any = None,
        text_target: str | Sequence[str] | None = None,
        questions: str | Question | Sequence[str | Question] | None = None,
        fps: float | None = UNSET,
        num_frames: int | None = None,
        start: float | None = None,
        end: float | None = None,
        speech: bool | Iterable[Line] | None = None,
        return_tensors: str | None = "pt",
        **kwargs: Any,
    ) -> BatchFeature:
        """Return the inputs of `forward` and `generate`; of `start` or `step` if given one side.

        Args:
            videos, images, fps, num_frames, start, end: As for `HierarQProcessor`. Frames that are
                passed in memory are held as they are, so give a long video as a path.
            text: Questions, or conversations as `apply_chat_template` renders them.
            text_target: The answer to each. It is added to `input_ids`, and `labels` marks it.
            questions: For each prompt, what the memory goes by, in place of the user's last words.
            speech: Whether to listen to files, in place of `self.speech`; or the lines that are
                said in the one video, with any that `read_screens` found written in it.
        """
        speech = self.speech if speech is None else speech
        if not isinstance(speech, bool) and videos is None and images is None and text is None:
            return BatchFeature(given_lines(speech))
        prompts = [] if text is None else as_prompts(text)
        if (
            isinstance(images, list)
            and images
            and len(prompts) == 1
            and self._is_rendered(prompts[0])
        ):
            images = images if isinstance(images[0], list) else [images]  # They are its video.
        sampling = self._sampling(fps, num_frames, start, end)
        clips, prompts = self._rows(videos, images, text, sampling, kwargs)
        data: dict[str, Any] = {}
        if prompts:
            data |= self._text_inputs(prompts, questions, text_target, has_video=bool(clips))
        if clips:
            data["video_sources"] = [_checked(x, listens=speech is not False) for x in clips]
        if not isinstance(speech, bool):
            data |= given_lines(speech, len(clips))
        elif (
            clips
        ):  # Also if there is nothing to hear: a pipeline batches only inputs with like keys.
            data["speech_sources"] = [_to_hear(x) if speech else None for x in clips]
        return BatchFeature(data)

    def chunks(self, frames: Iterable[Frame], size: int) -> Iterator[dict[str, Any]]:
        """Yield inputs for `step`, `size` frames at a time, so that a video is never held whole."""
        frames = iter(frames)
        while chunk := tuple(islice(frames, size)):
            yield {"video_sources": [HeldFrames(chunk)]}

    def check_prompt(self, text: str | Sequence[str]) -> None:
        """Raise the ValueError that calling the processor with `text` would."""
        for prompt in as_prompts(text):
            check_characters(prompt)
            if len(prompt) > MAX_PROMPT_LETTERS:
                raise ValueError(
                    f"The prompt {prompt[:40]!r}... is too long: the limit is "
                    f"{MAX_PROMPT_LETTERS:,} characters. Shorten it."
                )

    def tokenize_answers(self, answers: Sequence[str]) -> Tensor:
        """Return each answer as the tokens that follow a prompt, padded on the right with -100."""
        labels = self(text=["?"] * len(answers), text_target=answers)["labels"]
        return pad_sequence(
            [row[row != IGNORED] for row in labels], batch_first=True, padding_value=IGNORED
        )

    @property
    def _markup(self) -> Markup:
        return Markup.of(without_thinking(self._render, self.chat_template))

    def _is_rendered(self, prompt: str) -> bool:
        return self._markup.is_rendered(prompt)

    def _prompt_of(self, messages: Messages, **options: Any) -> str:
        safe = []
        for turn in messages:
            self.check_prompt(f"{words_of(turn)}.")  # A turn may have only a video.
            parts = [
                defused(without_placeholders(x["text"]), self.tokenizer)
                if x["type"] == "text"
                else x
                for x in turn["content"]
            ]
            safe.append(turn | message(turn["role"], *parts))
        template = options.get("chat_template") or self.chat_template
        prompt = without_thinking(self._render, template)(safe, **options)
        if options.get("add_generation_prompt") and not options.get("enable_thinking"):
            return self._markup.ready_for_the_answer(prompt)
        return prompt

    def _options_for(self, chats: list[Messages]) -> dict[str, Any]:
        questions = []
        for chat in chats:
            said = [without_placeholders(words_of(x)) for x in chat if x["role"] == "user"]
            question = _last_question(said)
            if chat[-1]["role"] != "user":
                question = question.left_to_the_reader()  # Only it can go on with a begun answer.
            questions.append(question)
        return {"questions": questions}

    def _text_inputs(
        self, prompts: list[str], questions: Any, answers: Any, has_video: bool
    ) -> dict[str, Any]:
        self.check_prompt(prompts)
        markup, rows, labels, asked = self._markup, [], [], []
        targets = (
            one_for_each(prompts, "text_target", answers)
            if answers is not None
            else [None] * len(prompts)
        )
        for prompt, answer in zip(prompts, targets, strict=True):
            if markup.is_rendered(prompt):
                if has_video and prompt.count(markup.picture) != 1:
                    raise ValueError(
                        'A rendered prompt needs one {"type": "video"} part for its video.'
                    )
                asked.append(_last_question(markup.user_messages(prompt)))
            else:
                asked.append(recognise(prompt))
                turn = message("user", PICTURE, prompt)
                prompt = self._prompt_of([turn], add_generation_prompt=True)
            if answer is None:
                rows.append(Prompt(prompt, tuple(encode(self.tokenizer, prompt))))
            else:
                prompt = markup.ready_for_the_answer(prompt)
                ending = markup.answer(defused(answer, self.tokenizer))
                ids, given = encode_with_ending(self.tokenizer, prompt, ending)
                rows.append(Prompt(prompt + ending, tuple(ids)))
                labels.append([IGNORED] * given + ids[given:])
        if questions is not None:
            given_questions = one_for_each(prompts, "questions", questions)
            asked = [x if isinstance(x, Question) else recognise(x) for x in given_questions]
        data: dict[str, Any] = {
            "input_ids": _padded([row.ids for row in rows], self.tokenizer.pad_token_id or 0),
            "attention_mask": _padded([[1] * len(row.ids) for row in rows], 0),
            "prompts": rows,
            "questions": asked,
        }
        return data | ({"labels": _padded(labels, IGNORED)} if labels else {})


def _last_question(user_messages: list[str]) -> Question:
    *earlier, last = list(filter(str.strip, user_messages)) or ["Describe this video."]
    return in_context(last, thread_of(last, [Turn(text, "") for text in earlier]))


def _padded(rows: Sequence[Sequence[int]], value: int) -> Tensor:
    """Pad on the left, so that each answer follows its prompt at once."""
    tensors = [torch.tensor(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=value, padding_side="left")


def _to_hear(video: Clip | Iterator[Frame]) -> Clip | None:
    return _lasting(video) if isinstance(video, Clip) and may_have_speech(video.path) else None


def _lasting(clip: Clip) -> Clip:
    """It is read later, perhaps from another working directory."""
    if isinstance(clip.path, TemporaryVideo):  # Its file lasts only as long as it does.
        return clip
    return replace(clip, path=os.path.abspath(clip.path))


def _checked(video: Clip | Iterator[Frame], listens: bool) -> Clip | HeldFrames:
    if isinstance(video, Clip):
        if listens and sound_seconds(video.path, video.sampling.start) is not None:
            return HeldFrames(())
        check_video(video.path, video.sampling.start, video.sampling.fps)
        return _lasting(video)
    if not (frames := tuple(video)):
        raise ValueError("A video has no frames.")
    return HeldFrames(frames)
