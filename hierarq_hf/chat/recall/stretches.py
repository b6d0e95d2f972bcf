"""An action is a stretch that fits its description better than the rest of the video does."""

from typing import NamedTuple

import numpy as np

from .timeline import SCORE_WEIGHT, Segment, Timeline, ends

# A stretch reaches as far as the scores stay this share of the way from the usual to its peak,
RISE = 0.6
DIP_MS = 2000  # but for so short a dip.


class Stretch(NamedTuple):
    start: int  # Milliseconds.
    end: int
    best: Segment
    rise: float  # Logits from the video's usual score to its best frame's.


def stretches_of(timeline: Timeline, end_ms: int, most: int) -> list[Stretch]:
    """Return the best of a subject's timeline, which don't overlap, best first."""
    untils = ends(timeline, end_ms)
    scores = np.array([segment.mean[-1] / SCORE_WEIGHT for segment in timeline])
    lengths = [segment.seconds for segment in timeline]
    usual = float(np.quantile(scores, 0.5, weights=lengths, method="inverted_cdf"))
    is_free, found = [not x.is_blank for x in timeline], list[Stretch]()
    while any(is_free) and len(found) < most:
        peak = max(np.flatnonzero(is_free).tolist(), key=lambda index: timeline[index].peak)
        rise = timeline[peak].peak - usual
        is_high = scores >= min(usual + RISE * rise, scores[peak]) - 1e-3
        inside = [peak]
        for onwards in range(peak + 1, len(timeline)), range(peak - 1, -1, -1):
            dip_ms = 0
            for index in onwards:
                dip_ms = 0 if is_high[index] else dip_ms + untils[index] - timeline[index].start
                if not is_free[index] or dip_ms > DIP_MS:
                    break
                inside += [index] if is_high[index] else []
        first, last = min(inside), max(inside)
        is_free[first : last + 1] = [False] * (last + 1 - first)
        found.append(Stretch(timeline[first].start, untils[last], timeline[peak], rise))
    return found
