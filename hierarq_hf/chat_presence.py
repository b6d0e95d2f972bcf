"""Is it there, and when? One calibrated test, for "Is there...?", times, counts and `find`.

SigLIP and the VLM both rank frames well, but neither is calibrated: on a fixed camera SigLIP gives
a car hardly more than the empty road, and the VLM says yes to both. A weighted sum of the two is.
"""

import math
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .chat_look import Looker
from .chat_pictures import Picture
from .chat_timeline import SCORE_WEIGHT, Segment, Timeline, distance, ends, merged_while

GLANCE_WEIGHT, THRESHOLD = 1 / 3, -1.6
# The more there is to see, the likelier something looks like the subject by chance. So the
# threshold rises by this much each time a video's length doubles, from a minute on.
PER_DOUBLING = 0.1
BELOW_BEST = 2.0  # Another moment shows the same thing only if its test is this close to the best.
# Neighbours are one run, and need one look, if their glances and their scores are this close.
LIKE_DISTANCE, LIKE_SCORE = 0.3, 1.0
MOST_MISSES, MOST_LOOKS = 3, 24  # Looking ends after so many noes in a row, or so many looks.
FLICKER_MS = 2000  # A shorter gap does not end a sighting.
MIXED = 6.0  # Logits. A run whose frames differ by more may hide a gap.
MOST_READ, READ_TOKENS = 2, 96
READ = "What text is written in this picture?"


class Sighting(NamedTuple):
    start: int  # Milliseconds.
    end: int
    margin: float  # By how much its best frame passes the test, in logits.
    frame_ms: int  # That frame.


class Sightings(NamedTuple):
    found: list[Sighting]  # In order of time.
    is_complete: bool = True  # If not, the memory or the looks ran out, and there may be more.


class Search:
    """Looks for one subject, in the runs of its timeline that score best."""

    def __init__(
        self,
        looker: Looker,
        subject: str,
        timeline: Timeline,
        pictures: Mapping[int, Picture],
        end_ms: int,
    ) -> None:
        self.looker, self.subject, self.pictures = looker, subject, pictures
        runs = merged_while(timeline, _are_alike)
        self.runs = sorted(zip(runs, ends(runs, end_ms), strict=True), key=lambda x: -x[0].peak)
        looker.expect([pictures[run.frame_ms] for run, _ in self.runs])
        minutes = sum(run.seconds for run in runs) / 60
        self.threshold = THRESHOLD + PER_DOUBLING * math.log2(max(minutes, 1))

    def margin(self, run: Segment) -> float:
        """The test. It is positive if the run's best frame shows the subject."""
        question = f"Is there {indefinite(self.subject)} in this picture?"
        look = self.looker.yes_over_no(self.pictures[run.frame_ms], question)
        return GLANCE_WEIGHT * run.peak + look - self.threshold

    def first_seen(self, least: float = 0.0) -> Sighting | None:
        """Return the best run that passes by `least`. However long the video, few are looked at."""
        for run, end in self.runs[:MOST_MISSES]:
            if (margin := self.margin(run)) >= least:
                return Sighting(run.start, end, margin, run.frame_ms)
        return None

    def sightings(self, least: float = 0.0) -> Sightings:
        if not self.first_seen(least):
            return Sightings([])
        looked, best, misses = [], -math.inf, 0
        for run, end in self.runs[:MOST_LOOKS]:
            looked.append((run, end, margin := self.margin(run)))
            best = max(best, margin)
            misses = 0 if margin >= max(least, best - BELOW_BEST) else misses + 1
            if misses == MOST_MISSES:
                break
        passed = [x for x in looked if x[2] >= max(least, best - BELOW_BEST)]
        ran_out = misses < MOST_MISSES and len(self.runs) > MOST_LOOKS
        is_mixed = any(run.peak - run.low > MIXED for run, _, _ in passed)
        found = [Sighting(run.start, end, margin, run.frame_ms) for run, end, margin in passed]
        return Sightings(_joined(sorted(found)), not (ran_out or is_mixed))

    def written(self) -> list[Sighting]:
        """Return the best runs, if there are any, in which the subject's words are on screen."""
        return list(self._written())

    def _written(self) -> Iterator[Sighting]:
        for run, end in self.runs[:MOST_READ]:
            text = self.looker.say(self.pictures[run.frame_ms], READ, READ_TOKENS)
            if _stems(self.subject) & _stems(text):
                yield Sighting(run.start, end, 0.0, run.frame_ms)


def indefinite(subject: str) -> str:
    """Return "a giraffe" for "the giraffe", and "any pandas" for "the pandas"."""
    subject = re.sub(r"^(?:any|some)(?:one|body)\b", "a person", subject)
    article, _, rest = subject.partition(" ")
    if article not in ("the", "this", "that", "these", "those", "any") or not rest:
        return subject
    noun = re.split(r" (?:in|on|at|of|with|that|who|\w+ing(?= |$))\b", rest)[0].split()[-1]
    if re.fullmatch(r".*[^su]s|people|men|women|children|water|snow|rain|smoke|food", noun):
        return f"any {rest}"
    return f"{'an' if rest[0] in 'aeiou' else 'a'} {rest}"


def _are_alike(one: Segment, other: Segment) -> bool:
    scores_apart = abs(one.mean[-1] - other.mean[-1]) / SCORE_WEIGHT
    return distance(one, other) < LIKE_DISTANCE and scores_apart < LIKE_SCORE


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
