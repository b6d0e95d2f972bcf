"""The scenes of footage as a viewer counts them: not each shot, and not one for a long take."""

from collections.abc import Mapping

from PIL import Image

from ...screen.changes import is_plain, sharp_cells, small_grey
from ..record.pictures import Picture, pixels_of
from .timeline import (
    Segment,
    Timeline,
    chapters,
    distance,
    ends,
    merged_down_to,
    merged_while,
    without,
    without_blanks,
)

CARD_MS, CARD_SHARE = 10_000, 0.25  # Logos and title cards last at most so long, each and in all.
EDGE_SHARE = 0.03  # Whatever comes and goes within this share of either end is taken for one.
# A shot that is shorter, and whose squared distance from its neighbour is less, shows the same
# setting from another side.
SHOT_SECONDS, SAME_SETTING = 15, 0.35
# A long take is cut about this often, where what is seen changes by such a squared distance.
ACTIVITY_MS, NEW_ACTIVITY, MOST_ACTIVITIES, LEAST_ACTIVITY_SECONDS = 25_000, 0.04, 8, 10


def without_cards(
    timeline: Timeline, pictures: Mapping[int, Picture], end_ms: int, size: int
) -> Timeline:
    """Give the time of blank frames, logos and title cards to their neighbours."""
    shots = chapters(timeline, len(timeline))
    spans = [(x, end) for x, end in zip(shots, ends(shots, end_ms), strict=False)]
    brief = [(x, end) for x, end in spans if end - x.start <= CARD_MS]
    images = pixels_of([pictures[x.frame_ms] for x, _ in brief], size)
    greys = [small_grey(Image.fromarray(image)) for image in images]
    whole = range(timeline[0].start if timeline else 0, end_ms)
    edge_ms = min(CARD_MS, EDGE_SHARE * len(whole))
    cards = []
    for (shot, end), grey in zip(brief, greys, strict=True):
        is_at_an_edge = end <= whole.start + edge_ms or shot.start >= whole.stop - edge_ms
        if is_at_an_edge or (is_plain(grey) and sharp_cells(grey).any()):
            cards.append(range(shot.start, end))
    if sum(map(len, cards)) > CARD_SHARE * len(whole):
        return without_blanks(timeline)  # They are slides, and the video's very matter.
    return without(timeline, lambda x: x.is_blank or any(x.start in card for card in cards))


def scene_starts(timeline: Timeline, end_ms: int, most: int) -> list[int]:
    scenes = merged_while(chapters(timeline, len(timeline)), _are_of_one_setting)
    scenes = merged_down_to(scenes, most)
    starts, room = [], most - len(scenes)
    for scene, end in zip(scenes, ends(scenes, end_ms), strict=False):
        inside = tuple(x for x in timeline if scene.start <= x.start < end)
        count = min((end - scene.start) // ACTIVITY_MS, MOST_ACTIVITIES, room + 1)
        activities = merged_while(merged_down_to(inside, max(count, 1)), _are_one_activity)
        starts += [activity.start for activity in activities]
        room -= len(activities) - 1
    return starts


def _are_of_one_setting(one: Segment, other: Segment) -> bool:
    return min(one.seconds, other.seconds) < SHOT_SECONDS and distance(one, other) < SAME_SETTING


def _are_one_activity(one: Segment, other: Segment) -> bool:
    is_brief = min(one.seconds, other.seconds) < LEAST_ACTIVITY_SECONDS
    return is_brief or distance(one, other) < NEW_ACTIVITY
