"""Reading and writing prompts in any VLM's chat template, whose markup is learnt by trying it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from os.path import commonprefix
from typing import Any

from jinja2 import TemplateError

PICTURE = {"type": "image"}
WORDS = "\0"  # Stands for what is said, while a template is tried.
THOUGHT = re.compile(r"</?think>|<\|channel>")
UNFINISHED_THOUGHT = re.compile(r"<think>\s*\Z")


def message(role: str, *parts: str | dict[str, Any]) -> dict[str, Any]:
    content = [{"type": "text", "text": x} if isinstance(x, str) else x for x in parts]
    return {"role": role, "content": content}


@dataclass(frozen=True)
class Markup:
    """What a chat template writes around the words of a conversation."""

    picture: str  # Stands for one picture. In a HierarQ prompt it stands for the whole video.
    after_picture: str  # What lies between a picture and the words that follow it.
    user_opens: str
    user_closes: str
    # What is left to write between a generation prompt and the answer's words, as
    answer_heading: str  # control tokens, which are added to the prompt,
    answer_opens: str  # and spaces, which the VLM writes as a part of its first word.
    answer_closes: str

    @classmethod
    def of(cls, render: Callable[..., str]) -> Markup:
        """Learn it from `render`: an `apply_chat_template`, `without_thinking`.

        SmolVLM renders a user's picture and X, the answer Y and the user's Z as

            User:<image>X<end>\\nAssistant: Y<end>\\nUser: Z<end>\\nAssistant:

        so `picture` is "<image>", a user's turn lies between "User:" and "<end>\\nAssistant:", and
        an answer between " " and "<end>".
        """
        one, two = (render([message("user", *[PICTURE] * n, WORDS)]) for n in (1, 2))
        picture = _repeated_in(two, one)
        after_picture = one.partition(picture)[2].partition(WORDS)[0]

        turns = [message("user", WORDS), message("assistant", WORDS), message("user", WORDS)]
        start, in_history, again, asking = render(turns, add_generation_prompt=True).split(WORDS)
        _, answering, closing = render(turns[:2]).split(WORDS)
        closing = closing.rstrip()
        # What the first and a later turn share, without what ends the turn before either.
        user_opens = _shared_end(start, again.removeprefix(closing)).strip()
        user_closes = THOUGHT.split(_shared_start(in_history, asking))[0].strip()
        left = answering.removeprefix(asking) if answering.startswith(asking) else ""
        heading, space = (left, "") if left.strip() else ("", left)
        # GLM writes nothing after an answer: it stops where the user's next turn would begin.
        closing = closing or _pieces(again.strip())[0]
        return cls(picture, after_picture, user_opens, user_closes, heading, space, closing)

    def ready_for_the_answer(self, prompt: str) -> str:
        """Return a generation prompt whose next token is the answer's first, and no thought."""
        if begun := UNFINISHED_THOUGHT.search(prompt):
            return prompt + ("\n</think>\n\n" if begun[0].endswith("\n") else "</think>")
        return prompt + self.answer_heading if prompt.endswith(self.user_closes) else prompt

    def answer(self, words: str) -> str:
        """Return what follows such a prompt if the VLM says `words`, and no more."""
        return f"{self.answer_opens}{words}{self.answer_closes}"

    def is_rendered(self, text: str) -> bool:
        return self.user_opens in text and self.user_closes in text

    def user_messages(self, prompt: str) -> list[str]:
        """Return the words of each of the user's turns in a rendered prompt."""
        turns = [x.rpartition(self.user_opens)[2] for x in prompt.split(self.user_closes)[:-1]]
        return [turn.replace(self.picture, " ").strip() for turn in turns]

    def last_turn(self, prompt: str) -> tuple[str, str, str]:
        """Return what comes before the user's last turn, that turn, and what follows it."""
        earlier, closes, rest = prompt.rpartition(self.user_closes)
        earlier, opens, turn = earlier.rpartition(self.user_opens)
        return earlier + opens, turn, closes + rest

    def with_words_added(self, prompt: str, words: str) -> str:
        """Add to the end of the user's last turn."""
        before, turn, after = self.last_turn(prompt)
        return f"{before}{turn}{words}{after}"

    def with_words_after_the_video(self, prompt: str, words: str) -> str:
        with_markup = self.picture + self.after_picture
        video = with_markup if with_markup in prompt else self.picture
        return prompt.replace(video, video + words)


