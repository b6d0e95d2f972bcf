"""The single sentences that a VLM writes for us, about pictures or about speech."""

import re
from collections.abc import Sequence

from ...text.claims import (
    before_its_first_claim,
    share_of_words_in,
    unseen_claims,
    unsupported_claims,
)
from ...text.lines import Line
from ...text.repairing import without_loops, without_the_unfinished
from ..read.prompts import DESCRIBE, DESCRIBE_SCENE, SUBJECT, told
from ..read.reader import Reader
from ..record.pictures import Picture
from .phrases import capitalised

SENTENCE_TOKENS = 40
OWN_WORDS = 0.5  # The subject of some speech has at least this share of its words from there.
# How VLMs begin, before they come to the point.
PREAMBLE = re.compile(
    r"^(?:in (?:the|this) (?:image|picture|photo|scene),? (?:(?:we|i) can see |there (?:is|are) )?|"
    r"the speaker is (?:talking about|discussing|explaining) |"
    r"(?:the|this) (?:image|picture|photo|video) "
    r"(?:shows|depicts|features|displays|contains|captures|is of) )",
    re.IGNORECASE,
)


def describe(reader: Reader, pictures: Sequence[Picture], request: str = DESCRIBE) -> str:
    """Return one sentence. Several pictures of a scene miss less than one would."""
    said = reader.say(pictures, DESCRIBE_SCENE if pictures[1:] else request, SENTENCE_TOKENS)
    sentence = _first_sentence(said)
    if not unseen_claims(sentence, ""):
        return sentence
    written = " ".join(map(reader.text_in, pictures)) if reader.config.reads_screens else ""
    return before_its_first_claim(sentence, written)


def subject_of(reader: Reader, lines: Sequence[Line]) -> str | None:
    """Return what some speech is about, in a few words, unless the VLM made those up."""
    subject = _first_sentence(reader.say([], told(lines) + SUBJECT, SENTENCE_TOKENS))
    words = " ".join(line.with_speaker for line in lines)
    is_sound = share_of_words_in(subject, words) >= OWN_WORDS
    return subject if is_sound and not unsupported_claims(subject, words) else None


def _first_sentence(said: str) -> str:
    text = PREAMBLE.sub("", without_loops(" ".join(said.split())))
    first = re.split(r"(?<=[.!?])\s+(?=[A-Z])", text)[0].rstrip(" ,;:")
    if len(first.split()) > SENTENCE_TOKENS / 2:  # It may have run out of tokens.
        first = without_the_unfinished(first)
    return capitalised(first if re.search(r"[.!?]['\"]?$", first) else f"{first}.")
