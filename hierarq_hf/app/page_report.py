"""What the page shows of a reply, a transcript, chapters and notes, as data."""

import base64
import io
import zipfile
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..asking.conversation import Reply
from ..asking.display import main_spans, thumbnail
from ..asking.notes import as_notes, points_of
from ..asking.writing_subtitles import TRANSCRIPT_FORMATS, as_text
from ..chat.computed.chapter_titles import Chapter
from ..chat.record.sentences import Sentences
from ..shared.answers import Answer
from ..shared.evidence import Span, words_of
from ..text.lines import Line
from ..text.times import clock
from ..video.reading import Clip

# Pixels. A tab keeps its conversation's pictures, in a few megabytes.
SMALL_SIDE, LARGE_SIDE = 256, 960


def report_of(reply: Reply, clip: Clip) -> dict[str, Any]:
    spans = main_spans(reply.answer.evidence)
    worded = {span[:2] for span in spans if words_of(span)}  # These have their pictures too.
    shown = [span for span in spans if words_of(span) or span[:2] not in worded]
    evidence = [_evidence(span, reply, clip) for span in shown]
    return {"answer": reply.answer.text, "sure": reply.answer.sure, "evidence": evidence}


def _evidence(span: Span, reply: Reply, clip: Clip) -> dict[str, Any]:
    """A click leads to its `time`: the start of its words, or else the picture that is shown."""
    label = "-".join(dict.fromkeys(clock(int(time)) for time in span[:2]))
    record: dict[str, Any] = {"label": label, "time": span.start}
    if reply.trace.times:
        best_time = reply.trace.best_time(reply.reading.groups[0].questions[0], span)
        record |= {"time": best_time, "picture": _as_url(_jpeg(clip, best_time, SMALL_SIDE))}
    for sense, words in words_of(span).items():
        record |= {"time": span.start, "sense": sense, "words": words}
    return record


def report_of_words(found: Sequence[Sentences]) -> dict[str, Any]:
    """Return what is heard and what is written. A sense that was not used is left out."""
    report = {}
    for sense, is_written in ("heard", False), ("written", True):
        if own := [x for x in found if x.is_written == is_written]:
            lines = sorted((line for x in own for line in x.lines), key=lambda line: line.start)
            formats = {".txt": as_text} if is_written else TRANSCRIPT_FORMATS
            report[sense] = {
                "lines": _screens(lines) if is_written else list(map(_row, lines)),
                "has_gaps": any(x.has_gaps for x in own),
                "files": {suffix: write(lines) for suffix, write in formats.items()},
            }
    return report


def _row(line: Line) -> dict[str, Any]:
    return {"start": line.start, "text": line.with_speaker}


def _screens(lines: Sequence[Line]) -> list[dict[str, Any]]:
    """Return as one the rows that came on screen at once."""
    return [
        {"start": start, "text": "\n".join(line.text.replace(" | ", "\n") for line in together)}
        for start, together in groupby(lines, key=lambda line: line.start)
    ]


def report_of_notes(
    name: str, summary: Answer, chapters: Sequence[Chapter], clip: Clip
) -> dict[str, Any]:
    """Return them to show, as Markdown, and as an archive of that with the pictures."""
    shown, paths, file = [], list[str | None](), io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for number, chapter in enumerate(chapters, 1):
            shown.append(chapter._asdict() | {"lines": list(map(_row, chapter.lines))})
            if chapter.picture_time is None:
                paths.append(None)
                continue
            jpeg, path = _jpeg(clip, chapter.picture_time, LARGE_SIDE), f"pictures/{number}.jpg"
            archive.writestr(path, jpeg)
            paths.append(path)
            shown[-1]["picture"] = _as_url(jpeg)
        archive.writestr("notes.md", as_notes(name, summary.text, chapters, paths, summary.sure))
    return {
        "summary": points_of(summary.text),
        "sure": summary.sure,
        "chapters": shown,
        "markdown": as_notes(name, summary.text, chapters, [None] * len(chapters), summary.sure),
        "archive": base64.b64encode(file.getvalue()).decode(),
    }


def _jpeg(clip: Clip, time: float, side: int) -> bytes:
    file = io.BytesIO()
    thumbnail(clip, time, side).save(file, "JPEG")
    return file.getvalue()


def _as_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
