"""Finding a moment: where a thing, an event or a topic is seen, heard or written.

Times, orders, anchors, "Is there...?" and `find` all come here.
"""

from collections.abc import Sequence

import torch

from ...questions.subjects import is_event
from ...shared.evidence import MOST_SPANS, Span, span_of_line
from ...text.lines import Line
from ...text.matching import MENTIONED, SHARPNESS, key_words, share_in
from ..read.reader import Reader
from .choosing_lines import apart
from .presence import Search, Sighting, Sightings
from .recalled import Recalled
from .state import HierarQChatState
from .stretches import stretches_of

SEVERAL = 0.1  # Of other words, the passages that score within this much of the best are mentions.
TIE = 0.25  # Logits. Of sightings that are as good as equal, the first is taken.
FOR_A_HEADING = 1.5  # Logits. A slide with that title is about it, and others only name it.


class Asked(Recalled):
    """A prompt, with the reader that confirms what the memory finds."""

    def __init__(self, reader: Reader, state: HierarQChatState, number: int) -> None:
        super().__init__(reader.config, state, number)
        self.reader = reader
        self.has_video = reader.is_about_a_video(self.prompt)
        if self.has_video:
            self.check_footage()

    def search(self, index: int = 0) -> Search:
        """Return the search by sight for one of `question.sought`, in the question's place."""
        timeline, end_ms = self.timeline_of(index)
        scenes = (
            min(self.row.scenes, len(timeline)) if self.question.has_a_place else self.row.scenes
        )
        scenes = 1 if self.question.latest else scenes
        name, text = self.question.sought[index], self.row.subjects[index].text
        return Search(self.reader, name, timeline, self.row.pictures, end_ms, scenes, text)

    def glimpsed(self, index: int = 0) -> list[Line]:
        """Return the text of the likeliest frames, if no screens were read, as in a stream."""
        if self.row.screens or not (self.has_pictures and self.config.reads_screens):
            return []
        runs, lines = self.search(index).runs, []
        for time in dict.fromkeys([self.best_time(), *(run.frame_ms for run, _ in runs[:1])]):
            text = self.reader.text_in(self.row.pictures[time])
            shown = [(run.start / 1000, end / 1000) for run, end in runs if run.start <= time < end]
            lines += [Line(start, end, text, is_written=True) for start, end in shown if text]
        return list(dict.fromkeys(lines))


def locate(asked: Asked, index: int = 0) -> Sightings:
    """Return where a subject is, in order of time, by the sense that tells best.

    A question takes its subject for granted, so a near miss by sight counts, at its margin.
    """
    question, worded = asked.question, _in_order(mentions(asked, index))
    prefers_words = question.asks_to_hear or not question.asks_to_see
    if (worded.found and prefers_words) or question.only_speech_can_tell or not asked.has_pictures:
        return worded
    search = asked.search(index)
    if (seen := search.sightings()).found:
        return seen
    if written := written_sightings(asked, index):
        return _in_order(written)
    return worded if worded.found and question.anchor else search.sightings(-search.doubt)


def is_sure_of(asked: Asked, index: int, sighting: Sighting) -> bool:
    """Whether a subject was found by words, or passes the test of presence plainly."""
    fitted, is_an_event = asked.config.fitted, is_event(asked.question.sought[index])
    least = fitted.sure_of_an_event if is_an_event else fitted.sure_of_a_thing
    return sighting.line is not None or sighting.margin >= least


def is_surely_absent(asked: Asked, index: int = 0) -> bool:
    """Whether a subject that was not found fails the test by more than a near miss."""
    if not asked.has_pictures:
        return asked.has_heard_all
    search = asked.search(index)
    return search.first_seen(-search.doubt) is None


def _in_order(found: Sequence[Sighting]) -> Sightings:
    return Sightings(sorted(found, key=lambda sighting: sighting.start))


def likeliest(recalled: Recalled, index: int, most: int) -> list[Sighting]:
    """Return where a subject may be, best first, with no reader to confirm it."""
    found = mentions(recalled, index)[:most]
    if recalled.has_pictures and not (found and recalled.question.only_speech_can_tell):
        stretches = stretches_of(*recalled.timeline_of(index), most)
        seen = [Sighting(x.start, x.end, x.rise, x.best.frame_ms) for x in stretches]
        found = (
            [*seen, *found] if recalled.question.asks_to_see else [*found[:1], *seen, *found[1:]]
        )
    return found[:most]


def mentions(recalled: Recalled, index: int = 0, least: float = MENTIONED) -> list[Sighting]:
    """Return the lines with a subject's own words or, if none has them, its meaning. Best first."""
    passages = recalled.passages(index)
    words = key_words(recalled.question.sought[index])
    found = [x for x in passages if share_in(words, x.line.text) == 1]
    if not found and (heard := [x for x in passages if not x.line.is_written]):
        found = apart([x for x in heard if x.score >= max(least, heard[0].score - SEVERAL)])
    sightings = []
    for score, line, *_ in found:
        # The less else a line says, the more it is about the subject.
        share_of_the_line = min(len(words) / max(len(key_words(line.text)), 1), 1)
        margin = SHARPNESS * max(score - MENTIONED, 0) + line.is_written * share_of_the_line
        sightings.append(_of_a_line(recalled, line, margin))
    return sorted(sightings, key=lambda x: -x.margin)


def written_sightings(asked: Asked, index: int = 0) -> list[Sighting]:
    words = key_words(asked.question.sought[index])
    glimpsed = [
        _of_a_line(asked, x, 0) for x in asked.glimpsed(index) if share_in(words, x.text) == 1
    ]
    return glimpsed or [x for x in mentions(asked, index) if x.line and x.line.is_written]


def moments_of(asked: Asked, threshold: float) -> list[Span]:
    """Return what every sense finds of the subject, best first, as `find` lists it."""
    least = torch.tensor(threshold).logit().item()
    seen = asked.search().sightings(least).found if asked.has_pictures else []
    found = [x for x in (*seen, *mentions(asked)) if x.margin >= least]
    spans = [span_of_sighting(x, torch.tensor(x.margin).sigmoid().item()) for x in found]
    return sorted(spans, key=lambda span: -span.score)


def _of_a_line(recalled: Recalled, line: Line, margin: float) -> Sighting:
    start, end = round(1000 * line.start), round(1000 * line.end)
    frame_ms = recalled.time_of(line) if recalled.has_pictures else start
    return Sighting(start, end, margin + FOR_A_HEADING * line.is_heading, frame_ms, line)


def chosen_of(found: Sequence[Sighting], ordinal: int | None) -> Sighting:
    """Of some in order of time, return the one with that ordinal, or else the likeliest."""
    if ordinal is not None and ordinal < len(found):
        return found[ordinal]
    best = max(x.margin for x in found)
    return next(x for x in found if x.margin >= best - (0 if x.line else TIE))


def span_of_sighting(sighting: Sighting, score: float) -> Span:
    if sighting.line:
        return span_of_line(sighting.line, score)
    return Span(sighting.start / 1000, sighting.end / 1000, score)


def evidence_of(sightings: Sequence[Sighting]) -> list[Span]:
    """Return the best few, with their shares of the evidence."""
    best = sorted(sightings, key=lambda x: -x.margin)[:MOST_SPANS]
    shares = torch.tensor([x.margin for x in best]).softmax(0).tolist()
    return list(map(span_of_sighting, best, shares, strict=True))
