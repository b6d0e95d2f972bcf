"""Asking a model behind an OpenAI-compatible server, and making up for what the server lacks."""

import base64
import io
import logging
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from PIL import Image

from ..text.escaping import one_line
from . import ollama
from .connection import Check, Connection, Json, checked_url
from .faults import LINES, Fault, ServerError, TooLong
from .replies import Draft, word_scores

__all__ = ["Client", "Reply", "ServerError", "TooLong"]

logger = logging.getLogger(__name__)
Messages = Sequence[Mapping[str, Any]]

NO_THINKING = {"reasoning_effort": "none", "chat_template_kwargs": {"enable_thinking": False}}
THINKING_TOKENS = 4096  # Added to the limit for a model that thinks all the same.
THINKER = re.compile(r"thinking|reasoning|qwq|qvq|\br1\b", re.IGNORECASE)
# What a server may reject, and the words by which its error would name it.
OPTIONAL = {
    "chat_template_kwargs": "chat_template|enable_thinking",
    "reasoning_effort": "reasoning.?effort|reasoning (is|value)|think",
    "logprobs": "logprobs",
    "max_tokens": "max_completion_tokens",
    **{name: rf"\b{name}\b" for name in ("temperature", "top_p", "seed", "stop")},
}


class Reply(NamedTuple):
    text: str  # Stripped, and without thoughts.
    is_cut: bool  # It reached the token limit.


class Client:
    """Messages are dictionaries of a "role" and a "content", which lists texts and PIL images."""

    def __init__(self, url: str, model: str, key: str | None = None) -> None:
        address = checked_url(url)
        self._key = (os.environ.get("HIERARQ_SERVER_KEY", "") if key is None else key).strip()
        if not re.fullmatch("[!-~]*", self._key):
            raise ServerError("The key has a space or an odd character. Check HIERARQ_SERVER_KEY.")
        self.url, self.model, self.host = str(address), model, address.netloc.decode()
        self._path = address.path.rstrip("/")
        self._root = self._path.removesuffix("/v1")
        self._connection = Connection(address, self._key)
        self._has_warned = self._has_warned_of_ollama = self._knows_server = False
        self._ollama_abilities: list[str] | None = None
        self._rejected: set[str] = set()
        self._thinking_tokens = 0
        self._may_start_in_thought = bool(THINKER.search(model))

    def complete(
        self,
        messages: Messages,
        max_tokens: int,
        on_text: Callable[[str], object] | None = None,
        check: Check | None = None,
        **sampling: Any,
    ) -> Reply:
        """Stream a reply to `on_text`. `check` is called often, and stops it by raising."""
        settings = {name: value for name, value in sampling.items() if value is not None}
        if isinstance(settings.get("stop"), str):
            settings["stop"] = [settings["stop"]]
        draft = self._ask(messages, max_tokens, settings, Display(on_text), check or (lambda: None))
        return Reply(draft.answer, draft.finish == "length")

    def first_word_scores(self, messages: Messages, words: Sequence[str]) -> list[float]:
        """Return each word's log-probability as the reply's first, or else a rough stand-in."""
        settings = {"logprobs": True, "top_logprobs": 20}
        # More than one token, for replies such as "The answer is **B**".
        return word_scores(self._ask(messages, 16, settings, Display(None), lambda: None), words)

    def _ask(
        self, messages: Messages, max_tokens: int, settings: Json, display: Display, check: Check
    ) -> Draft:
        if not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Frames of the video, excerpts of its speech and on-screen text, and the questions "
                "go to %s.",
                self.host,
            )
        body = {"model": self.model, "stream": True, "temperature": 0, **NO_THINKING, **settings}
        body["messages"] = [
            {"role": x["role"], "content": list(map(encoded, x["content"]))} for x in messages
        ]
        try:
            self._identify_server(check)
            return self._ask_until_answered(body, max_tokens, display, check)
        except Fault as fault:
            error = self._explained(fault, check)
        raise error  # Out here it has no link to the fault, which may hold the key.

    def _identify_server(self, check: Check) -> None:
        if not self._knows_server and self._path.endswith("/v1"):
            abilities = ollama.find_abilities(self._connection, self._root, self.model, check)
            self._ollama_abilities, self._knows_server = abilities, True

    def _ask_until_answered(
        self, body: Json, max_tokens: int, display: Display, check: Check
    ) -> Draft:
        """Each kind of retry is made once, so this ends."""
        rejected, has_broken = set(self._rejected), False
        while True:
            room = self._thinking_tokens
            request = without(rejected, body | {"max_tokens": max_tokens + room})
            try:
                draft = self._stream(request, display, check)
            except Fault as fault:
                if fault.cause == "broken" and not has_broken:
                    has_broken = True
                elif name := blamed_parameter(fault, request):
                    rejected.add(name)
                else:
                    raise
                continue
            self._rejected |= rejected  # Only now is it known that they were to blame.
            if draft.finish == "length" and (draft.has_thought or not draft.answer) and not room:
                self._thinking_tokens = THINKING_TOKENS
                if not display.shown:
                    continue
            if not draft.answer:
                raise Fault("empty")
            return draft

    def _stream(self, request: Json, display: Display, check: Check) -> Draft:
        path, abilities = f"{self._path}/chat/completions", self._ollama_abilities
        if abilities is not None:
            path, request = f"{self._root}/api/chat", ollama.as_request(request, abilities)
        draft = Draft(self._may_start_in_thought)
        with closing(self._connection.events(path, check, request)) as events:
            for event in events:
                if event.get("system_fingerprint") == "fp_ollama":
                    self._warn_of_hidden_ollama()
                draft.add(event if abilities is None else ollama.as_chunk(event))
                if draft.started_in_thought and not draft.may_start_in_thought:
                    # Without warning, what was shown turns out to be thought. Next time it waits.
                    draft.may_start_in_thought = self._may_start_in_thought = True
                    display.shown = ""
                display.update(draft)
                if draft.finish:
                    return draft
        raise Fault("broken")

    def _warn_of_hidden_ollama(self) -> None:
        if not self._has_warned_of_ollama:
            self._has_warned_of_ollama = True
            logger.warning(
                "Ollama is behind %s with its own API out of reach, and may drop pictures unseen. "
                "Give its own URL, or restart it with OLLAMA_CONTEXT_LENGTH=32768.",
                self.host,
            )

    def _explained(self, fault: Fault, check: Check) -> ServerError:
        said = " ".join(self._without_key(fault.said).split())[:300]
        line = LINES[fault.cause].format(host=self.host, model=self.model, said=said)
        if fault.cause == "model":
            with suppress(Fault, KeyError, TypeError):
                listed = self._connection.get(f"{self._path}/models", check)["data"]
                names = ", ".join(model["id"] for model in listed[:8])
                line += f" It lists: {self._without_key(names) or 'none'}."
        return (TooLong if fault.cause == "too long" else ServerError)(one_line(line))

    def _without_key(self, text: str) -> str:
        return text.replace(self._key, "KEY") if self._key else text


