"""Picking an archive's best moments from the scores of its runs. Pure functions."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

APART_MS = 5000  # What lies nearer to a moment that is listed is the same event.


class Hit(NamedTuple):
    video: int
    start_ms: int
    end_ms: int
    score: float


class Scored(NamedTuple):
    """A value for each run of the archive, video after video."""

    start_ms: np.ndarray
    end_ms: np.ndarray
    own: np.ndarray  # How well its own glance fits. This sets a moment's bounds,
    rank: np.ndarray  # and this its place in the list.


def best_first(scored: Scored, bounds: Sequence[int], shoulder: float) -> Iterator[Hit]:
    """Yield moments that don't overlap. Video `i` has the runs from `bounds[i]` to `bounds[i + 1]`.

    A moment is a run, and the runs beside it whose own scores are at most `shoulder` lower.
    """
    left = Scored(*scored[:3], scored.rank.copy())  # What has been listed gets minus infinity.
    peaks = np.maximum.reduceat(left.rank, bounds[:-1]).tolist()
    waiting = [(-peak, video) for video, peak in enumerate(peaks)]
    heapq.heapify(waiting)
    while waiting:
        minus_score, video = heapq.heappop(waiting)
        runs = Scored(*(x[bounds[video] : bounds[video + 1]] for x in left))
        best = int(runs.rank.argmax())
        outside = np.flatnonzero((runs.own < runs.own[best] - shoulder) | np.isinf(runs.rank))
        first = outside[outside < best].max(initial=-1) + 1
        last = outside[outside > best].min(initial=len(runs.own)) - 1
        start, end = int(runs.start_ms[first]), int(runs.end_ms[last])
        yield Hit(video, start, end, -minus_score)
        runs.rank[(runs.end_ms > start - APART_MS) & (runs.start_ms < end + APART_MS)] = -np.inf
        if (peak := float(runs.rank.max())) > -np.inf:
            heapq.heappush(waiting, (-peak, video))
