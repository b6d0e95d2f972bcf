"""Which parts of a video an answer rests on, from state of a bounded size."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..memory import EMPTY, Bank, Chunk
from ..text.lines import Line

BEST_FRAMES = 32
MOST_SPANS, LEAST_SHARE = 5, 0.01
SHOULDER = 1.0  # A span takes in the frames beside its best one that score up to this much less.
SLOPE = 2.0  # Those up to this much less count for it, and begin no span of their own.
SUPPORT = 4  # One frame may score well by chance, so a span weighs as much as its best few.
OPEN = 2**62  # The end of the latest frame, until another comes.


class Span(NamedTuple):
    """From one frame's time until the frame after another, or the last that was read."""

    start: float  # Seconds.
    end: float
    score: float  # From 0 to 1.

    # Neither is an item of the tuple. A span that was seen has neither.
    @property
    def heard(self) -> str | None:
        """The words, if the span was heard."""
        return None

    @property
    def written(self) -> str | None:
        """The words, if the span was read off the screen."""
        return None


class WordedSpan(Span):
    heard: str | None = None
    written: str | None = None


def span_of(
    start: float, end: float, score: float, heard: str | None = None, written: str | None = None
) -> Span:
    """Return a span that was seen or, with its words, one that was heard or written."""
    if heard is None and written is None:
        return Span(start, end, score)
    span = WordedSpan(start, end, score)
    span.heard, span.written = heard, written
    return span


def span_of_line(line: Line, score: float) -> Span:
    words = {"written" if line.is_written else "heard": line.text}
    return span_of(round(line.start, 3), round(line.end, 3), score, **words)


def words_of(span: Span) -> dict[str, str]:
    """Return a span's words, under "heard" or "written", or nothing if it was seen."""
    senses = {"heard": span.heard, "written": span.written}
    return {sense: words for sense, words in senses.items() if words is not None}


class Moments(NamedTuple):
    """The frames with the highest scores so far, best first. Each field is (batch, frames)."""

    score: Tensor
    start: Tensor  # Milliseconds.
    end: Tensor  # The next frame's time.


def keep_best(moments: Moments | None, frames: Chunk, scores: Tensor) -> Moments:
    real, times = (x.expand_as(scores) for x in (frames.mask[..., 0], frames.times))
    coming = times.where(real, OPEN)[:, None]  # (batch, 1, frames)
    ends = coming.where(coming > times[..., None], OPEN).amin(2)
    new = Moments(scores.where(real, EMPTY), times, ends)
    if moments is not None:
        moments = moments._replace(end=moments.end.minimum(coming.amin(2)))
        new = Moments(*(torch.cat(pair, 1) for pair in zip(moments, new, strict=True)))
    best = new.score.argsort(dim=1, descending=True, stable=True)[:, :BEST_FRAMES]
    return Moments(*(x.gather(1, best) for x in new))


def spans_by_relevance(moments: Moments, row: int, now: int) -> list[Span]:
    """Grow a span around each peak. Its score is its share of the spans' relevance."""
    listed = zip(*(x[row].tolist() for x in moments), strict=True)
    free = [Span(start, end, score) for score, start, end in listed if score > EMPTY / 2]
    spans = []
    while free:
        top = _touching(free, free[0].score - SHOULDER)
        hill = _touching(free, free[0].score - SLOPE)
        weight = torch.tensor([frame.score for frame in hill[:SUPPORT]]).logsumexp(0).item()
        spans.append(Span(min(x.start for x in top), min(max(x.end for x in top), now), weight))
        free = [frame for frame in free if frame not in hill]
    spans = sorted(spans, key=lambda span: -span.score)[:MOST_SPANS]
    shares = torch.tensor([span.score for span in spans]).softmax(0).tolist()
    pairs = zip(spans, shares, strict=True)
    return [Span(x.start / 1000, x.end / 1000, share) for x, share in pairs if share >= LEAST_SHARE]


def _touching(frames: list[Span], least: float) -> list[Span]:
    """Return the unbroken run of frames around `frames[0]` that score `least` or more."""
    start, end, _ = frames[0]
    good = sorted(frame for frame in frames if frame.score >= least)
    for after, before in zip(good, reversed(good), strict=True):
        end = after.end if after.start == end else end
        start = before.start if before.end == start else start
    return [frame for frame in frames if start <= frame.start < end]


def slot_spans(bank: Bank, row: int, now: int, scores: Tensor | None = None) -> list[Span]:
    """Return what each slot holds, oldest first: the median over its tokens, which merge apart.

    Without `scores`, one for each slot, a slot's is its relevance beside that of the best.
    """
    row = min(row, len(bank.weight) - 1)  # All rows may share one bank.
    filled, peaks = bank.weight[row] > 0, bank.peak[row]
    scores = (peaks - peaks.max()).exp().mean(0) if scores is None else scores
    slots = filled.any(0).nonzero().flatten().tolist()
    starts = [int(bank.start[row, :, slot][filled[:, slot]].median()) for slot in slots]
    spans = zip(starts, [*starts[1:], now], scores[slots].tolist(), strict=True)
    return [Span(start / 1000, end / 1000, score) for start, end, score in spans]


def spans_by_attention(bank: Bank, attention: Tensor, row: int, now: int) -> list[Span]:
    """Rank the slots by their shares of `attention`, (batch, tokens, slots)."""
    spans = slot_spans(bank, row, now, attention[row].sum(0))
    return sorted(spans, key=lambda span: -span.score)[:MOST_SPANS]
