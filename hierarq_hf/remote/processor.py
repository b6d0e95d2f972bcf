"""The processor of a model behind a server, which has no tokenizer or template here."""

import json
from collections.abc import Sequence
from typing import Any

from ..chat.read.chat_template import PICTURE, message
from ..processing_hierarq_chat import HierarQChatProcessor
from ..questions.recognising import Question, recognise
from ..shared.chat_messages import Messages, words_of
from ..shared.processing import one_for_each

# A prompt is this, and then JSON: each turn's role, its words, and whether the video goes with it.
CONVERSATION = "\N{INFORMATION SEPARATOR TWO}conversation:"


class ServerProcessor(HierarQChatProcessor):
    """Takes what `HierarQChatProcessor` does, and gives inputs for a `ServerModel`."""

    def __init__(self, fps: float | None = 1.0, speech: bool = True) -> None:
        self.fps, self.speech = fps, speech
        self.tokenizer = self.chat_template = self.task_prompt = self.task_labels = None

    def to_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {"fps": self.fps, "speech": self.speech}

    def __repr__(self) -> str:
        return f"ServerProcessor(fps={self.fps}, speech={self.speech})"

    def _is_rendered(self, prompt: str) -> bool:
        return prompt.startswith(CONVERSATION)

    def _prompt_of(self, messages: Messages, **options: Any) -> str:
        turns = []
        for turn in messages:
            self.check_prompt(f"{words_of(turn)}.")  # A turn may have only a video.
            has_video = any(part["type"] != "text" for part in turn["content"])
            turns.append((turn["role"], words_of(turn), has_video))
        return CONVERSATION + json.dumps(turns, ensure_ascii=False)

    def _text_inputs(
        self, prompts: list[str], questions: Any, answers: Any, has_video: bool
    ) -> dict[str, Any]:
        if answers is not None:
            raise ValueError(
                "A model behind a server can't be trained, so it takes no text_target."
            )
        rendered = [
            x if self._is_rendered(x) else self._prompt_of([message("user", PICTURE, x)])
            for x in prompts
        ]
        if questions is None:
            return {"prompts": rendered, **self._options_for(list(map(_messages_in, rendered)))}
        given = one_for_each(prompts, "questions", questions)
        asked = [x if isinstance(x, Question) else recognise(x) for x in given]
        return {"prompts": rendered, "questions": asked}


def turns_in(prompt: str) -> Sequence[tuple[str, str, bool]]:
    return json.loads(prompt.removeprefix(CONVERSATION))


def _messages_in(prompt: str) -> Messages:
    return [message(role, words) for role, words, _ in turns_in(prompt)]
