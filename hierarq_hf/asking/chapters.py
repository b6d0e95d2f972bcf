"""A video's chapters."""

from collections.abc import Iterable
from typing import Any

from ..chat.computed.chapter_titles import Chapter
from ..families.base import Chunks
from ..families.choosing import family_for
from ..text.lines import Line
from ..video.frames_at_times import Frame
from .many_questions import Reading, chunks_of

SUMMARY = "Summarize this video."


def find_chapters(
    model: Any, processor: Any, frames: Iterable[Frame], *, speech: Iterable[Line] | None = None
) -> list[Chapter]:
    """Cut `frames` where their content changes, or that of their `speech`, and title each part."""
    return chapters_in_chunks(model, processor, chunks_of(model, processor, frames, speech))


def chapters_in_chunks(model: Any, processor: Any, chunks: Chunks) -> list[Chapter]:
    """Like `find_chapters`, from inputs of `step`."""
    return model.chapters(state_for_chapters(model, processor, chunks))


def state_for_chapters(model: Any, processor: Any, chunks: Chunks) -> Any:
    """Return a state whose answer is a summary."""
    check_writes_titles(processor)
    (group,) = Reading.begin(model, processor, [SUMMARY]).after_all(chunks).groups
    return group.state


def check_writes_titles(processor: Any) -> None:
    if not family_for(processor).writes_chapters:
        raise ValueError("Chapters need a chat model, such as hierarq-chat, to write their titles.")
