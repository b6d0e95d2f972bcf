"""Chapters, and their titles."""

import textwrap
from typing import NamedTuple

from ...text.lines import Line
from ...text.matching import key_words
from ...text.progress import Progress, report, working_on
from ...video.errors import no_footage
from ..read.briefing_text import words_of_the_video
from ..read.prompts import CAPTION, TITLE
from ..read.reader import Reader
from ..recall.chapter_cuts import Part, parts_of, typical_lines
from ..recall.state import Row
from .describing import SENTENCE_TOKENS, describe, subject_of
from .phrases import within_a_sentence

MAIN_LINES = 3
TITLE_LETTERS = 80
TITLE_PICTURES = 2  # That a capable reader is shown.
UNTITLED = "Untitled"


class _ChapterItems(NamedTuple):
    start: float  # Seconds.
    end: float
    title: str


class Chapter(_ChapterItems):
    """It unpacks as `start, end, title`."""

    picture_time: float | None = None  # Of its most typical frame.
    lines: tuple[Line, ...] = ()  # The sentences that are most typical of it, in a talk.


def titled(reader: Reader, row: Row, end_ms: int) -> list[Chapter]:
    """Title each part alone: one prompt with all of their frames would describe only the first."""
    report(Progress("Finding the chapters"))
    parts, chapters = parts_of(row, end_ms, reader.config), list[Chapter]()
    if not any(part.seen or part.speech for part in parts):
        name = row.outline.file if row.outline else "What was read"
        raise no_footage(name, bool(row.outline and row.outline.has_gaps))
    reader.expect([row.pictures[time] for part in parts for time in part.typical_times(1)])
    write = _by_a_capable_reader if reader.config.briefs_the_reader else _by_a_small_one
    for done, part in enumerate(parts):
        with working_on("Titling chapter", done, len(parts)):
            title = write(reader, row, part) or UNTITLED
        chapter = Chapter(part.start / 1000, part.end / 1000, title)
        if chapters and chapters[-1].title == chapter.title:  # No viewer could tell them apart.
            chapter = Chapter(chapters.pop().start, chapter.end, chapter.title)
        chapter.picture_time = next((time / 1000 for time in part.typical_times(1)), None)
        chapter.lines = tuple(typical_lines(row.outline, part.speech, MAIN_LINES))
        chapters.append(chapter)
    return chapters


def _by_a_capable_reader(reader: Reader, row: Row, part: Part) -> str:
    lines = typical_lines(row.outline, part.speech, reader.config.most_lines)
    words = words_of_the_video([], [part.heading, *lines] if part.heading else lines, True)
    pictures = [row.pictures[time] for time in part.typical_times(TITLE_PICTURES)]
    said = reader.say(pictures, f"{words}\n\n{TITLE}".strip(), SENTENCE_TOKENS)
    return next(iter(said.splitlines()), "").strip('#*" ')


def _by_a_small_one(reader: Reader, row: Row, part: Part) -> str:
    """A heading of one word, such as "Quiz", needs the subject beside it."""
    heading = heading_text(part)
    if len(key_words(heading)) > 1:
        return heading
    if lines := typical_lines(row.outline, part.speech, reader.config.most_lines):
        if subject := subject_of(reader, lines):
            return f"{heading}: {within_a_sentence(subject)}" if heading else subject
        (typical,) = typical_lines(row.outline, part.speech, 1)
        return heading or textwrap.shorten(typical.text, TITLE_LETTERS, placeholder="...")
    pictures = [row.pictures[time] for time in part.typical_times(1)]
    return heading or (describe(reader, pictures, CAPTION) if pictures else "")


def heading_text(part: Part) -> str:
    text = part.heading.text.strip(" :") if part.heading else ""
    return text.capitalize() if text.isupper() and len(text) > 5 else text  # Not "HTML".
