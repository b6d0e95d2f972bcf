"""Cutting a video into parts: by its scenes or, in a talk, by its headings and its subjects."""

import re
from itertools import groupby, pairwise
from typing import NamedTuple

from ...configuration_hierarq_chat import HierarQChatConfig
from ...text.lines import Line
from .outline import Outline
from .scene_cuts import scene_starts, without_cards
from .state import Row
from .subject_cuts import cuts_in
from .timeline import MOST_CHAPTERS, Timeline, chapters, ends, merged_down_to

TALK = 0.2  # A video is a talk if someone speaks for this share of it.
WATERMARK = 0.6  # A heading that stays for this share of a video titles no part of it.
# A part of a talk lasts at least so long, unless that is more than such a share of the talk.
SHORTEST_MS, SHORTEST_SHARE = 20_000, 1 / 6
HEADING_SECONDS = 4  # A heading that goes sooner is a caption, or a slide that was skipped.
UNDER_A_HEADING = 3  # There, a change of subject makes only parts of so many times the shortest.


class Part(NamedTuple):
    start: int  # Milliseconds.
    end: int
    seen: Timeline  # The segments of the timeline that lie in it.
    speech: Timeline = ()  # And those of the outline, if the video is a talk.
    heading: Line | None = None

    def typical_times(self, most: int) -> list[int]:
        return [segment.frame_ms for segment in merged_down_to(self.seen, most)]


def parts_of(
    row: Row, end_ms: int, config: HierarQChatConfig, most: int = MOST_CHAPTERS
) -> list[Part]:
    start_ms = row.first_ms
    seen = without_cards(row.timeline, row.pictures, end_ms, config.picture_size)
    if row.outline and is_talk(row, start_ms, end_ms):
        speech = row.outline.timeline
        headings = [x for x in headings_of(row, end_ms) if x.end - x.start >= HEADING_SECONDS]
        starts = _starts_in_a_talk(range(start_ms, end_ms), seen, speech, headings, most)
    else:
        speech, headings, starts = (), [], scene_starts(seen, end_ms, most) or [start_ms]
    parts = []
    for start, end in pairwise([*starts, end_ms]):
        pairs = zip(seen, ends(seen, end_ms), strict=False)
        shown = tuple(x for x, until in pairs if x.start < end and until > start)
        own = tuple(x for x in shown if start <= x.frame_ms < end)
        said = tuple(x for x in speech if start <= x.frame_ms < end)
        parts.append(Part(start, end, own or shown, said, _heading_of(start, end, headings)))
    return parts


def _starts_in_a_talk(
    whole: range, seen: Timeline, speech: Timeline, headings: list[Line], most: int
) -> list[int]:
    """Headings part a talk best. A speaker before a wall can be parted only by what is said."""
    shortest = max(min(SHORTEST_MS, SHORTEST_SHARE * len(whole)), len(whole) / (2 * most))
    by_length = sorted(headings, key=lambda x: x.start - x.end)
    scenes = sorted(chapters(seen, most)[1:], key=lambda x: -x.cost)
    others = [*(scene.start for scene in scenes), *cuts_in(speech, most)]
    room = UNDER_A_HEADING * shortest if headings[1:] else shortest
    # Each time, with how far it must lie from those that come before it in this list.
    wishes = [(round(1000 * x.start), shortest / 2) for x in by_length]
    wishes += [(time, room) for time in others]
    edges = [whole.start, whole.stop]
    for time, least in wishes:
        if time in whole and len(edges) <= most and all(abs(time - x) >= least for x in edges):
            edges.append(time)
    return sorted(edges)[:-1]


def _heading_of(start: int, end: int, headings: list[Line]) -> Line | None:
    """Return the heading that shows for longest in a part, among those that begin in it."""
    own = [x for x in headings if start <= round(1000 * x.start) < end]
    return max(own, key=lambda x: min(x.end, end / 1000) - x.start, default=None)


def is_talk(row: Row, start_ms: int, end_ms: int) -> bool:
    if row.outline is None or not row.outline.timeline:
        return False
    spoken_ms = 1000 * sum(row.outline.seconds.values())
    return not row.timeline or spoken_ms >= TALK * (end_ms - start_ms)


def typical_lines(outline: Outline | None, speech: Timeline, most: int) -> list[Line]:
    """Return a sentence for each of up to `most` stretches of some of the outline's segments."""
    typical = outline.typical if outline else {}
    return [typical[segment.frame_ms] for segment in merged_down_to(speech, most)]


def headings_of(row: Row, end_ms: int) -> list[Line]:
    """Return the titles of the screens, in order, less any that is a logo or a watermark."""
    lines = list(row.screens.typical.values()) if row.screens else []
    seconds = (end_ms - row.first_ms) / 1000
    own = [x for x in lines if x.end - x.start < WATERMARK * seconds]
    own = [x for x in own if " " in x.text or not x.text.islower()]  # No scrap of a word.
    return [next(same) for _, same in groupby(own, _letters_of)]


def _letters_of(line: Line) -> str:
    """OCR is least sure of spaces, and reads a bullet as a digit now and then."""
    return re.sub(r"[\W\d_]", "", line.text.casefold())
