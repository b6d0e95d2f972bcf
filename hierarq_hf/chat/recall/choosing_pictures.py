"""Which pictures a reader is shown: the best, those beside a moment, and a variety of others."""

from collections.abc import Sequence

import numpy as np
import torch

from ..record.glances import logits
from .presence import Sighting
from .recalled import Recalled
from .timeline import Timeline, merged_down_to, without_blanks

OVERLAP_MS = 1000  # A sighting may reach this far into the scene beside it.
BESIDE_MS = 60_000  # What comes after a moment, or before it, is looked for within this time.
# A frame loses these logits for being like one that is chosen, or near it in time. The losses
# fade over such a squared distance, and over such a share of the video.
FOR_LIKENESS, LIKE, FOR_NEARNESS, NEAR = 6.0, 0.15, 4.0, 0.02
MOST_NEAR_MS = 20_000


def best_times(recalled: Recalled, most: int) -> list[int]:
    """Return the frames that fit the question best, in its place. The bank keeps them apart."""
    if recalled.question.latest:
        return [time for time, _ in recalled.latest()][-most:]
    if recalled.question.part:  # The bank did not know where that would be.
        inside = without_blanks(recalled.within(recalled.row.timeline))
        return spread([segment.frame_ms for segment in inside], most)
    frames = recalled.best_frames
    least = frames[0][1] - recalled.config.picture_margin
    return [time for time, score in frames[:most] if score >= least]


def typical_times(recalled: Recalled, most: int) -> list[int]:
    """Return a frame for each of the video's most different parts."""
    return [x.frame_ms for x in merged_down_to(without_blanks(recalled.row.timeline), most)]


def span_beside(recalled: Recalled, moment: Sighting) -> tuple[int, int]:
    """Return the time that the question's anchor points to, if it is at that moment."""
    if recalled.question.anchor == "after":
        start = max(moment.end - OVERLAP_MS, moment.frame_ms + 1)
        # An action may fit until the video ends, and its result come within that stretch.
        start = start if start < recalled.end_ms - 2 * OVERLAP_MS else moment.frame_ms + 1
        return start, min(start + BESIDE_MS, recalled.end_ms)
    if recalled.question.anchor == "before":
        end = min(moment.start + OVERLAP_MS, moment.frame_ms)
        return max(end - BESIDE_MS, recalled.row.first_ms), end
    return moment.start, moment.end


def times_beside(recalled: Recalled, moment: Sighting, most: int) -> list[int]:
    """Return frames of that time, nearest first. They lie further apart as they get further."""
    start, end = span_beside(recalled, moment)
    if recalled.question.anchor == "when":
        return [moment.frame_ms]
    shares = [((step + 1) / (most + 0.5)) ** 2 for step in range(most)]
    if recalled.question.anchor == "before":
        shares = [1 - share for share in shares]
    return list(dict.fromkeys(recalled.time_shown(start + x * (end - start)) for x in shares))


def with_variety(recalled: Recalled, chosen: Sequence[int], most: int) -> list[int]:
    """Add frames that fit the question, but are unlike those chosen, until there are `most`."""
    row, chosen = recalled.row, list(chosen)
    timelines = [recalled.within(x) for x in (row.timeline, *(x.timeline for x in row.subjects))]
    glances = {x.frame_ms: x.frame[:-1] for line in timelines for x in line if not x.is_blank}
    if not recalled.question.has_a_place:
        glances = {
            time: _glance_at(row.timeline, time) for time, _ in recalled.best_frames
        } | glances
    if not glances:
        return chosen
    times, vectors = np.array(list(glances)), np.array(list(glances.values()))
    scores = logits(torch.from_numpy(vectors), recalled.state.focus[recalled.number]).numpy()
    known = {} if recalled.question.has_a_place else dict(recalled.best_frames)
    scores = np.array([known.get(time, score) for time, score in zip(glances, scores, strict=True)])
    start, end = recalled.span_ms()
    near_ms = min(max(NEAR * (end - start), 1000), MOST_NEAR_MS)

    def loss_beside(time: int) -> np.ndarray:
        glance = glances[time] if time in glances else _glance_at(row.timeline, time)
        likeness = np.exp(-np.square(vectors - glance).sum(1) / LIKE)
        nearness = np.exp(-np.abs(times - time) / near_ms)
        return np.where(times == time, np.inf, FOR_LIKENESS * likeness + FOR_NEARNESS * nearness)

    scores = scores - sum(map(loss_beside, chosen))
    while len(chosen) < most and scores.max() > -np.inf:
        chosen.append(int(times[scores.argmax()]))
        scores = scores - loss_beside(chosen[-1])
    return chosen


def _glance_at(timeline: Timeline, time_ms: int) -> np.ndarray:
    """A segment's mean stands for a frame whose own glance was not kept."""
    return next((x for x in reversed(timeline) if x.start <= time_ms), timeline[0]).mean[:-1]


def spread(times: Sequence[int], most: int) -> list[int]:
    """Return the middles of `most` equal parts of `times`."""
    return sorted({times[(2 * part + 1) * len(times) // (2 * most)] for part in range(most)})
