"""What the page shows, as HTML. Whatever a visitor or the model wrote is escaped."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from PIL import Image

from ..asking.answering import Answer, Reading, Trace
from ..asking.display import clock, span_text
from ..evidence import Span

THUMBNAILS = 3
WELCOME = "<p class='hint'>The answer appears here, with its evidence and the model's memory.</p>"
SEEK = (
    "const v = document.querySelector('#player video'); "
    "if (v) {{ v.currentTime = {}; v.scrollIntoView({{block: 'nearest'}}) }}"
)


def notice(text: str) -> str:
    return f"<p class='notice' role='status'>{escape(text)}</p>"


def progress(done: float, seconds: float | None) -> str:
    amount, of = (
        (f"value='{done}' max='{seconds}'", f" of {clock(seconds)}") if seconds else ("", "")
    )
    return f"<p role='status'>Reading: {clock(done)}{of}</p><progress {amount}></progress>"


def result(
    question: str,
    answer: Answer,
    pictures: Sequence[tuple[float, Image.Image]],
    trace: Trace,
    reading: Reading,
) -> str:
    pairs = zip(answer.evidence, pictures, strict=False)
    hint = "Best first. Click a picture to go there." if pictures else "None for this answer."
    return (
        f"<p class='hint'>{escape(question)}</p><p class='answer'>{escape(answer.text)}</p>"
        f"<h3>Evidence</h3><p class='hint'>{hint}</p>"
        f"<div class='evidence'>{''.join(_thumbnail(span, *at) for span, at in pairs)}</div>"
        f"{_timeline(answer, trace, reading)}"
    )


def _thumbnail(span: Span, time: float, picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG")
    source = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    image = f"<img src='{source}' alt='The frame at {clock(time)}'>"
    return f'<button onclick="{SEEK.format(time)}">{image}{span_text(span)}</button>'


def _timeline(answer: Answer, trace: Trace, reading: Reading) -> str:
    ((prompt,), state), family, times = reading.groups[0], reading.family, trace.times
    # The last frame gets the width of a usual one.
    first, end = times[0], times[-1] + ((times[-1] - times[0]) / max(len(times) - 1, 1) or 1)

    def lane(title: str, hint: str, spans: Sequence[Span], kind: str, more: str = "") -> str:
        best = max((span.score for span in spans), default=1)
        latest = max((span.start for span in spans), default=0)
        spans = [x._replace(end=end) if x[:2] == (latest, times[-1]) else x for x in spans]
        boxes = "".join(
            f"<i class='{kind}' title='{clock(start)}' onclick=\"{SEEK.format(start)}\" style='"
            f"left:{(start - first) / (end - first):.3%};opacity:{0.2 + 0.8 * score / best:.2f};"
            f"right:{(end - stop) / (end - first):.3%}'></i>"
            for start, stop, score in spans
        )
        heading = f"<h3>{title}</h3><p class='hint'>{hint}</p>"
        return f"{heading}<div class='lane {kind}s'>{boxes}{more}</div>"

    curve, hint = "", "All frames count alike for this question. Orange is where attention went."
    if getattr(state, "probes", None):
        hint = "The question is about one time. Orange is the evidence."
    if beliefs := trace.beliefs(prompt):
        steps = zip(times, [*times[1:], end], beliefs, strict=True)
        points = " ".join(
            f"{a - first:g},{1 - y:.2f} {b - first:g},{1 - y:.2f}" for a, b, y in steps
        )
        frame = f"viewBox='0 -0.05 {end - first} 1.1' preserveAspectRatio='none'"
        curve = f"<svg {frame}><polyline points='{points}'/></svg>"
        hint = "How well each frame fits the question. Orange is the evidence."
    html = lane("Relevance", hint, answer.evidence[:THUMBNAILS], "span", curve)
    long, short = family.slots(state)
    if long:
        hint = "Each box is a slot, the mean of its frames. Stronger ones count for more."
        html += lane("Long-term memory", hint, long, "slot")
    if short:
        html += lane("Short-term memory", "The latest frames, one a slot.", short, "slot")
    elif (config := family.model.config).use_entity_stream:
        latest = times[-config.entity_visual_slots - 1 :]
        slots = [Span(a, b, 1) for a, b in zip(latest, [*latest[1:], latest[-1]], strict=True)]
        hint = "The latest frames, one a slot. Only a fine-tuned model reads them."
        html += lane("Short-term memory", hint, slots, "idle")
    ticks = "".join(f"<span>{clock(round(x))}</span>" for x in np.linspace(first, end, 5))
    return f"{html}<div class='ticks'>{ticks}</div>"