class Display:
    """Passes on each piece of an answer once, though a retry writes the answer anew."""

    def __init__(self, on_text: Callable[[str], object] | None) -> None:
        self.on_text, self.shown = on_text, ""

    def update(self, draft: Draft) -> None:
        if self.on_text is None:
            return
        answer = draft.answer
        if not answer.startswith(self.shown):
            if draft.finish or not self.shown.startswith(answer):
                raise Fault("broken")
        elif answer != self.shown:
            self.on_text(answer.removeprefix(self.shown))
            self.shown = answer


def encoded(part: str | Image.Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    jpeg = io.BytesIO()
    part.convert("RGB").save(jpeg, "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def without(rejected: set[str], body: Json) -> Json:
    request = {name: value for name, value in body.items() if name not in rejected}
    if "max_tokens" in rejected:
        request["max_completion_tokens"] = body["max_tokens"]
    if "logprobs" in rejected:
        request.pop("top_logprobs", None)
    return request


def blamed_parameter(fault: Fault, request: Json) -> str | None:
    """Return the parameter to do without. If a rejection names none, try our own extras."""
    if fault.cause not in ("rejected", "failed"):
        return None
    suspects = [name for name, words in OPTIONAL.items() if re.search(words, fault.said, re.I)]
    if fault.cause == "rejected":
        suspects += [*NO_THINKING, "logprobs"]
    return next((name for name in suspects if name in request), None)
