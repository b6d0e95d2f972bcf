"""Chapters or lines of speech, as the files that players and spreadsheets read."""

import csv
import html
import io
import re
from collections.abc import Iterator, Sequence

from pysubs2.formats.subrip import SubripFormat

from ..chat.computed.chapter_titles import Chapter
from ..text.escaping import one_line, spreadsheet_text
from ..text.lines import Line
from ..text.malformed_subtitles import JOINER
from ..text.subtitle_lines import kept_as_speech
from ..text.times import clock

Cues = Sequence[Chapter | Line]  # Each begins with its start, its end and its words.


def _timing(cue: Chapter | Line, decimal_mark: str) -> str:
    stamps = (SubripFormat.ms_to_timestamp(round(1000 * time)) for time in (cue.start, cue.end))
    return " --> ".join(stamps).replace(",", decimal_mark)


def _texts(cues: Cues) -> Iterator[tuple[int, Chapter | Line, str]]:
    """Yield each cue with its number, and its words on one row."""
    before = ""
    for number, cue in enumerate(cues, 1):
        words = " ".join(one_line(cue[2]).split())
        # What would begin one of ASS's styles, breaks or spaces is broken up.
        words = re.sub(r"\{(?=[\\/]|[yY]:)|\\(?=[Nh])", rf"\g<0>{JOINER}", words)
        words = before = kept_as_speech(words, before)
        yield number, cue, words


def as_webvtt(cues: Cues) -> str:
    text = "WEBVTT\n\n"
    for number, cue, words in _texts(cues):
        # By these names, chapters beside a video are told from its subtitles.
        name = f"Chapter {number}" if isinstance(cue, Chapter) else number
        speaker = html.escape(one_line(getattr(cue, "speaker", "")), quote=False)
        voice = f"<v {speaker}>" if speaker else ""
        words = html.escape(words, quote=False)
        text += f"{name}\n{_timing(cue, '.')}\n{voice}{words}\n\n"
    return text


def as_srt(cues: Cues) -> str:
    text = ""
    for number, cue, words in _texts(cues):
        if speaker := one_line(getattr(cue, "speaker", "")):
            words = f"{speaker}: {words}"
        # SRT has no escapes, so what would begin a tag, an entity or times is broken up.
        words = re.sub(r"<(?=[\w/])|&(?=#?\w+;)|[-–—](?= ?>)", rf"\g<0>{JOINER}", words)
        text += f"{number}\n{_timing(cue, ',')}\n{words}\n\n"
    return text


def as_csv(chapters: Sequence[Chapter]) -> str:
    text = io.StringIO()
    rows = [(start, end, spreadsheet_text(title)) for start, end, title in chapters]
    csv.writer(text).writerows([Chapter._fields, *rows])
    return "\N{ZERO WIDTH NO-BREAK SPACE}" + text.getvalue()  # By this mark Excel knows UTF-8.


def as_text(lines: Sequence[Line]) -> str:
    return "".join(f"{clock(int(line.start))} {one_line(line.with_speaker)}\n" for line in lines)


CHAPTER_FORMATS = {".vtt": as_webvtt, ".srt": as_srt, ".csv": as_csv}
TRANSCRIPT_FORMATS = {".txt": as_text, ".vtt": as_webvtt, ".srt": as_srt}
