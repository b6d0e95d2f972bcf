"""Timed lines, heard or written, and joining or parting them into sentences. Pure functions."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from safetensors import SafetensorError

# After a sentence's end, unless that is the stop of a title or an initial.
BETWEEN_SENTENCES = re.compile(
    r"(?<=[.!?…؟।])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St)\.)(?<!\bMrs\.)\s+(?![a-z])|(?<=[。！？])"
)
SENTENCE_END = re.compile(r"[.!?…؟।。！？]['\"”’»)]*$")
MOST_LETTERS = 200  # Automatic captions have no stops, so their length parts them.
BLOCK_LETTERS = 120  # Of rows on a screen that are joined. A whole screen is too long to match.
PAUSE = 1.5  # Seconds. A longer one ends a sentence too.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese.
_UNSPACED_SIGN = f"[{UNSPACED}\u3001-\u303f\uff01-\uff5e]"  # With their punctuation.
NO_SPACE_AT_A_BREAK = re.compile(rf"(?<={_UNSPACED_SIGN})\n(?={_UNSPACED_SIGN})")
# A note on a sound: words in square brackets that index nothing, a whole row in other
# ones, or capitals that begin it. A word joiner before the bracket says that it is none.
NOTE = re.compile(
    r"(?<![\w)\]\u2060])\[(?=[^][]*[^\W\d]{2})[^][]*]"
    r"|^[^\w(\u2060]*\((?=[^()]*[^\W\d])[^()]*\)\W*$|^\([A-Z ]{4,}\)"
    r"|^(?:（[^（）]+）|【[^【】]+】|\*[a-z ]+\*)$|[♪♫]"
)
LOADING_FAULTS = OSError, ValueError, RuntimeError, SafetensorError


class _LineItems(NamedTuple):
    start: float  # Seconds, on the clock of the pictures.
    end: float
    text: str
    language: str = ""  # Such as "spanish", if Whisper heard it.


class Line(_LineItems):
    """Something that is said, or written on screen. It unpacks as `start, end, text, language`."""

    speaker: str = ""  # If subtitles name one.
    is_written: bool = False
    is_heading: bool = False  # Whether it is the title of its screen.

    def __new__(
        cls,
        start: float,
        end: float,
        text: str,
        language: str = "",
        speaker: str = "",
        is_written: bool = False,
        is_heading: bool = False,
    ) -> Line:
        line = super().__new__(cls, start, end, text, language)
        line.speaker, line.is_written, line.is_heading = speaker, is_written, is_heading
        return line

    def _replace(self, **changes: Any) -> Line:
        fields: dict[str, Any] = self._asdict() | vars(self) | changes
        return Line(**fields)

    @property
    def with_speaker(self) -> str:
        return f"{self.speaker}: {self.text}" if self.speaker else self.text


class SpeechError(ValueError):
    """What is said can't be had. The pictures can be read all the same."""


def as_one_row(rows: Iterable[str]) -> str:
    """Join rows by spaces, except in scripts that have none: there a break may be inside a word."""
    return " ".join(NO_SPACE_AT_A_BREAK.sub("", "\n".join(rows)).split())


def turns(lines: Iterable[Line]) -> Iterator[tuple[str, str]]:
    """Yield each speaker, with all that they say until another speaks."""
    for speaker, turn in groupby(lines, key=lambda line: line.speaker):
        yield speaker, " ".join(line.text for line in turn)


def within(lines: Iterable[Line], start: float, end: float) -> Iterator[Line]:
    """Yield the lines that are spoken at some time from `start` to `end`, cut to those times."""
    for line in lines:
        if line.start < end and line.end > start:
            yield line._replace(start=max(line.start, start), end=min(line.end, end))


def sentences(lines: Iterable[Line]) -> Iterator[Line]:
    """Yield a line for each sentence. Subtitles and Whisper break lines anywhere."""
    begun: Line | None = None
    for part in (part for line in lines for part in _parts(line)):
        if begun is not None and _goes_on(begun, part):
            begun = begun._replace(
                end=max(begun.end, part.end), text=as_one_row([begun.text, part.text])
            )
        else:
            if begun is not None:
                yield begun
            begun = part
    if begun is not None:
        yield begun


def blocks(rows: Iterable[Line]) -> Iterator[Line]:
    """Join the rows of a screen that came at once, as `sentences` joins speech."""
    begun: Line | None = None
    for row in rows:
        if begun is not None and _is_of_one_block(begun, row):
            between = " " if row.text[0].islower() else " | "  # A wrapped row, or a new one.
            begun = begun._replace(
                end=max(begun.end, row.end), text=begun.text + between + row.text
            )
        else:
            if begun is not None:
                yield begun
            begun = row
    if begun is not None:
        yield begun


def _is_of_one_block(begun: Line, row: Line) -> bool:
    has_room = len(begun.text) + len(row.text) < BLOCK_LETTERS
    # A menu that came with a slide stays longer than it.
    are_together = begun.start == row.start and abs(begun.end - row.end) < PAUSE
    return has_room and are_together and not (begun.is_heading or row.is_heading)


def _goes_on(begun: Line, part: Line) -> bool:
    has_room = len(begun.text) + len(part.text) < MOST_LETTERS
    follows = part.speaker == begun.speaker and part.start - begun.end < PAUSE
    return has_room and follows and not SENTENCE_END.search(begun.text)


def _parts(line: Line) -> Iterator[Line]:
    """Part a line where its sentences end. Each part gets a share of the time by its letters."""
    texts = [
        text
        for sentence in BETWEEN_SENTENCES.split(line.text)
        for text in textwrap.wrap(sentence, MOST_LETTERS)
    ]
    seconds_a_letter = (line.end - line.start) / max(sum(map(len, texts)), 1)
    start = line.start
    for text in texts:
        end = start + seconds_a_letter * len(text)
        yield line._replace(start=round(start, 3), end=round(end, 3), text=text)
        start = end
