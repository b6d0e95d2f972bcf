"""Is it there, and when? One calibrated test, for "Is there...?", times, counts and `find`.

SigLIP and the VLM both rank frames well, but neither is calibrated: on a fixed camera SigLIP gives
a car hardly more than the empty road, and the VLM says yes to both. A weighted sum of the two is.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ...questions.recognising import indefinite, looking_for
from ...questions.tidying import checked_text
from ..read.prompts import HAS_TEXT, IS_THERE, READ
from ..read.vlm import Looker
from ..record.glances import logits
from ..record.pictures import Picture
from .timeline import SCORE_WEIGHT, Segment, Timeline, distance, ends, merged_while

# A subject's score is SigLIP's logit for its caption, less that for ANYTHING. Some frames, such as
# close-ups, score high whatever is asked, and a distant road scores low.
CAPTION, ANYTHING = "a photo of {}.", "an object"
GLANCE_WEIGHT, THRESHOLD = 0.5, 2.5
# The more there is to see, the likelier something looks like the subject by chance. So the
# threshold rises by PER_DOUBLING each time the number of scenes doubles. The first few bring the
# most look-alikes, such as one food for another, and each doubling up to VARIED adds more.
PER_DOUBLING, MORE_AT_FIRST, VARIED = 0.2, 0.35, 32
# Another sighting is of the same thing only if it passes nearly as well as the best, or plainly.
BELOW_BEST, PLAINLY = 1.5, 2.0
EDGE = 0.5  # Even with a single scene, a frame that fails by less than this is in doubt.
# Neighbours are one run, and need one look, if their glances and their scores are this close.
LIKE_DISTANCE, LIKE_SCORE = 0.3, 1.0
MOST_MISSES, MOST_LOOKS = 3, 24  # Looking ends after so many noes in a row, or so many looks.
FLASH_SECONDS, MOST_FLASHES = 2, 6  # Moments this brief, and so many, may get a second glance.
FLICKER_MS = 2000  # A shorter gap does not end a sighting.
MIXED = 6.0  # Logits. A run whose frames differ by more may hide a gap.
READ_TOKENS = 96
SURELY_TEXT = 0.3


class Sighting(NamedTuple):
    start: int  # Milliseconds.
    end: int
    margin: float  # By how much its best frame passes the test, in logits.
    frame_ms: int  # That frame.


class Sightings(NamedTuple):
    found: list[Sighting]  # In order of time.
    is_complete: bool = True  # If not, the memory or the looks ran out, and there may be more.


def subject_text(subject: str, embed: Callable[[str], Tensor]) -> Tensor:
    """Return what glances are scored against. `embed` gives one of `model.get_text_glances`."""
    name = indefinite(subject).removeprefix("any ")
    return embed(CAPTION.format(name)) - embed(CAPTION.format(ANYTHING))


def described_subject(model: Any, description: str) -> tuple[str, Tensor]:
    """Return the thing that a description names, and what glances are scored against for it."""
    subject = looking_for(checked_text(description)).subjects[0]
    return subject, subject_text(subject, lambda text: model.get_text_glances([text])[0])


def margin_of(looker: Looker, subject: str, picture: Picture, score: float, scenes: int) -> float:
    """The test. It is positive if a picture, whose glance has that score, shows the subject."""
    threshold = THRESHOLD + PER_DOUBLING * math.log2(max(scenes, 1)) + _for_look_alikes(scenes)
    return GLANCE_WEIGHT * score + look_for(looker, subject, picture) - threshold


def _for_look_alikes(scenes: int) -> float:
    return MORE_AT_FIRST * math.log2(min(max(scenes, 1), VARIED))


def look_for(looker: Looker, subject: str, picture: Picture) -> float:
    return looker.yes_over_no(picture, IS_THERE.format(indefinite(subject)))


class Search:
    """Looks for one subject, in the runs of its timeline that score best."""

    def __init__(
        self,
        looker: Looker,
        subject: str,
        timeline: Timeline,
        pictures: Mapping[int, Picture],
        end_ms: int,
        scenes: int,
        text: Tensor,
    ) -> None:
        self.text = text  # The subject's, from `subject_text`.
        self.looker, self.subject, self.pictures, self.scenes = looker, subject, pictures, scenes
        # A frame that fails by less is in doubt. It is no yes, but it is part of a sighting
        # beside it, and a question that takes the subject for granted is not denied.
        self.doubt = EDGE + _for_look_alikes(scenes)
        runs = merged_while(timeline, _are_alike)
        self.runs = sorted(zip(runs, ends(runs, end_ms), strict=True), key=lambda x: -x[0].peak)
        self.flashes = _flashes(timeline, end_ms) if looker.config.glance_size else []
        looker.expect([pictures[run.frame_ms] for run, _ in self.runs])

    def margin(self, run: Segment) -> float:
        picture = self.pictures[run.frame_ms]
        return margin_of(self.looker, self.subject, picture, self._score(run), self.scenes)

    def _score(self, run: Segment) -> float:
        # Small glances only choose the runs. The test's constants hold for full ones, in which a
        # small thing scores higher, and one more glance is little beside the look.
        if not self.looker.config.glance_size:
            return run.peak
        glance = self.looker.full_glance(self.pictures[run.frame_ms])
        return float(logits(glance[None], self.text))

    def first_seen(self, least: float = 0.0) -> Sighting | None:
        """Return the best run that passes by `least`. However long the video, few are looked at."""
        for run, end in self.runs[:MOST_MISSES]:
            if (margin := self.margin(run)) >= least:
                return Sighting(run.start, end, margin, run.frame_ms)
        return self._overlooked(least)

    def _overlooked(self, least: float) -> Sighting | None:
        """A small glance may show that something came for a moment, but not what it was.

        So before a thing is denied, the moments that stand out most get a full glance.
        """
        if not self.flashes:
            return None
        self.looker.expect([self.pictures[x.frame_ms] for x, _ in self.flashes])
        flash, end = max(self.flashes, key=lambda x: self._score(x[0]))
        if self._score(flash) <= max(self._score(run) for run, _ in self.runs[:MOST_MISSES]):
            return None
        if (margin := self.margin(flash)) < least:
            return None
        self.runs.insert(0, (flash, end))
        return Sighting(flash.start, end, margin, flash.frame_ms)

    def sightings(self, least: float = 0.0, most_looks: int = MOST_LOOKS) -> Sightings:
        if not self.first_seen(least):
            return Sightings([])
        parts, misses, is_mixed = [], 0, False
        edge = min(least, max(least, 0) - self.doubt)
        for run, end in self.runs[:most_looks]:
            margin = self.margin(run)
            if margin >= edge:
                parts.append(Sighting(run.start, end, margin, run.frame_ms))
                is_mixed |= run.peak - run.low > MIXED
            misses = 0 if margin >= edge + EDGE else misses + 1
            if misses == MOST_MISSES:
                break
        ran_out = misses < MOST_MISSES and len(self.runs) > most_looks
        return Sightings(believed(parts, least), not (ran_out or is_mixed))

    def written(self, likely_ms: Sequence[int] = (), every_word: bool = True) -> list[Sighting]:
        """Return where the subject's words are on screen: in its best run, or at `likely_ms`."""
        found = {}
        for time in dict.fromkeys([*likely_ms, *(run.frame_ms for run, _ in self.runs[:1])]):
            if self.looker.yes_over_no(self.pictures[time], HAS_TEXT) < SURELY_TEXT:
                continue
            text = self.looker.say([self.pictures[time]], READ, READ_TOKENS)
            wanted = _stems(self.subject)
            shared = wanted & _stems(text)
            if not shared or (every_word and shared != wanted):
                continue
            for run, end in self.runs:
                if run.start <= time < end:
                    found[run.start] = Sighting(run.start, end, 0.0, time)
        return sorted(found.values())


