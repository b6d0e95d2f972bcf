"""Notes on a video, in Markdown: a summary, and each chapter's time, title, picture and lines."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from ..chat.computed.chapter_titles import Chapter
from ..text.escaping import one_line
from ..text.times import clock
from .display import NOT_SURE

# What Markdown, or the HTML in it, would act on. A colon before a slash would begin a link.
MARKUP = re.compile(r"[\\`*_\[\]<>&#|~$]|:(?=/)|^[-+=]|(?<=^\d)[.)]")
BULLET = re.compile(r"^\s*(?:[-*•]|\d+\.)\s+")


def as_notes(
    name: str,
    summary: str,
    chapters: Sequence[Chapter],
    pictures: Sequence[str | None],
    is_sure: bool = True,
) -> str:
    """`pictures` has for each chapter the path of its picture, from the folder of the notes.

    `is_sure` is that of the summary.
    """
    blocks = [f"# {_as_text(name)}", "## Summary", _as_list(points_of(summary))]
    blocks += [] if is_sure else [NOT_SURE]
    for chapter, picture in zip(chapters, pictures, strict=True):
        time = clock(int(chapter.start))
        blocks.append(f"## {time} {_as_text(chapter.title)}")
        if picture:
            blocks.append(f"![The chapter at {time}]({quote(picture, errors='surrogateescape')})")
        blocks.append(_as_list([f"{clock(int(x.start))} {x.with_speaker}" for x in chapter.lines]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def points_of(summary: str) -> list[str]:
    return [BULLET.sub("", row) for row in summary.splitlines() if row.strip()]


def _as_list(points: Sequence[str]) -> str:
    return "\n".join(f"- {_as_text(point)}" for point in points)


def _as_text(words: str) -> str:
    return MARKUP.sub(r"\\\g<0>", one_line(words).strip())
