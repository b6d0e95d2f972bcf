"""Reading a reply: its answer without its thoughts, and which of some words it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .connection import Json
from .faults import Fault

NOT_NAMED = -8.0
THOUGHT = re.compile(r"<think>.*?(</think>|\Z)", re.DOTALL)
UNFINISHED_TAG = re.compile(r"<[/think]*\Z")
ARTICLE_OR_PRONOUN = re.compile(r"(A|I) (?!is\b|because\b)[a-z]")
ANNOUNCEMENT = re.compile(r"answer( is)?\W*\Z", re.IGNORECASE)


@dataclass
class Draft:
    """What has arrived of a reply."""

    may_start_in_thought: bool  # A chat template may itself write the opening tag.
    content: str = ""
    has_separate_thoughts: bool = False
    tokens: list[Json] = field(default_factory=list)
    finish: str | None = None

    def add(self, chunk: Json) -> None:
        for choice in chunk.get("choices") or []:
            delta = choice.get("delta") or choice.get("message") or {}
            content = delta.get("content") or ""
            if isinstance(content, list):
                content = "".join(part.get("text", "") for part in content)
            self.content += content
            if delta.get("reasoning") or delta.get("reasoning_content"):
                self.has_separate_thoughts = True
            self.tokens += (choice.get("logprobs") or {}).get("content") or []
            self.finish = choice.get("finish_reason")
            if delta.get("refusal") or self.finish in ("content_filter", "refusal"):
                raise Fault("refusal", "a content filter" if self.finish else "its own choice")
            if self.finish == "error":
                raise Fault("broken")

    @property
    def has_thought(self) -> bool:
        return self.has_separate_thoughts or "think>" in self.content

    @property
    def started_in_thought(self) -> bool:
        return "</think>" in THOUGHT.sub("", self.content)

    @property
    def answer(self) -> str:
        if self.may_start_in_thought and not self.has_thought and self.finish in (None, "length"):
            return ""
        text = THOUGHT.sub("", self.content).rpartition("</think>")[2]
        return (text if self.finish else UNFINISHED_TAG.sub("", text)).strip()


def word_scores(draft: Draft, words: Sequence[str]) -> list[float]:
    text = draft.answer
    named, place = named_word(text, words)
    rivals = rivals_at(draft.tokens, text, place)
    found = {word: [score for token, score in rivals if spells(token, word)] for word in words}
    if any(found.values()) and (named is None or found[named]):
        floor = min(NOT_NAMED, *(score for _, score in rivals))
        return [float(np.logaddexp.reduce(found[word] or [floor])) for word in words]
    return [0.0 if word == named else NOT_NAMED for word in words]


def spells(token: str, word: str) -> bool:
    bare = re.sub(r"^[\W_]+|[\W_]+$", "", token)
    return bare == word or (bare.lower() == word.lower() and bare != "a")


def named_word(text: str, words: Sequence[str]) -> tuple[str | None, int]:
    """Return the word that a text gives as its answer and its place, or else the first word's."""
    spoken = list(re.finditer(r"[^\W_]+(['’-][^\W_]+)*", text))
    mentions = [
        (word, match.start())
        for match in spoken
        for word in words
        if spells(match[0].upper() if len(spoken) == 1 else match[0], word)
    ]

    def doubt(mention: tuple[str, int]) -> tuple[bool, bool]:
        _, place = mention
        return bool(ARTICLE_OR_PRONOUN.match(text, place)), not ANNOUNCEMENT.search(text[:place])

    return min(mentions, key=doubt) if mentions else (None, spoken[0].start() if spoken else 0)


def rivals_at(tokens: list[Json], answer: str, place: int) -> list[tuple[str, float]]:
    """Return the likeliest tokens at a place in the answer. Those of thoughts may come first."""
    start = "".join(token["token"] for token in tokens).rfind(answer)
    if start < 0:
        return []
    ends = np.cumsum([len(token["token"]) for token in tokens])
    token = tokens[np.searchsorted(ends, start + place, side="right")]
    rivals = token.get("top_logprobs") or []
    return [(x["token"], x["logprob"]) for x in rivals if x.get("logprob") is not None]
