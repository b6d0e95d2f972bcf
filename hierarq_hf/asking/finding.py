"""Finding the moments of a video that match a description."""

from collections.abc import Iterable
from typing import Any

from ..evidence import Span
from ..video import Frame
from .families import Chunks, family_of


def find_moments(
    model: Any,
    processor: Any,
    frames: Iterable[Frame],
    description: str,
    threshold: float | None = None,
) -> list[Span]:
    """Return the spans of `frames` that show what is described, best first.

    A span's score is the model's belief in its best frame, from `threshold` to 1. That is by
    default 0.5 for a chat model, and 0.8 for the paper's family.
    """
    chunks = processor.chunks(frames, model.config.chunk_frames)
    return find_in_chunks(model, processor, chunks, description, threshold)


def find_in_chunks(
    model: Any, processor: Any, chunks: Chunks, description: str, threshold: float | None = None
) -> list[Span]:
    """Like `find_moments`, from inputs of `step`."""
    family = family_of(model, processor)
    return family.find(
        chunks, description, family.find_threshold if threshold is None else threshold
    )
