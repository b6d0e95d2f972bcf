"""What a reader is given: a briefing or, if it is small, a few pictures and lines that fit well."""

from collections.abc import Sequence
from typing import NamedTuple

from ...questions.forms import Form
from ...shared.evidence import MOST_SPANS, Span, words_of
from ...text.lines import Line
from ..read.briefing_text import HOW_TO_ANSWER, introduction, time_label, words_of_the_video
from ..read.prompts import told
from ..read.reader import Parts
from ..record.pictures import Picture
from .briefing import briefing_for, seen_spans
from .choosing_lines import evidence_of_passages, least_score, lines_to_read
from .choosing_pictures import best_times, span_beside, times_beside, typical_times
from .moments import Asked, mentions
from .passages import Passage
from .presence import Sighting
from .recalled import Recalled
from .timeline import Timeline, chapters, ends


class Plan(NamedTuple):
    """How a prompt is answered: by the VLM from some pictures, or with a text that was computed."""

    evidence: list[Span]
    times: Sequence[int] = ()  # Of the pictures, in order.
    text: str | None = None
    lines: Sequence[Line] = ()  # Heard or written, which the VLM reads beside the pictures.
    outline: Sequence[Line] | None = None  # Only a briefing has one.
    is_sure: bool = True  # Of a text that was computed.


def parts_for(asked: Asked, plan: Plan, may_doubt: bool = False) -> Parts:
    """Return what stands in a prompt for its video. With `may_doubt`, no guess is demanded."""
    pictures = asked.pictures(plan.times)
    if plan.outline is None:
        return [*pictures, told(plan.lines)] if plan.lines else pictures
    parts: list[str | Picture] = [introduction(asked.row.first_ms, asked.end_ms)]
    for time_ms, picture in zip(plan.times, pictures, strict=True):
        parts += f"\n{time_label(time_ms)}:", picture
    words = words_of_the_video(plan.outline, plan.lines, asked.has_speech)
    return [*parts, f"\n\n{words}\n\n{HOW_TO_ANSWER}\n\n" if may_doubt else f"\n\n{words}\n\n"]


def for_the_vlm(asked: Asked) -> Plan:
    """Choose the pictures, and the lines, that matter."""
    if not asked.has_video:
        return Plan([])
    if asked.config.briefs_the_reader:
        times, passages, outline, evidence = briefing_for(asked, asked.reader.most_pictures)
        return Plan(evidence, times, lines=passages, outline=outline)
    return _for_a_small_one(asked)


def _for_a_small_one(asked: Asked) -> Plan:
    seen = _by_sight(asked) if asked.has_pictures else Plan([])
    if not (passages := fitting_passages(asked)):
        return seen
    lines = lines_to_read(passages, asked.config.most_lines)
    read, best = [passage for passage in passages if passage.line in lines], passages[0].line
    answers_it = passages[0].score >= asked.config.fitted.answers_it
    if asked.has_pictures and (asked.question.asks_to_hear or best.is_written or answers_it):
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
        return passages if mentions(recalled, 0, recalled.config.fitted.spoken_of) else []
    best_glance = recalled.best_frames[0][1] if recalled.has_pictures else None
    sentences = sum(x.sentences for x in (recalled.row.outline, recalled.row.screens) if x)
    return (
        passages
        if passages[0].score
        >= least_score(question, best_glance, sentences, recalled.config.fitted)
        else []
    )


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
