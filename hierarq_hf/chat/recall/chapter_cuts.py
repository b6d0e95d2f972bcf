"""Cutting a video into parts: where its pictures change or, in a talk, where its subject does."""

from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from ...screen.rows import key_of
from ...text.lines import Line
from ..record.pictures import Picture
from .outline import Outline
from .state import Row
from .timeline import MOST_CHAPTERS, Timeline, chapters, merged_down_to

TALK = 0.2  # A video is a talk if someone speaks for this share of it.
# A cut in speech must lessen its sentences' squared distances from their means by this much. One
# between any two sentences gives about 0.8.
CUT_COST = 1.25
WATERMARK = 0.6  # A heading that stays for this share of a video titles no part of it.


class Part(NamedTuple):
    start: int  # Milliseconds.
    end: int
    picture: Picture | None  # Its most typical frame; None if that is the part's before it.
    speech: Timeline = ()  # The segments of the outline that lie in it, if the video is a talk.


def parts_of(row: Row, end_ms: int, most: int = MOST_CHAPTERS) -> list[Part]:
    """Slides part a talk well, but a speaker before a wall can be parted only by what is said."""
    scenes = chapters(row.timeline, most)
    start_ms = row.first_ms
    speech = row.outline.timeline if row.outline and is_talk(row, start_ms, end_ms) else ()
    subjects = [time for time in cuts_in(speech, most) if start_ms < time < end_ms]
    is_cut_by_speech = len(subjects) >= len(scenes)
    starts = [start_ms, *subjects] if is_cut_by_speech else [scene.start for scene in scenes]
    parts, previous = [], None
    for start, end in pairwise([*starts, end_ms]):
        scene = next((x for x in reversed(scenes) if x.start <= (start + end) / 2), None)
        picture = row.pictures[scene.frame_ms] if scene else None
        inside = tuple(segment for segment in speech if start <= segment.frame_ms < end)
        parts.append(Part(start, end, None if picture is previous else picture, inside))
        previous = picture
    return parts


def is_talk(row: Row, start_ms: int, end_ms: int) -> bool:
    if row.outline is None or not row.outline.timeline:
        return False
    spoken_ms = 1000 * sum(row.outline.seconds.values())
    return not row.timeline or spoken_ms >= TALK * (end_ms - start_ms)


def typical_lines(outline: Outline | None, speech: Timeline, most: int) -> list[Line]:
    """Return a sentence for each of up to `most` stretches of some of the outline's segments."""
    typical = outline.typical if outline else {}
    return [typical[segment.frame_ms] for segment in merged_down_to(speech, most)]


def cuts_in(speech: Timeline, most: int) -> list[int]:
    """Return the times at which the subject changes, for at most `most` parts."""
    cost = CUT_COST
    while len(cuts := _best_cuts(speech, cost)) >= most:
        cost *= 1.2
    return [speech[index].start for index in cuts]


def _best_cuts(speech: Timeline, cost: float) -> list[int]:
    """Return the indexes of the segments that begin a part, less the first.

    Single sentences differ too much for merging neighbours, so all ways to cut are compared.
    """
    if not speech:
        return []
    weights = np.cumsum([0, *(segment.seconds for segment in speech)])
    sums = np.cumsum([0 * speech[0].mean, *(x.seconds * x.mean for x in speech)], 0)
    # For the first so many segments: the best worth, and where each of its parts begins.
    worths: list[float] = [0.0]
    starts: list[list[int]] = [[]]
    for stop in range(1, len(speech) + 1):
        explained = np.square(sums[stop] - sums[:stop]).sum(1) / (weights[stop] - weights[:stop])
        with_last_part = np.array(worths) + explained - cost
        first = int(with_last_part.argmax())
        worths.append(with_last_part[first])
        starts.append([*starts[first], first])
    return starts[-1][1:]


def headings_of(row: Row, end_ms: int) -> list[Line]:
    """Return the titles of the screens, in order, less any that is a logo or a watermark."""
    lines = list(row.screens.typical.values()) if row.screens else []
    seconds = (end_ms - row.first_ms) / 1000
    own = [x for x in lines if x.end - x.start < WATERMARK * seconds]
    return [next(same) for _, same in groupby(own, lambda line: key_of(line.text))]
