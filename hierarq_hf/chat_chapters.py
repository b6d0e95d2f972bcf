"""Chapters, and the sentences that the VLM writes about them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from .chat_look import Looker
from .chat_phrases import capitalised
from .chat_pictures import Picture
from .chat_timeline import Timeline, ends

SENTENCE_TOKENS = 40
CAPTION = "Write a very brief caption."
DESCRIBE = "Describe this picture in one short sentence."  # It names more than a caption does.
DESCRIBE_SCENE = "Describe this video in one short sentence."
# How VLMs begin, before they come to the point.
PREAMBLE = re.compile(
    r"^(?:in (?:the|this) (?:image|picture|photo|scene),? (?:(?:we|i) can see |there (?:is|are) )?|"
    r"(?:the|this) (?:image|picture|photo|video) "
    r"(?:shows|depicts|features|displays|contains|captures|is of) )",
    re.IGNORECASE,
)


class Chapter(NamedTuple):
    start: float  # Seconds.
    end: float
    title: str  # One sentence.


def describe(looker: Looker, picture: Picture, request: str = DESCRIBE) -> str:
    """Return one sentence about a picture."""
    return _first_sentence(looker.say([picture], request, SENTENCE_TOKENS))


def describe_scene(looker: Looker, pictures: list[Picture]) -> str:
    """Return one sentence about several pictures of a scene, which misses less than one would."""
    return _first_sentence(looker.say(pictures, DESCRIBE_SCENE, SENTENCE_TOKENS))


def _first_sentence(said: str) -> str:
    text = PREAMBLE.sub("", " ".join(said.split()))
    first = re.split(r"(?<=[.!?])\s+(?=[A-Z])", text)[0].rstrip(" ,;:")
    return capitalised(first if re.search(r"[.!?]['\"]?$", first) else f"{first}.")


def titled(
    looker: Looker,
    parts: Timeline,
    pictures: Mapping[int, Picture],
    end_ms: int,
    request: str = CAPTION,
) -> list[Chapter]:
    """Give each part a sentence about its most typical frame.

    One prompt with all of their frames would describe only the first.
    """
    typical = [pictures[part.frame_ms] for part in parts]
    looker.expect(typical)
    return [
        Chapter(part.start / 1000, end / 1000, describe(looker, picture, request))
        for part, end, picture in zip(parts, ends(parts, end_ms), typical, strict=True)
    ]
