"""Finding the moments of a video that match a description."""

from collections.abc import Iterable
from typing import Any

from ..families.base import Chunks
from ..families.choosing import family_of
from ..shared.evidence import Span
from ..text.lines import Line
from ..video.frames_at_times import Frame
from .many_questions import chunks_of


def find_moments(
    model: Any,
    processor: Any,
    frames: Iterable[Frame],
    description: str,
    threshold: float | None = None,
    *,
    speech: Iterable[Line] | None = None,
) -> list[Span]:
    """Return the spans of `frames` that show what is described, or of `speech` that name it.

    They come best first. A span's score is the model's belief in it, from `threshold` to 1.
    That is by default 0.5 for a chat model, and 0.8 for the paper's family.
    """
    chunks = chunks_of(model, processor, frames, speech)
    return find_in_chunks(model, processor, chunks, description, threshold)


def find_in_chunks(
    model: Any, processor: Any, chunks: Chunks, description: str, threshold: float | None = None
) -> list[Span]:
    """Like `find_moments`, from inputs of `step`."""
    family = family_of(model, processor)
    return family.find(
        chunks, description, family.find_threshold if threshold is None else threshold
    )


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < 1:
        raise ValueError(f"--threshold is {threshold:g}; it must be between 0 and 1.")


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise ValueError(f"--top is {top}; it must be at least 1.")
