"""Chapters or lines of speech, as the files that players and spreadsheets read."""

import csv
import html
import io
from collections.abc import Callable, Sequence

from ..chat.computed.chapter_titles import Chapter
from ..text.escaping import one_line, spreadsheet_text
from ..text.lines import Line
from ..text.times import clock

Cues = Sequence[Chapter | Line]  # Each begins with its start, its end and its words.


def _cues(cues: Cues, decimal_mark: str, escape: Callable[[str], str], name: str = "") -> str:
    def stamp(seconds: float) -> str:
        whole, thousandths = divmod(round(seconds * 1000), 1000)
        clock = f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
        return f"{clock}{decimal_mark}{thousandths:03}"

    return "".join(
        f"{name}{number}\n{stamp(cue.start)} --> {stamp(cue.end)}\n{escape(one_line(cue[2]))}\n\n"
        for number, cue in enumerate(cues, 1)
    )


def as_webvtt(cues: Cues) -> str:
    # By these names, chapters beside a video are told from its subtitles.
    name = "Chapter " if any(isinstance(cue, Chapter) for cue in cues) else ""
    return "WEBVTT\n\n" + _cues(cues, ".", lambda words: html.escape(words, quote=False), name)


def as_srt(cues: Cues) -> str:
    # SRT has no escapes, and players act on <i> and {\an8}. These brackets only look like them.
    return _cues(cues, ",", lambda words: words.translate(str.maketrans("<>{}", "‹›()")))


def as_csv(chapters: Sequence[Chapter]) -> str:
    text = io.StringIO()
    rows = [(start, end, spreadsheet_text(title)) for start, end, title in chapters]
    csv.writer(text).writerows([Chapter._fields, *rows])
    return "\N{ZERO WIDTH NO-BREAK SPACE}" + text.getvalue()  # By this mark Excel knows UTF-8.


def as_text(lines: Sequence[Line]) -> str:
    return "".join(f"{clock(int(line.start))} {one_line(line.text)}\n" for line in lines)


CHAPTER_FORMATS = {".vtt": as_webvtt, ".srt": as_srt, ".csv": as_csv}
TRANSCRIPT_FORMATS = {".txt": as_text, ".vtt": as_webvtt, ".srt": as_srt}
