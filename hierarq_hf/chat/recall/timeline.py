"""A video as a bounded number of segments, in which frames are alike. Pure functions.

When there are too many, the two neighbours with the least of Ward's cost merge:
n1 n2 / (n1 + n2) * |mean1 - mean2|^2, where n is a length in seconds. Each video has one timeline
that no question shapes, for chapters. Each subject of a question has another, which spends its
segments on the moments that may show the subject, and on those just before and after them.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

SCORE_WEIGHT = 0.2  # A difference of 1 logit in a subject's score counts as this distance.
CARE = 2.0  # A boundary this many logits below the best is worth 1 / e as much.
# Chapters end at cuts that cost this much, between means this far apart (squared). The second keeps
# an hour of slowly changing light in one chapter.
CHAPTER_COST, CHAPTER_DISTANCE = 0.7, 0.15
MOST_CHAPTERS = 24
NEW_SCENE = 0.4  # A squared distance.
# Glances this near (a squared distance) are as good as equal: no query scores the two much apart.
ALIKE = 0.06
# Two frames are equally near their mean, and rounding, which varies by chunk, must not choose.
ROUNDING = 1e-5


class Segment(NamedTuple):
    start: int  # Milliseconds. It lasts until the next segment starts.
    seconds: float  # How much it weighs.
    mean: np.ndarray  # Its mean glance, and then its mean score times SCORE_WEIGHT.
    low: float  # The least and the greatest score of its frames; 0 without a subject.
    peak: float
    # The frame that stands for it: its best or, of equals, the one nearest to its mean.
    frame_ms: int
    frame: np.ndarray  # As `mean`, of that frame.
    cost: float = 0.0  # Of merging it with the segment before.

    @property
    def is_blank(self) -> bool:
        return not self.frame[:-1].any()


Timeline = tuple[Segment, ...]


def with_frame(
    timeline: Timeline, time_ms: int, seconds: float, glance: np.ndarray, score: float, most: int
) -> Timeline:
    """Return the timeline after one more frame, which stands for `seconds` of video."""
    point = np.append(glance, np.float32(SCORE_WEIGHT * score))
    new = Segment(time_ms, seconds, point, score, score, time_ms, point)
    timeline = (*timeline, _following(timeline[-1], new) if timeline else new)
    if len(timeline) <= most:
        return timeline
    # A boundary is worth as much as the best of the two segments on either side of it.
    peaks = np.array([-np.inf, *(segment.peak for segment in timeline), -np.inf])
    nearby = np.maximum.reduce([peaks[:-3], peaks[1:-2], peaks[2:-1], peaks[3:]])
    costs = np.array([segment.cost for segment in timeline[1:]])
    costs *= np.exp((nearby - peaks.max()) / CARE)
    return _merged(timeline, int(costs[:-1].argmin()))  # The frame that has just come stays.


def is_new_scene(timeline: Timeline, glance: np.ndarray) -> bool:
    """Whether a frame is unlike every segment so far."""
    if not timeline:
        return True
    if np.square(timeline[-1].mean[:-1] - glance).sum() <= NEW_SCENE:  # As most frames are.
        return False
    means = np.array([segment.mean[:-1] for segment in timeline])
    return bool(np.square(means - glance).sum(1).min() > NEW_SCENE)


def chapters(timeline: Timeline, most: int = MOST_CHAPTERS) -> Timeline:
    """Merge segments until each cut that is left is a change of content, and at most `most` are."""

    def is_slight(before: Segment, after: Segment) -> bool:
        return after.cost < CHAPTER_COST or distance(before, after) < CHAPTER_DISTANCE

    return merged_down_to(merged_while(without_blanks(timeline), is_slight), most)


def without_blanks(timeline: Timeline) -> Timeline:
    return without(timeline, lambda segment: segment.is_blank)


def without(timeline: Timeline, is_left_out: Callable[[Segment], bool]) -> Timeline:
    """Give each such segment's time to the one before it, or at the start to the one after."""
    shown: list[Segment] = []
    for segment in timeline:
        if not is_left_out(segment):
            first = segment._replace(start=timeline[0].start)
            shown.append(_following(shown[-1], segment) if shown else first)
    return tuple(shown) or timeline


def merged_down_to(timeline: Timeline, most: int) -> Timeline:
    while len(timeline) > most:
        costs = [segment.cost for segment in timeline[1:]]
        timeline = _merged(timeline, costs.index(min(costs)))
    return timeline


def merged_while(timeline: Timeline, may_merge: Callable[[Segment, Segment], bool]) -> Timeline:
    """Merge the neighbours that may, cheapest first."""
    while pairs := [i for i in range(len(timeline) - 1) if may_merge(*timeline[i : i + 2])]:
        costs = [timeline[index + 1].cost for index in pairs]
        timeline = _merged(timeline, pairs[costs.index(min(costs))])
    return timeline


def without_scores(timeline: Timeline) -> Timeline:
    """Return a subject's timeline as if it had none, so that only content parts its segments."""
    plain: list[Segment] = []
    for segment in timeline:
        mean, frame = (np.append(x[:-1], np.float32(0)) for x in (segment.mean, segment.frame))
        segment = segment._replace(mean=mean, frame=frame, low=0.0, peak=0.0)
        plain.append(_following(plain[-1], segment) if plain else segment)
    return tuple(plain)


def ends(timeline: Sequence[Segment], end_ms: int) -> list[int]:
    return [*(segment.start for segment in timeline[1:]), end_ms]


def distance(one: Segment, other: Segment) -> float:
    """Return the squared distance between two means: 0 for equal frames, about 1 across a cut."""
    difference = one.mean - other.mean
    return float(difference @ difference)


def _following(before: Segment, segment: Segment) -> Segment:
    weight = before.seconds * segment.seconds / (before.seconds + segment.seconds)
    return segment._replace(cost=weight * distance(before, segment))


def _merged(timeline: Timeline, index: int) -> Timeline:
    """Merge the segment at `index` with the next."""
    before, (first, second), after = (
        timeline[:index],
        timeline[index : index + 2],
        timeline[index + 2 :],
    )
    seconds = first.seconds + second.seconds
    mean = first.mean + (second.mean - first.mean) * np.float32(second.seconds / seconds)
    is_nearer = float((second.frame - first.frame) @ mean) > ROUNDING
    best = second if (second.peak, is_nearer) > (first.peak, False) else first
    low = min(first.low, second.low)
    both = Segment(first.start, seconds, mean, low, best.peak, best.frame_ms, best.frame)
    both = _following(before[-1], both) if before else both
    if after:
        after = _following(both, after[0]), *after[1:]
    return *before, both, *after
