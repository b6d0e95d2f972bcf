"""The words that computed answers are made of: times, lengths, counts, and "I don't see"."""

import re
from collections.abc import Sequence
from typing import Any

from ...questions.recognising import Question
from ...questions.subjects import indefinite, is_event
from ...text.lines import Line, turns
from ...text.times import clock

MOST_LISTED = 5


def not_seen(question: Question, index: int = 0) -> str:
    where = "in this video"
    if question.latest == "now":
        where = "now"
    elif question.latest or question.window or question.part:
        where = "in that part of the video"
    return f"I don't see {_named(question.sought[index])} {where}."


def _named(subject: str) -> str:
    return "that happen" if is_event(subject) else indefinite(subject)


def cited(line: Line) -> str:
    """Return a line's time and its very words."""
    where = ", on screen" if line.is_written else ""
    return f"at {time_text(1000 * line.start)}{where}: {quoted([line])}"


def citation(lines: Sequence[Line]) -> str:
    """Return as a sentence the time and the very words of some lines, which follow each other."""
    first = lines[0]
    if first.is_written:
        return capitalised(cited(first._replace(text=" | ".join(line.text for line in lines))))
    return f"At {time_text(1000 * first.start)}: {quoted(lines)}"


def quoted(lines: Sequence[Line]) -> str:
    """Each speaker that is known stands before their words."""
    return " ".join(
        f'{speaker}: "{words}"' if speaker else f'"{words}"' for speaker, words in turns(lines)
    )


def time_text(milliseconds: float) -> str:
    return clock(milliseconds // 1000)


def length_text(milliseconds: float) -> str:
    seconds = max(round(milliseconds / 1000), 1)
    text = f"{seconds} second{'s' if seconds > 1 else ''}"
    return text if seconds < 120 else f"{text} (about {round(seconds / 60)} minutes)"


def count_text(number: int) -> str:
    return f"{number} time{'s' if number > 1 else ''}"


def ranges_text(spans_ms: Sequence[Sequence[Any]]) -> str:
    """Write spans, each of which begins with its start and its end."""
    pairs = [(start, max(end, start + 1000)) for start, end, *_ in spans_ms]
    return listed([f"from {time_text(start)} to {time_text(end)}" for start, end in pairs])


def listed(items: list[str]) -> str:
    if len(items) > MOST_LISTED + 1:
        items = [*items[:MOST_LISTED], f"{len(items) - MOST_LISTED} more times"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def within_a_sentence(text: str) -> str:
    """A name keeps its capital. It is told by the capital of the next word, as in "New York"."""
    is_common = re.match(r"(?:A|An|The) |[A-Z][a-z]+\b(?! [A-Z])", text)
    return text[:1].lower() + text[1:] if is_common else text
