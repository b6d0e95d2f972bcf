"""Finding the moments of a video that match a description."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from ..evidence import Span
from ..modeling_hierarq import HierarQModel
from ..processing_hierarq import HierarQProcessor
from ..qformer_probes import probe_from_description
from ..video import Frame

THRESHOLD = 0.8


def find_moments(
    model: HierarQModel,
    processor: HierarQProcessor,
    frames: Iterable[Frame],
    description: str,
    threshold: float = THRESHOLD,
) -> list[Span]:
    """Return the spans of `frames` that show what is described, best first.

    A span's score is the model's belief in its best frame, from `threshold` to 1.
    """
    chunks = processor.chunks(frames, model.config.chunk_frames)
    return find_in_chunks(model, processor, chunks, description, threshold)


def find_in_chunks(
    model: HierarQModel,
    processor: HierarQProcessor,
    chunks: Iterable[Mapping[str, Any]],
    description: str,
    threshold: float = THRESHOLD,
) -> list[Span]:
    """Like `find_moments`, from inputs of `step`."""
    inputs = processor(text=description, probes=probe_from_description(description), entities=[])
    times, beliefs = [], []
    for chunk in map(model.with_features, chunks):
        times += [time / 1000 for time in chunk["frame_times_ms"][0].tolist()]
        beliefs += model.score_frames(chunk["frame_features"], inputs)[0].sigmoid().tolist()
    # A span goes on for as long as the model says yes, so that a flicker does not split it.
    frames, spans = zip(times, times[1:] + times[-1:], beliefs, strict=True), []
    for _, run in groupby(frames, lambda frame: frame[2] >= min(threshold, 0.5)):
        starts, ends, scores = zip(*run, strict=True)
        if max(scores) >= threshold:
            spans.append(Span(starts[0], ends[-1], max(scores)))
    return sorted(spans, key=lambda span: -span.score)
