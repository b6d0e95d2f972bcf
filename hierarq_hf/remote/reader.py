"""A model behind an OpenAI-compatible server, as a reader."""

import string
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ..chat.read.picture_options import as_shown
from ..chat.read.prompts import YES_OR_NO
from ..chat.read.reader import Parts, Reader, TextGlances
from ..chat.record.pictures import Picture
from ..configuration_hierarq_chat import HierarQChatConfig
from ..questions.lettered_options import as_lettered_choice
from ..text.progress import Progress, report
from .processor import turns_in

if TYPE_CHECKING:
    from .client import Client, Reply

ROOM_TO_THINK = 8  # Our own requests get so many times the tokens, since a server may not be terse.


class ServerReader(Reader):
    """`check` is called while it waits, and may raise to stop it."""

    def __init__(
        self,
        client: Client,
        config: HierarQChatConfig,
        glancer: Any,
        text_glances: TextGlances,
        most_pictures: int,
        check: Callable[[], object],
    ) -> None:
        super().__init__(
            config, glancer, text_glances, most_pictures, hash((client.url, client.model))
        )
        self.client, self.check = client, check

    def is_about_a_video(self, prompt: str) -> bool:
        return any(has_video for _, _, has_video in turns_in(prompt))

    def reply(self, prompt: str, parts: Parts, most_tokens: int, **options: Any) -> Reply:
        """`options` are those of `Client.complete`."""
        report(Progress("Waiting for the model's server"))
        return self.client.complete(
            self._messages(prompt, parts), most_tokens, check=self.check, **options
        )

    def say(self, pictures: Sequence[Picture], request: str, most_tokens: int) -> str:
        def run() -> str:
            messages = [self._message("user", [*pictures, request])]
            return self.client.complete(
                messages, ROOM_TO_THINK * most_tokens, check=self.check
            ).text

        return self._cached(pictures, request, run)

    def yes_over_no(self, picture: Picture, question: str) -> float:
        def run() -> float:
            self.check()
            messages = [self._message("user", [picture, YES_OR_NO.format(question)])]
            yes, no = self.client.first_word_scores(messages, ["Yes", "No"])
            return yes - no or -1.0  # A reply that is neither has not seen the thing.

        return self._cached([picture], question, run)

    def letter_scores(self, prompt: str, parts: Parts, options: Sequence[str]) -> Tensor:
        if len(options) > len(string.ascii_uppercase):
            raise ValueError(f"A server takes up to 26 options, and there are {len(options)}.")
        messages = self._messages(prompt, parts)
        messages[-1]["content"].append(as_lettered_choice(options))
        letters = list(string.ascii_uppercase[: len(options)])
        return torch.tensor(self.client.first_word_scores(messages, letters))

    def _messages(self, prompt: str, parts: Parts) -> list[dict[str, Any]]:
        """The evidence goes with the last question, since a server may drop the first turns."""
        turns = turns_in(prompt)
        asking = [number for number, (role, _, _) in enumerate(turns) if role == "user"]
        last, messages = max(asking, default=len(turns) - 1), []
        for number, (role, words, _) in enumerate(turns):
            evidence = parts if number == last else []
            if content := [part for part in (*evidence, words) if part != ""]:
                messages.append(self._message(role, content))
        return messages

    def _message(self, role: str, parts: Parts) -> dict[str, Any]:
        images = iter(self.fetch([part for part in parts if not isinstance(part, str)]))
        content = [x if isinstance(x, str) else as_shown(next(images)) for x in parts]
        return {"role": role, "content": content}
