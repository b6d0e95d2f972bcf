"""Is it there, and when? One calibrated test, for "Is there...?", times, counts and `find`.

SigLIP and the VLM both rank frames well, but neither is calibrated: on a fixed camera SigLIP gives
a car hardly more than the empty road, and the VLM says yes to both. A weighted sum of the two is.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor

from ...questions.recognising import looking_for
from ...questions.subjects import as_caption, indefinite, is_event
from ...questions.tidying import checked_text
from ...shared.calibration import Calibration
from ...text.lines import Line
from ..read.prompts import DOES_IT_SHOW, IS_THERE
from ..read.reader import Reader
from ..record.glances import logits
from ..record.pictures import Picture
from .stretches import stretches_of
from .timeline import SCORE_WEIGHT, Segment, Timeline, distance, ends, merged_while

# A subject's score is SigLIP's logit for its caption, less that for ANYTHING. Some frames, such as
# close-ups, score high whatever is asked, and a distant road scores low.
CAPTION, ANYTHING = "a photo of {}.", "an object"
# Neighbours are one run, and need one look, if their glances and their scores are this close.
LIKE_DISTANCE, LIKE_SCORE = 0.3, 1.0
MOST_MISSES, MOST_LOOKS = 3, 24  # Looking ends after so many noes in a row, or so many looks.
FLASH_SECONDS, MOST_FLASHES = 2, 6  # Moments this brief, and so many, may get a second glance.
FLICKER_MS = 2000  # A shorter gap does not end a sighting.
AS_HIGH = 0.7  # An action is repeated only in a stretch that rises this share as high as the best.
MIXED = 6.0  # Logits. A run whose frames differ by more may hide a gap.


class Sighting(NamedTuple):
    start: int  # Milliseconds.
    end: int
    margin: float  # By how much its best frame passes the test, in logits.
    frame_ms: int  # That frame.
    line: Line | None = None  # If it was heard or written, and not seen.


class Sightings(NamedTuple):
    found: list[Sighting]  # In order of time.
    is_complete: bool = True  # If not, the memory or the looks ran out, and there may be more.


def subject_text(subject: str, embed: Callable[[str], Tensor]) -> Tensor:
    """Return what glances are scored against. `embed` gives one of `model.get_text_glances`."""
    return embed(CAPTION.format(as_caption(subject))) - embed(CAPTION.format(ANYTHING))


def described_subject(model: Any, description: str) -> tuple[str, Tensor]:
    """Return the thing that a description names, and what glances are scored against for it."""
    subject = looking_for(checked_text(description)).subjects[0]
    return subject, subject_text(subject, lambda text: model.get_text_glances([text])[0])


def margin_of(reader: Reader, subject: str, picture: Picture, score: float, scenes: int) -> float:
    """The test. It is positive if a picture, whose glance has that score, shows the subject."""
    return reader.config.fitted.margin(score, look_for(reader, subject, picture), scenes)


def look_for(reader: Reader, subject: str, picture: Picture) -> float:
    if is_event(subject):
        return reader.yes_over_no(picture, DOES_IT_SHOW.format(as_caption(subject)))
    return reader.yes_over_no(picture, IS_THERE.format(indefinite(subject)))


class Search:
    """Looks for one subject, in the runs of its timeline that score best."""

    def __init__(
        self,
        reader: Reader,
        subject: str,
        timeline: Timeline,
        pictures: Mapping[int, Picture],
        end_ms: int,
        scenes: int,
        text: Tensor,
    ) -> None:
        self.text = text  # The subject's, from `subject_text`.
        self.reader, self.subject, self.pictures, self.scenes = reader, subject, pictures, scenes
        # A frame that fails by less is in doubt. It is no yes, but it is part of a sighting
        # beside it, and a question that takes the subject for granted is not denied.
        self.fitted = fitted = reader.config.fitted
        self.doubt = (
            fitted.event_doubt
            if is_event(subject)
            else fitted.edge + fitted.for_look_alikes(scenes)
        )
        self.timeline, self.end_ms = timeline, end_ms
        runs = merged_while(timeline, _are_alike)
        self.runs = sorted(zip(runs, ends(runs, end_ms), strict=True), key=lambda x: -x[0].peak)
        self.flashes = _flashes(timeline, end_ms) if reader.config.glance_size else []
        reader.expect([pictures[run.frame_ms] for run, _ in self.runs])

    def margin(self, run: Segment) -> float:
        picture = self.pictures[run.frame_ms]
        return margin_of(self.reader, self.subject, picture, self._score(run), self.scenes)

    def _score(self, run: Segment) -> float:
        # Small glances only choose the runs. The test's constants hold for full ones, in which a
        # small thing scores higher, and one more glance is little beside the look.
        if not (self.reader.config.glance_size and self.fitted.glance_weight):
            return run.peak
        glance = self.reader.full_glance(self.pictures[run.frame_ms])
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
        self.reader.expect([self.pictures[x.frame_ms] for x, _ in self.flashes])
        flash, end = max(self.flashes, key=lambda x: self._score(x[0]))
        if self._score(flash) <= max(self._score(run) for run, _ in self.runs[:MOST_MISSES]):
            return None
        if (margin := self.margin(flash)) < least:
            return None
        self.runs.insert(0, (flash, end))
        return Sighting(flash.start, end, margin, flash.frame_ms)

    def sightings(self, least: float = 0.0, most_looks: int = MOST_LOOKS) -> Sightings:
        if is_event(self.subject):
            return self._happenings(least, most_looks)
        if not self.first_seen(least):
            return Sightings([])
        parts, misses, is_mixed = [], 0, False
        edge = min(least, max(least, 0) - self.doubt)
        for run, end in self.runs[:most_looks]:
            margin = self.margin(run)
            if margin >= edge:
                parts.append(Sighting(run.start, end, margin, run.frame_ms))
                is_mixed |= run.peak - run.low > MIXED
            misses = 0 if margin >= edge + self.fitted.edge else misses + 1
            if misses == MOST_MISSES:
                break
        ran_out = misses < MOST_MISSES and len(self.runs) > most_looks
        return Sightings(believed(parts, least, self.fitted), not (ran_out or is_mixed))

    def _happenings(self, least: float, most_looks: int) -> Sightings:
        """Whoever acts is in view all along, so the test alone would pass the whole video."""
        stretches, parts = stretches_of(self.timeline, self.end_ms, most_looks), list[Sighting]()
        self.reader.expect([self.pictures[x.best.frame_ms] for x in stretches])
        for start, end, best, rise in stretches:
            is_lesser = rise < AS_HIGH * stretches[0].rise
            passed = [x.margin >= least for x in parts[-MOST_MISSES - 1 :]]
            if len(parts) > MOST_MISSES and (is_lesser or not any(passed)):
                return Sightings(believed(parts, least, self.fitted, is_event=True))
            parts.append(Sighting(start, end, self.margin(best), best.frame_ms))
        return Sightings(
            believed(parts, least, self.fitted, is_event=True), len(stretches) < most_looks
        )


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


def believed(
    parts: Sequence[Sighting], least: float, fitted: Calibration, is_event: bool = False
) -> list[Sighting]:
    """Join the parts of one video into sightings, and keep those that pass well enough."""
    best = max((part.margin for part in parts), default=least)
    if is_event:
        return _joined(sorted(x for x in parts if x.margin >= max(least, best - fitted.edge)))
    enough = max(least, min(best - fitted.below_best, fitted.plainly))
    return [x for x in _joined(sorted(parts)) if x.margin >= enough]


def clearest(sightings: Sequence[Sighting], fitted: Calibration) -> list[Sighting]:
    """Return those that pass plainly, or as well as the best. No look-alike may set an order."""
    enough = min(max(x.margin for x in sightings) - fitted.edge, fitted.plainly)
    return [x for x in sightings if x.margin >= enough]


def _joined(sightings: list[Sighting]) -> list[Sighting]:
    joined = sightings[:1]
    for sighting in sightings[1:]:
        if sighting.start - joined[-1].end < FLICKER_MS:
            best = max(joined[-1], sighting, key=lambda x: x.margin)
            joined[-1] = best._replace(start=joined[-1].start, end=sighting.end)
        else:
            joined.append(sighting)
    return joined
