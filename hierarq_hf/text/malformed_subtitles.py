"""Sorting the rows of SRT or WebVTT as people type them, so that a slip costs at most its cue.

pysubs2 would take every row that it can't read as times for words of the cue before.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

# It shows as nothing. Put inside what looks like markup, it keeps that text.
JOINER = "\N{WORD JOINER}"
TIMES_MARK = "\0"  # Before each time that pysubs2 shall read. No words have it.
# The hours and the fractions may be missing.
TIME, ARROW = r"(?:\d+:)?\d+:\d+(?:[.,:]\d+)?", r"[ \t]*[-–—]+ ?>[ \t]*"
SETTINGS = r"(?:[ \t]+\w+:\S+)*"  # Such as "align:start".
TIMING = re.compile(
    rf"[ \t]*(?P<start>{TIME}){ARROW}(?P<end>{TIME}){SETTINGS}(?:[ \t]+(?P<words>.*))?"
)
LIKE_TIMES = re.compile(r"\W?[\w:]{2,6}:\w\w[.,]\d{3}\b|[\d:.,]{8,20}\W{1,9}[\d:.,]{8,20}$")
PATH = re.compile(r"\b[A-Za-z]:\\|\\[^Nh]")
NO_CUE = re.compile(r"(?:WEBVTT|NOTE|STYLE|REGION)\b")  # Other blocks of WebVTT.


class Row(NamedTuple):
    text: str = ""
    begins_a_block: bool = True  # A blank row is before it.
    ends_a_block: bool = True


class SortedRows(NamedTuple):
    kept: list[str]  # Times and words, for pysubs2.
    names: list[str]  # Of the cues; in SRT their numbers.
    mistimed: list[str]  # Rows with times that can't be read.


def sort_rows(texts: list[str]) -> SortedRows:
    found, rows = SortedRows([], [], []), list(_filled_rows(texts))
    is_webvtt, is_in_a_cue = bool(rows) and rows[0].text.lstrip().startswith("WEBVTT"), False
    for row, after in pairwise([*rows, Row()]):
        awaits_words = is_in_a_cue and found.kept[-1].startswith(TIMES_MARK)
        follows_times = awaits_words and not row.begins_a_block
        has_names = bool(found.names or not found.kept)
        lacks_words = awaits_words and not is_webvtt  # WebVTT has cues without any.
        if timing := TIMING.fullmatch(row.text):
            found.kept.append(f"{TIMES_MARK}{timing['start']} --> {TIMES_MARK}{timing['end']}")
            if timing["words"]:
                found.kept.append(_as_words(timing["words"]))
            is_in_a_cue = True
        elif is_webvtt and row.begins_a_block and NO_CUE.match(row.text):
            is_in_a_cue = False
        elif _is_meant_as_times(row.text) and not follows_times:
            found.mistimed.append(row.text)
            is_in_a_cue = False
        elif _is_meant_as_times(after.text) and _is_a_name(row, has_names, lacks_words):
            found.names.append(row.text)
        elif is_in_a_cue:
            found.kept.append(_as_words(row.text))
    return found


def _filled_rows(texts: list[str]) -> Iterator[Row]:
    for before, text, after in zip(["", *texts], texts, [*texts[1:], ""], strict=False):
        if text:
            yield Row(text, not before, not after)


def _as_words(row: str) -> str:
    r"""pysubs2 would take digits for the next cue's number, and a path's \N for a break."""
    if row.strip().isdecimal():
        return row + JOINER
    if PATH.search(row):
        return row.replace("\\N", f"\\{JOINER}N")
    return re.sub(r"\\h(?![a-z])", " ", row)  # A space, in a file that was made from ASS.


def _is_meant_as_times(row: str) -> bool:
    has_arrow_and_clock = "-->" in row and re.search(r"\d:\d", row)
    return bool(has_arrow_and_clock or TIMING.fullmatch(row) or LIKE_TIMES.match(row))


def _is_a_name(row: Row, has_names: bool, lacks_words: bool) -> bool:
    """Whether the row before a cue's times names that cue, or ends the words of the one before.

    Args:
        has_names: Whether the file's cues have had names so far.
        lacks_words: Whether the cue before would have none without it.
    """
    is_in_its_place = row.begins_a_block and not row.ends_a_block
    if not row.text.strip().isdecimal():
        return is_in_its_place and not lacks_words
    ends_words = row.ends_a_block and not row.begins_a_block
    return is_in_its_place or (has_names and not ends_words)
