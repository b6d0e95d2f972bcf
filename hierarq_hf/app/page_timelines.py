"""The lanes that show an answer's relevance and memory. Places are shares of their width."""

import math
from collections.abc import Sequence
from typing import Any

from ..asking.conversation import Reply
from ..asking.display import main_spans
from ..shared.evidence import Span, words_of
from ..text.times import clock

MOST_TICKS = 6
TICK_SECONDS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800
LANES_OF_WORDS = {
    "heard": ("Relevance of the speech", "The sentences that fit the question best."),
    "written": ("Relevance of the text on screen", "The lines that fit the question best."),
}


def timelines(reply: Reply, seconds: float | None) -> dict[str, Any]:
    """`seconds` is the length of the file, if its header gives one."""
    lines = reply.reading.scored_lines(reply.reading.groups[0].questions[0])
    timeline = Timeline(reply.trace.times, seconds or max((x.end for x in lines), default=1))
    lanes = _relevance_of_words(reply, lines, timeline)
    if reply.trace.times:
        lanes = [_relevance_of_pictures(reply, timeline), *lanes, *_memories(reply, timeline)]
    return {"lanes": lanes, "ticks": timeline.ticks(), "seconds": timeline.end}


class Timeline:
    """It is as long as the frames at `times` or, without any, as `seconds`."""

    def __init__(self, times: list[float], seconds: float = 1) -> None:
        self.times, self.end = times, seconds
        if times:  # The last frame gets the width of a usual one.
            self.end = times[-1] + (times[-1] / (len(times) - 1) if len(times) > 1 else 1)

    def boxes(self, spans: Sequence[Span], full_score: float | None = None) -> list[dict[str, Any]]:
        """A box is as high as its lane at `full_score`, which is by default the best one."""
        full_score = full_score or max((span.score for span in spans), default=0) or 1
        latest = max((span.start for span in spans), default=0)
        boxes = []
        for start, end, score in spans:
            if self.times and start == latest and end >= self.times[-1]:
                end = self.end
            start, end = min(start, self.end), min(end, self.end)  # Sound may outlast the pictures.
            place = {"left": start / self.end, "width": (end - start) / self.end}
            boxes.append(place | {"strength": score / full_score})
        return boxes

    def curve(self, heights: Sequence[float]) -> list[tuple[float, float]]:
        """Return the corners of a line that holds each frame's height until the next frame."""
        corners = []
        for start, end, height in zip(
            self.times, [*self.times[1:], self.end], heights, strict=True
        ):
            corners += [(round(x / self.end, 5), round(height, 2)) for x in (start, end)]
        return corners

    def ticks(self) -> list[dict[str, Any]]:
        """Return round times, at least a second apart so that no two read the same."""
        least = self.end / MOST_TICKS
        step = next((x for x in TICK_SECONDS if x >= least), 3600 * math.ceil(least / 3600))
        times = [x for x in range(0, math.ceil(self.end), step) if x < 0.93 * self.end]
        return [{"left": time / self.end, "label": clock(time)} for time in times]


def _relevance_of_pictures(reply: Reply, timeline: Timeline) -> dict[str, Any]:
    (prompt,), state = reply.reading.groups[0]
    beliefs = reply.trace.beliefs(prompt)
    if beliefs:
        hint = "How well each frame fits the question. Orange is the evidence."
    elif reply.reading.family.goes_by_time(state):
        hint = "The question is about one time. Orange is the evidence."
    else:
        hint = "All frames count alike for this question. Orange is where attention went."
    seen = [span for span in main_spans(reply.answer.evidence) if not words_of(span)]
    lane = _lane("Relevance of the pictures", hint, span=timeline.boxes(seen))
    return lane | {"curve": timeline.curve(beliefs) if beliefs else []}


def _relevance_of_words(
    reply: Reply, lines: Sequence[Span], timeline: Timeline
) -> list[dict[str, Any]]:
    lanes = []
    for sense, (title, hint) in LANES_OF_WORDS.items():
        if own := [line for line in lines if sense in words_of(line)]:
            evidence = [x for x in main_spans(reply.answer.evidence) if sense in words_of(x)]
            boxes = {"fit": timeline.boxes(own, full_score=1), "cited": timeline.boxes(evidence)}
            lanes.append(_lane(title, hint, **boxes))
    return lanes


def _memories(reply: Reply, timeline: Timeline) -> list[dict[str, Any]]:
    family, lanes = reply.reading.family, []
    long, short = family.slots(reply.reading.groups[0].state)
    if long:
        hint = "Each box is a slot of merged frames. Taller ones count for more."
        lanes.append(_lane("Long-term memory", hint, slot=timeline.boxes(long)))
    if short:
        hint = "The latest frames, one a slot."
        lanes.append(_lane("Short-term memory", hint, slot=timeline.boxes(short)))
    elif size := family.idle_short_slots():
        latest = timeline.times[-size:]
        slots = [Span(a, b, 1) for a, b in zip(latest, [*latest[1:], latest[-1]], strict=True)]
        hint = "The latest frames, one a slot. Only a fine-tuned model reads them."
        lanes.append(_lane("Short-term memory", hint, idle=timeline.boxes(slots)))
    return lanes


def _lane(title: str, hint: str, **boxes_by_kind: list[dict[str, Any]]) -> dict[str, Any]:
    """Later kinds are drawn over earlier ones."""
    boxes = [box | {"kind": kind} for kind, boxes in boxes_by_kind.items() for box in boxes]
    return {"title": title, "hint": hint, "boxes": boxes, "curve": []}
