"""Chapters, and the sentences that the VLM writes about them."""

import re
from typing import NamedTuple

from ...text.lines import Line
from ...video.errors import no_footage
from ..read.prompts import CAPTION, DESCRIBE, DESCRIBE_SCENE, SUBJECT, told
from ..read.reader import Reader
from ..recall.chapter_cuts import parts_of, typical_lines
from ..recall.state import Row
from ..record.pictures import Picture
from .phrases import capitalised, within_a_sentence

SENTENCE_TOKENS = 40
# How VLMs begin, before they come to the point.
PREAMBLE = re.compile(
    r"^(?:in (?:the|this) (?:image|picture|photo|scene),? (?:(?:we|i) can see |there (?:is|are) )?|"
    r"the speaker is (?:talking about|discussing) |"
    r"(?:the|this) (?:image|picture|photo|video) "
    r"(?:shows|depicts|features|displays|contains|captures|is of) )",
    re.IGNORECASE,
)


class Chapter(NamedTuple):
    start: float  # Seconds.
    end: float
    title: str  # One sentence.


def describe(reader: Reader, picture: Picture, request: str = DESCRIBE) -> str:
    """Return one sentence about a picture."""
    return _first_sentence(reader.say([picture], request, SENTENCE_TOKENS))


def describe_scene(reader: Reader, pictures: list[Picture]) -> str:
    """Return one sentence about several pictures of a scene, which misses less than one would."""
    return _first_sentence(reader.say(pictures, DESCRIBE_SCENE, SENTENCE_TOKENS))


def _first_sentence(said: str) -> str:
    text = PREAMBLE.sub("", " ".join(said.split()))
    first = re.split(r"(?<=[.!?])\s+(?=[A-Z])", text)[0].rstrip(" ,;:")
    return capitalised(first if re.search(r"[.!?]['\"]?$", first) else f"{first}.")


def subject_of(reader: Reader, lines: list[Line]) -> str:
    """Return what some speech is about, in a few words."""
    return _first_sentence(reader.say([], told(lines) + SUBJECT, SENTENCE_TOKENS))


def titled(reader: Reader, row: Row, end_ms: int) -> list[Chapter]:
    """Give each part a sentence about what is said in it, or else about its most typical frame.

    One prompt with all of their frames would describe only the first.
    """
    parts, chapters = parts_of(row, end_ms), []
    reader.expect(pictures := [part.picture for part in parts if part.picture])
    picture = None
    for part in parts:
        picture = part.picture or picture
        if lines := typical_lines(row.outline, part.speech, reader.config.most_lines):
            title = subject_of(reader, lines)
            if part.picture and len(pictures) > 1:  # A slide often names its part best.
                title = (
                    f"{describe(reader, part.picture, CAPTION)} Said: {within_a_sentence(title)}"
                )
        elif picture:
            title = describe(reader, picture, CAPTION)
        else:
            name = row.outline.file if row.outline else "What was read"
            raise no_footage(name, bool(row.outline and row.outline.has_gaps))
        chapters.append(Chapter(part.start / 1000, part.end / 1000, title))
    return chapters
