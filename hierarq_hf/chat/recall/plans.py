"""What a small VLM is given for a question: a few pictures, and lines only if they fit well."""

from collections.abc import Sequence
from typing import NamedTuple

from ...questions.forms import Form
from ...shared.evidence import MOST_SPANS, Span, words_of
from ...text.lines import Line
from ..read.chat_template import defused
from ..read.prompts import told
from ..record.pictures import Picture
from .briefing import seen_spans
from .choosing_lines import evidence_of_passages, least_score, lines_to_read
from .choosing_pictures import best_times, span_beside, times_beside, typical_times
from .moments import Asked, mentions
from .passages import Passage
from .presence import Sighting
from .recalled import Recalled
from .timeline import Timeline, chapters, ends

SPOKEN_OF = 0.4


class Plan(NamedTuple):
    """How a prompt is answered: by the VLM from some pictures, or with a text that was computed."""

    evidence: list[Span]
    times: Sequence[int] = ()  # Of the pictures, in order.
    text: str | None = None
    lines: Sequence[Line] = ()  # Heard or written, which the VLM reads beside the pictures.


def shown(asked: Asked, plan: Plan, prompt: str | None = None) -> tuple[str, list[Picture]]:
    """Return the prompt and the pictures that the VLM gets."""
    prompt = prompt or asked.prompt
    if plan.lines:
        words = defused(told(plan.lines), asked.looker.tokenizer)
        prompt = asked.looker.markup.with_words_after_the_video(prompt, words)
    return prompt, asked.pictures(plan.times)


def for_the_vlm(asked: Asked) -> Plan:
    """Choose the pictures, and the lines, that matter."""
    if not asked.has_video:
        return Plan([])
    seen = _by_sight(asked) if asked.has_pictures else Plan([])
    if not (passages := fitting_passages(asked)):
        return seen
    lines = lines_to_read(passages, asked.config.most_lines)
    read, best = [passage for passage in passages if passage.line in lines], passages[0].line
    if asked.has_pictures and (asked.question.asks_to_hear or best.is_written):
        # "What is on the slide when she mentions the budget?" No glance can tell when that is.
        time = asked.time_of(best)
        others = [] if asked.question.asks_to_hear else best_times(asked, 1)
        seen = Plan([Span(best.start, best.end, 1.0)], sorted({time, *others}))
    return Plan(evidence_of_passages(read, seen.evidence), seen.times, lines=lines)


def beside(asked: Asked, moment: Sighting) -> Plan:
    """Choose what lies after an anchor's moment, or before it, or during it."""
    usual, most = for_the_vlm(asked), asked.config.most_pictures
    start, end = span_beside(asked, moment)
    times = times_beside(asked, moment, most) if asked.has_pictures else []
    if asked.question.anchor == "when":  # It may tell of a case, and of no time.
        times += [] if moment.line else usual.times[: most - 1]
        worded = [span for span in usual.evidence if words_of(span)][: MOST_SPANS - 1]
        then = Span(start / 1000, end / 1000, 1 - sum(span.score for span in worded))
        evidence = sorted([*worded, then], key=lambda span: -span.score)
        return Plan(evidence, sorted(set(times)), lines=usual.lines)
    said = asked.row.outline.typical.values() if asked.row.outline and moment.line else ()
    lines = [line for line in said if start <= 1000 * line.start < end]
    half = asked.config.most_lines // 2
    lines = lines[-half:] if asked.question.anchor == "before" else lines[:half]
    fitting = [line for passage in fitting_passages(asked)[:1] for line in passage.lines]
    evidence = [Span(start / 1000, end / 1000, 1.0)]
    return Plan(evidence, sorted(times), lines=sorted({*lines, *fitting}))


def fitting_passages(recalled: Recalled) -> list[Passage]:
    """Return the passages that are likelier to help than to mislead."""
    question = recalled.question
    names_a_topic = question.asks_to_hear and question.subjects and not question.anchor
    if recalled.config.plain or not (passages := recalled.passages(0 if names_a_topic else None)):
        return []
    if names_a_topic:  # "What does she say about sudo?" Some line is near to any topic.
        return passages if mentions(recalled, 0, SPOKEN_OF) else []
    best_glance = recalled.best_frames[0][1] if recalled.has_pictures else None
    sentences = sum(x.sentences for x in (recalled.row.outline, recalled.row.screens) if x)
    return passages if passages[0].score >= least_score(question, best_glance, sentences) else []


def _by_sight(asked: Asked) -> Plan:
    most = asked.config.most_pictures
    if asked.config.plain:
        times = sorted(asked.row.pictures)
        return Plan([Span(times[0] / 1000, times[-1] / 1000, 1.0)], times)
    if asked.question.form == Form.OVERVIEW:
        return Plan(by_length(asked, chapters(asked.row.timeline)), typical_times(asked, most))
    return Plan(seen_spans(asked), sorted(best_times(asked, most)))


def by_length(recalled: Recalled, parts: Timeline) -> list[Span]:
    """Return evidence about the whole video: its longest parts, with their shares of it."""
    total = recalled.end_ms - parts[0].start
    pairs = zip(parts, ends(parts, recalled.end_ms), strict=True)
    spans = [Span(x.start / 1000, end / 1000, (end - x.start) / total) for x, end in pairs]
    return sorted(spans, key=lambda span: -span.score)[:MOST_SPANS]