def _switches(render: Callable[..., str], template: Any) -> dict[str, Any]:
    """Return the arguments that turn a template's thinking off, if it has any."""
    if "enable_thinking" in str(template):
        return {"enable_thinking": False}
    if "reasoning_effort" in str(template):
        for effort in "none", "minimal", "low":
            with suppress(TemplateError):  # Each template knows its own few levels.
                render([message("user", WORDS)], reasoning_effort=effort)
                return {"reasoning_effort": effort}
    return {}


def without_thinking(render: Callable[..., str], template: Any) -> Callable[..., str]:
    """Return `render`, asking the VLM to answer at once unless its caller says otherwise."""
    return partial(render, **_switches(render, template))


def _pieces(text: str) -> list[str]:
    """Part markup into control tokens, which are never cut, and single letters."""
    return re.findall(r"<[^<>\s]+>|\[[^][\s]+]|.", text, re.DOTALL)


def _shared_start(one: str, other: str) -> str:
    return "".join(commonprefix([_pieces(one), _pieces(other)]))


def _shared_end(one: str, other: str) -> str:
    return "".join(reversed(commonprefix([_pieces(one)[::-1], _pieces(other)[::-1]])))


def _repeated_in(two: str, one: str) -> str:
    """Return the markup of a picture, from prompts with two and with one."""
    pieces, size = _pieces(two), len(_pieces(two)) - len(_pieces(one))
    differ_at = len(commonprefix([_pieces(one), pieces]))
    # It ends where the two begin to differ, or before. With what follows it, it may seem shifted.
    before = ["".join(pieces[end - size : end]) for end in range(differ_at, size - 1, -1)]
    doubled = [x for x in before if x and one.count(x) == 1 and one.replace(x, 2 * x) == two]
    if not doubled:
        raise ValueError("its chat template can't show several pictures alike in one message")
    return doubled[0]


def defused(text: str, tokenizer: Any) -> str:
    """Break up the control tokens that a user types, so that they stay text."""
    controls = [x.content for x in tokenizer.added_tokens_decoder.values() if x.special]
    controls += ["<think>", "</think>"]  # They act, though tokenizers don't call them special.
    if typed := [token for token in controls if len(token) > 1 and token in text]:
        pattern = "|".join(map(re.escape, typed))
        return re.sub(pattern, lambda x: f"{x[0][0]}\N{ZERO WIDTH SPACE}{x[0][1:]}", text)
    return text


def needs_start(tokenizer: Any, prompt: str) -> bool:
    """Whether the tokenizer is to add its start token. Many templates write it themselves."""
    return not (tokenizer.bos_token and prompt.startswith(tokenizer.bos_token))


def encode(tokenizer: Any, prompt: str) -> list[int]:
    """Return a rendered prompt's ids."""
    has_specials = needs_start(tokenizer, prompt)
    return tokenizer(prompt, add_special_tokens=has_specials, verbose=False)["input_ids"]


def encode_with_ending(tokenizer: Any, prompt: str, ending: str) -> tuple[list[int], int]:
    """Return the ids of a prompt and what follows it, and how many are the prompt's alone."""
    whole = encode(tokenizer, prompt + ending)
    return whole, len(commonprefix([encode(tokenizer, prompt), whole]))


@dataclass(frozen=True)
class Prompt:
    """A rendered conversation, and its ids. No named tuple, which `BatchFeature.to` would undo."""

    text: str
    ids: tuple[int, ...]


def text_of(tokenizer: Any, ids: list[int], prompt: Prompt | None) -> str:
    """Return the processor's text for `ids`, unless a caller or a trainer has changed them."""
    if prompt is not None and prompt.ids == tuple(ids):
        return prompt.text
    return tokenizer.decode(ids, clean_up_tokenization_spaces=False)
