"""A video's chapters, and the files that players and spreadsheets read them from."""

import csv
import html
import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..chat_chapters import Chapter
from ..video import Frame
from .answering import Reading
from .display import one_line, spreadsheet_text
from .families import Chunks


def find_chapters(model: Any, processor: Any, frames: Iterable[Frame]) -> list[Chapter]:
    """Cut `frames` where their content changes, and give each part a sentence."""
    return chapters_in_chunks(model, processor, processor.chunks(frames, model.config.chunk_frames))


def chapters_in_chunks(model: Any, processor: Any, chunks: Chunks) -> list[Chapter]:
    """Like `find_chapters`, from inputs of `step`."""
    check_writes_titles(processor)
    (group,) = Reading.begin(model, processor, ["What happens?"]).after_all(chunks).groups
    return model.chapters(group.state)


def check_writes_titles(processor: Any) -> None:
    if not processor.answers_in_sentences:
        raise ValueError("Chapters need a chat model, such as hierarq-chat, to write their titles.")


def _cues(chapters: Sequence[Chapter], decimal_mark: str, escape: Callable[[str], str]) -> str:
    def stamp(seconds: float) -> str:
        whole, thousandths = divmod(round(seconds * 1000), 1000)
        clock = f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
        return f"{clock}{decimal_mark}{thousandths:03}"

    return "".join(
        f"{number}\n{stamp(start)} --> {stamp(end)}\n{escape(one_line(title))}\n\n"
        for number, (start, end, title) in enumerate(chapters, 1)
    )


def as_webvtt(chapters: Sequence[Chapter]) -> str:
    return "WEBVTT\n\n" + _cues(chapters, ".", lambda title: html.escape(title, quote=False))


def as_srt(chapters: Sequence[Chapter]) -> str:
    # SRT has no escapes, and players act on <i> and {\an8}. These brackets only look like them.
    return _cues(chapters, ",", lambda title: title.translate(str.maketrans("<>{}", "‹›()")))


def as_csv(chapters: Sequence[Chapter]) -> str:
    text = io.StringIO()
    rows = [(start, end, spreadsheet_text(title)) for start, end, title in chapters]
    csv.writer(text).writerows([Chapter._fields, *rows])
    return "\N{ZERO WIDTH NO-BREAK SPACE}" + text.getvalue()  # By this mark Excel knows UTF-8.


FORMATS = {".vtt": as_webvtt, ".srt": as_srt, ".csv": as_csv}