def _flashes(timeline: Timeline, end_ms: int) -> list[tuple[Segment, int]]:
    """Return the brief segments that are least like those beside them, each with its end."""
    found = []
    for index, (segment, end) in enumerate(zip(timeline, ends(timeline, end_ms), strict=False)):
        beside = timeline[max(index - 1, 0) : index] + timeline[index + 1 : index + 2]
        if beside and segment.seconds <= FLASH_SECONDS:
            found.append((min(distance(segment, other) for other in beside), segment, end))
    found.sort(key=lambda x: -x[0])
    return [(segment, end) for _, segment, end in found[:MOST_FLASHES]]


def _are_alike(one: Segment, other: Segment) -> bool:
    scores_apart = abs(one.mean[-1] - other.mean[-1]) / SCORE_WEIGHT
    return distance(one, other) < LIKE_DISTANCE and scores_apart < LIKE_SCORE


def believed(parts: Sequence[Sighting], least: float) -> list[Sighting]:
    """Join the parts of one video into sightings, and keep those that pass well enough."""
    best = max((part.margin for part in parts), default=least)
    enough = max(least, min(best - BELOW_BEST, PLAINLY))
    return [x for x in _joined(sorted(parts)) if x.margin >= enough]


def _joined(sightings: list[Sighting]) -> list[Sighting]:
    joined = sightings[:1]
    for sighting in sightings[1:]:
        if sighting.start - joined[-1].end < FLICKER_MS:
            best = max(joined[-1], sighting, key=lambda x: x.margin)
            joined[-1] = best._replace(start=joined[-1].start, end=sighting.end)
        else:
            joined.append(sighting)
    return joined


SMALL_WORDS = frozenset(
    [
        "a",
        "an",
        "the",
        "this",
        "that",
        "any",
        "some",
        "of",
        "in",
        "on",
        "at",
        "to",
        "for",
        "with",
        "and",
        "word",
        "words",
        "text",
        "picture",
    ]
)


def _stems(text: str) -> set[str]:
    return {
        word.removesuffix("s")
        for word in re.findall(r"\w+", text.lower())
        if word not in SMALL_WORDS
    }
