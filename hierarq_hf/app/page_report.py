"""What the page shows of a reply, as data. Places on a timeline are shares of its width."""

import base64
import io
import math
from collections.abc import Sequence
from typing import Any

from ..asking.conversation import Reply
from ..asking.display import main_spans, span_text, thumbnail
from ..shared.evidence import Span
from ..text.times import clock
from ..video.reading import Clip

MOST_TICKS = 6
TICK_SECONDS = 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800


def report(reply: Reply, clip: Clip) -> dict[str, Any]:
    prompt = reply.reading.groups[0].questions[0]
    evidence = []
    for span in main_spans(reply.answer.evidence):
        time = reply.trace.best_time(prompt, span)
        evidence.append({"time": time, "label": span_text(span), "picture": _picture(clip, time)})
    timeline = Timeline(reply.trace.times)
    return {
        "answer": reply.answer.text,
        "sure": reply.answer.sure,
        "evidence": evidence,
        "lanes": [_relevance(reply, timeline), *_memories(reply, timeline)],
        "ticks": timeline.ticks(),
        "seconds": timeline.end,
    }


def _picture(clip: Clip, time: float) -> str:
    file = io.BytesIO()
    thumbnail(clip, time).save(file, "JPEG")
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


class Timeline:
    def __init__(self, times: list[float]) -> None:
        self.times = times
        # The last frame gets the width of a usual one.
        self.end = times[-1] + (times[-1] / (len(times) - 1) if len(times) > 1 else 1)

    def boxes(self, spans: Sequence[Span]) -> list[dict[str, Any]]:
        best = max((span.score for span in spans), default=0) or 1
        latest = max((span.start for span in spans), default=0)
        boxes = []
        for start, end, score in spans:
            if start == latest and end >= self.times[-1]:
                end = self.end
            place = {"left": start / self.end, "width": (end - start) / self.end}
            boxes.append(place | {"strength": score / best})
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


def _relevance(reply: Reply, timeline: Timeline) -> dict[str, Any]:
    (prompt,), state = reply.reading.groups[0]
    beliefs = reply.trace.beliefs(prompt)
    if beliefs:
        hint = "How well each frame fits the question. Orange is the evidence."
    elif reply.reading.family.goes_by_time(state):
        hint = "The question is about one time. Orange is the evidence."
    else:
        hint = "All frames count alike for this question. Orange is where attention went."
    lane = _lane("Relevance", hint, "span", timeline.boxes(main_spans(reply.answer.evidence)))
    return lane | {"curve": timeline.curve(beliefs) if beliefs else []}


def _memories(reply: Reply, timeline: Timeline) -> list[dict[str, Any]]:
    family, lanes = reply.reading.family, []
    long, short = family.slots(reply.reading.groups[0].state)
    if long:
        hint = "Each box is a slot of merged frames. Taller ones count for more."
        lanes.append(_lane("Long-term memory", hint, "slot", timeline.boxes(long)))
    if short:
        hint = "The latest frames, one a slot."
        lanes.append(_lane("Short-term memory", hint, "slot", timeline.boxes(short)))
    elif size := family.idle_short_slots():
        latest = timeline.times[-size:]
        slots = [Span(a, b, 1) for a, b in zip(latest, [*latest[1:], latest[-1]], strict=True)]
        hint = "The latest frames, one a slot. Only a fine-tuned model reads them."
        lanes.append(_lane("Short-term memory", hint, "idle", timeline.boxes(slots)))
    return lanes


def _lane(title: str, hint: str, kind: str, boxes: list[dict[str, Any]]) -> dict[str, Any]:
    return {"title": title, "hint": hint, "kind": kind, "boxes": boxes, "curve": []}
