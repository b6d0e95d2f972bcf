"""Reading and writing prompts in any VLM's chat template, whose markup is learnt by trying it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

PICTURE = {"type": "image"}


def message(role: str, *parts: str | dict[str, Any]) -> dict[str, Any]:
    content = [{"type": "text", "text": x} if isinstance(x, str) else x for x in parts]
    return {"role": role, "content": content}


@dataclass(frozen=True)
class Markup:
    """What a chat template writes around the words of a conversation."""

    picture: str  # Stands for one picture. In a HierarQ prompt it stands for the whole video.
    user_opens: str
    user_closes: str
    answer_opens: str  # What is left to write of an answer's heading, after the generation prompt.
    answer_closes: str

    @classmethod
    def of(cls, render: Callable[..., str]) -> "Markup":
        """Learn it from `render`, which is a processor's `apply_chat_template`.

        SmolVLM renders a user's picture and X, the answer Y and the user's Z as

            User:<image>X<end>\\nAssistant: Y<end>\\nUser: Z<end>\\nAssistant:

        so `picture` is "<image>", a user's turn lies between "User:" and "<end>\\nAssistant:", and
        an answer between " " and "<end>".
        """
        one, two = (render([message("user", *[PICTURE] * n, "\0")]) for n in (1, 2))
        same = len(commonprefix([one, two]))
        size = len(two) - len(one)
        # A picture's markup ends where the two begin to differ, or before, and is there twice.
        repeats = [two[i : i + size] for i in range(max(same - size, 0), -1, -1)]
        repeats = [x for x in repeats if x and one.count(x) == 1 and one.replace(x, 2 * x) == two]
        if not repeats:
            raise ValueError("its chat template can't show several pictures alike in one message")

        turns = [message("user", "\0"), message("assistant", "\0"), message("user", "\0")]
        start, answer, again, end = render(turns, add_generation_prompt=True).split("\0")
        opens = commonprefix([start[::-1], again[::-1]])[::-1]
        heading = commonprefix([answer, end])
        space = " " if answer[len(heading) :] == " " else ""
        closing = render(turns[:2]).rpartition("\0")[2].rstrip()
        return cls(repeats[-1], opens.strip(), heading.strip(), space, closing)

    def answer(self, words: str) -> str:
        """Return what follows a generation prompt if the VLM says `words`, and no more."""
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


def defused(text: str, tokenizer: Any) -> str:
    """Break up the control tokens that a user types, so that they stay text."""
    controls = [x.content for x in tokenizer.added_tokens_decoder.values() if x.special]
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
