"""Answers about what is said. They quote it, so that a wrong match is plain to see."""

import re
from collections.abc import Sequence

from ...questions.wordings import Kind
from ...shared.answers import CANNOT_HEAR
from ...shared.evidence import MOST_SPANS, Span
from ...text.lines import Line
from ...text.matching import MENTIONED, belief_in, share_in
from ..recall.chapter_cuts import typical_lines
from ..recall.choosing_lines import can_read, evidence_heard, heard_span
from ..recall.choosing_pictures import LATEST_SECONDS, Asked, Plan
from ..recall.speech_memory import AFTER, EDGE_LINES, PASSAGES, Passage
from .chapter_titles import subject_of
from .phrases import capitalised, count_text, listed, quoted, time_text

SURELY_MENTIONED = 0.6  # Without the very words, a yes needs this: "Friday" is near to "Monday".
NEAR_MISS = 0.35  # A line that scores this much is quoted beside a no.
LEAST_LETTERS = 12  # Of such a line. A scrap such as "For" is near to everything.
SEVERAL = 0.1  # Of other words, the lines that score within this much of the best are mentions.
MOST_QUOTED = 8
ASKS_FOR_THE_SUBJECT = r"\b(?:about|discuss\w*|topics?|subjects?)\b"
LEAST_OF_A_LANGUAGE = 0.1  # A share of the speech. Whisper mistakes a short stretch now and then.
NOT_ALL_HEARD = "I can't tell: I could hear only a part of this video, and that doesn't have it."


def unheard(asked: Asked) -> Plan:
    """Shown pictures alone, a VLM makes up what was said."""
    if not asked.has_heard_all:
        return Plan([], text=CANNOT_HEAR)
    if asked.question.kind == Kind.NOISE:
        return noise(asked)
    no = "No, " if asked.question.kind == Kind.IS_SAID else ""
    return Plan([], text=f"{no}I hear no speech in this video.")


def noise(_: Asked) -> Plan:
    return Plan([], text="I can't hear music or other sounds, only speech.")


def language(asked: Asked) -> Plan:
    assert asked.row.outline is not None
    seconds = asked.row.outline.seconds
    least = LEAST_OF_A_LANGUAGE * sum(seconds.values())
    names = [x.title() for x in sorted(seconds, key=lambda x: -seconds[x]) if seconds[x] >= least]
    if not any(names):
        return _quoting(asked, asked.row.heard.opening[:1], "I have only its subtitles. ")
    return Plan([], text=f"{listed(names)}.")


def what_is_said(asked: Asked) -> Plan:
    """A question with a topic goes to the VLM, with the lines that fit. Any other gets a quote."""
    if asked.question.has_a_topic:
        return from_speech_alone(asked)
    question = asked.question
    is_about_all = not (question.window or question.part or question.latest)
    if is_about_all and re.search(ASKS_FOR_THE_SUBJECT, question.focus, re.IGNORECASE):
        return subject(asked)
    lines, are_all = _said_then(asked)
    return _quoting(asked, lines, "" if are_all else "Among other things: ")


def _said_then(asked: Asked) -> tuple[Sequence[Line], bool]:
    """Return sentences of the part that is asked about, and whether they are all that it has."""
    outline, question, opening = asked.row.outline, asked.question, asked.row.heard.opening
    assert outline is not None
    start, end = (milliseconds / 1000 for milliseconds in asked.span_ms())
    if question.latest:
        since = end - LATEST_SECONDS if question.latest == "now" else 0
        return [line for line in outline.latest[-AFTER - 1 :] if line.end > since], True
    if len(opening) <= EDGE_LINES and not question.part:
        return opening, True
    inside = tuple(x for x in outline.timeline if start <= x.frame_ms / 1000 < end)
    if len(inside) >= MOST_QUOTED:
        return typical_lines(outline, inside, MOST_QUOTED), False
    # The part is short beside the whole, so take whatever is held of it.
    held = sorted({*opening, *outline.typical.values(), *outline.latest})
    lines = [line for line in held if line.end > start and line.start < end]
    return lines[:EDGE_LINES], len(held) == outline.sentences and len(lines) <= EDGE_LINES


def subject(asked: Asked) -> Plan:
    """Name what the speech as a whole is about."""
    outline = asked.row.outline
    assert outline is not None
    lines = typical_lines(outline, outline.timeline, asked.config.most_lines)
    words = subject_of(asked.looker, lines)
    return _quoting(asked, lines)._replace(
        text=words if asked.question.is_brief else f"It is about: {words}"
    )


def mentions(asked: Asked) -> Plan:
    """When, how often and whether a thing is spoken of."""
    question, passages = asked.question, asked.passages()
    is_yes_or_no = question.kind == Kind.IS_SAID
    if not question.topic:  # "Does she say anything?"
        lines, _ = _said_then(asked)
        return _quoting(asked, lines[:1], "Yes. " if lines else "No. ")
    found = sorted(mentioning(asked), key=lambda passage: passage.line)
    if not (found or asked.has_heard_all):
        return Plan([], text=NOT_ALL_HEARD)
    if not found:
        no = "No, " if is_yes_or_no else ""
        text = "No." if no and question.is_brief else f"{no}I don't hear a mention of that."
        whole = [x for x in passages if len(x.line.text) >= LEAST_LETTERS]
        near = [x for x in whole[:1] if x.score >= NEAR_MISS and not question.is_brief]
        nearest = [f"The nearest is {_at(x.line)}" for x in near]
        return Plan(evidence_heard(near), text=" ".join([text, *nearest]))
    is_complete = sum(x.score >= MENTIONED for x in asked.row.heard.passages) < PASSAGES
    is_complete = is_complete and (asked.has_heard_all or question.kind != Kind.HOW_OFTEN_SAID)
    if question.ordinal is not None and question.ordinal < len(found):
        found, is_complete = [found[question.ordinal]], True
    best = max(found, key=lambda passage: passage.score).line
    times = f"at {listed([time_text(1000 * x.line.start) for x in found])}"
    where = _at(best) if len(found) == 1 else f"{times}. {capitalised(_at(best))}"
    if is_yes_or_no:
        text = "Yes." if question.is_brief else f"Yes, {where}"
    elif question.kind == Kind.HOW_OFTEN_SAID:
        text = f"{'' if is_complete else 'at least '}{count_text(len(found))}: {where}"
    else:
        text = where if is_complete else f"{where} It is said more often than I could keep."
    return Plan(evidence_heard(found), text=capitalised(text))


def mentioning(asked: Asked) -> list[Passage]:
    """Return the passages with the topic's own words or, if there are none, with its meaning."""
    if not (passages := asked.passages()):
        return []
    words = asked.row.heard.queries[0].words
    if literal := [x for x in passages if share_in(words, x.line.text) == 1]:
        return literal
    least = SURELY_MENTIONED if asked.question.kind == Kind.IS_SAID else MENTIONED
    return [x for x in passages if x.score >= max(least, passages[0].score - SEVERAL)]


def spans_that_mention(asked: Asked) -> list[Span]:
    """Return the sentences that name what is looked for, with scores as `find` gives them."""
    return [
        heard_span(x.line, belief_in(x.score)) for x in asked.passages() if x.score >= MENTIONED
    ]


def from_speech_alone(asked: Asked) -> Plan:
    """Answer a question that no picture can: the VLM reads the lines that fit, if any do."""
    if asked.fitting_passages():
        return asked.for_the_vlm()
    if not asked.has_heard_all:
        return Plan([], text=NOT_ALL_HEARD)
    only_sound = "" if asked.has_pictures else " This file has no pictures."
    return Plan([], text=f"I hear nothing about that.{only_sound}")


def with_what_is_said(asked: Asked, seen: Plan) -> Plan:
    """Add speech to an answer that was computed from the pictures.

    "How long is the exam?" reads like "How long is the dog there?", but only a line can tell.
    """
    question = asked.question
    if seen.text is None or not (passages := asked.fitting_passages()):
        return seen
    is_yes_or_no = question.kind in (Kind.PRESENT, Kind.IS_BEFORE, Kind.IS_AFTER)
    if not (seen.evidence or question.asks_to_see or is_yes_or_no):
        return asked.for_the_vlm()
    if question.is_brief or (seen.evidence and question.asks_to_see):
        return seen
    best = passages[0]
    evidence = evidence_heard([best], seen.evidence)
    return Plan(evidence, text=f"{seen.text} I hear {_at(best.line)}")


def unless_unreadable(asked: Asked, plan: Plan) -> Plan:
    """A small VLM reads only English, and would invent the sense of other speech. Quote that."""
    if plan.text is not None or not plan.lines or can_read(asked.config, plan.lines):
        return plan
    best = asked.passages()[0]
    if best.score < NEAR_MISS:
        return plan
    text = f"At {time_text(1000 * best.line.start)}: {quoted([best.line, *best.after[:1]])}"
    return Plan(evidence_heard([best]), text=text)


def _at(line: Line) -> str:
    return f"at {time_text(1000 * line.start)}: {quoted([line])}"


def _quoting(asked: Asked, lines: Sequence[Line], opening: str = "") -> Plan:
    if not (lines or asked.has_heard_all):
        return Plan([], text=NOT_ALL_HEARD)
    if not lines:
        return Plan([], text=f"{opening}I hear no speech in that part of the video.")
    evidence = [heard_span(line, 1 / len(lines)) for line in lines[:MOST_SPANS]]
    return Plan(evidence, text=opening + " ".join(capitalised(_at(line)) for line in lines))
