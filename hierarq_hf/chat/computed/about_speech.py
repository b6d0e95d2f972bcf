"""Answers about what is said. They quote it, so that a wrong match is plain to see."""

import re
from collections.abc import Sequence

from ...questions.forms import Form
from ...questions.senses import LANGUAGE, NOISE
from ...shared.answers import CANNOT_HEAR
from ...shared.evidence import MOST_SPANS, span_of_line, words_of
from ...text.lines import Line
from ...text.matching import MENTIONED
from ..recall.chapter_cuts import typical_lines
from ..recall.choosing_lines import can_read, evidence_of_passages
from ..recall.moments import Asked, chosen_of, evidence_of, mentions
from ..recall.outline import EDGE_LINES
from ..recall.passages import AFTER, PASSAGES, Passage
from ..recall.plans import Plan, fitting_passages, for_the_vlm
from ..recall.presence import Sighting
from ..recall.recalled import LATEST_SECONDS
from .describing import subject_of
from .phrases import capitalised, citation, cited, count_text, listed, time_text

LEAST_LETTERS = 12  # Of a near miss. A scrap such as "For" is near to everything.
MOST_QUOTED = 8
SAME_MS = 5000  # Lines that begin so near to each other are one moment.
ASKS_FOR_THE_SUBJECT = r"\b(?:about|discuss\w*|topics?|subjects?)\b"
LEAST_OF_A_LANGUAGE = 0.1  # A share of the speech. Whisper mistakes a short stretch now and then.
NOT_ALL_HEARD = "I can't tell: I could hear only a part of this video, and that doesn't have it."


def about_speech(asked: Asked) -> Plan:
    question = asked.question
    if NOISE.match(question.words):
        return noise(asked)
    if LANGUAGE.match(question.words):
        return language(asked)
    if question.form != Form.OTHER and question.subjects:
        return when_said(asked)
    if question.form == Form.YES_NO and not question.has_a_topic:  # "Does she say anything?"
        lines, _ = _said_then(asked)
        return _quoting(asked, lines[:1], "Yes. " if lines else "No. ")
    return what_is_said(asked)


def unheard(asked: Asked) -> Plan:
    """Shown pictures alone, a VLM makes up what was said."""
    if not asked.has_heard_all:
        return Plan([], text=CANNOT_HEAR)
    if NOISE.match(asked.question.words):
        return noise(asked)
    no = "No, " if asked.question.form == Form.YES_NO else ""
    return Plan([], text=f"{no}I hear no speech in this video.")


def noise(_: Asked) -> Plan:
    return Plan([], text="I can't hear music or other sounds, only speech.")


def language(asked: Asked) -> Plan:
    assert asked.row.outline is not None
    seconds = asked.row.outline.seconds
    least = LEAST_OF_A_LANGUAGE * sum(seconds.values())
    names = [x.title() for x in sorted(seconds, key=lambda x: -seconds[x]) if seconds[x] >= least]
    if not any(names):
        return _quoting(asked, asked.row.bank.opening[:1], "I have only its subtitles. ")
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
    outline, question, opening = asked.row.outline, asked.question, asked.row.bank.opening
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
    if not (words := subject_of(asked.reader, lines)):
        return _quoting(asked, lines, "Among other things: ")
    return _quoting(asked, lines)._replace(
        text=words if asked.question.is_brief else f"It is about: {words}", is_sure=False
    )


def when_said(asked: Asked) -> Plan:
    """When, how often and whether a thing is spoken of."""
    question, is_yes_or_no = asked.question, asked.question.form == Form.YES_NO
    found = mentions(asked, 0, asked.config.fitted.surely_mentioned if is_yes_or_no else MENTIONED)
    heard = [x for x in found if x.line and not x.line.is_written]
    # Whisper mishears a rare word that a slide has right, and a slide's title begins its topic.
    found = sorted(found if question.form == Form.TIME else heard or found, key=lambda x: x.start)
    if not found:
        return _not_mentioned(asked)
    is_complete = sum(x.score >= MENTIONED for x in asked.bank(0).passages) < PASSAGES
    if question.form == Form.COUNT:
        at_least = "" if is_complete and asked.has_heard_all else "At least "
        times = listed([time_text(x.start) for x in found])
        return Plan(evidence_of(found), text=f"{at_least}{count_text(len(found))}: at {times}.")
    where = where_worded(found, question.ordinal)
    if is_yes_or_no:
        return Plan(evidence_of(found), text="Yes." if question.is_brief else f"Yes, {where}")
    return Plan(evidence_of(found), text=capitalised(where))


def where_worded(found: Sequence[Sighting], ordinal: int | None) -> str:
    """Quote the likeliest of some lines, which are in order of time, and name the others' times."""
    best = chosen_of(found, ordinal)
    assert best.line is not None
    others = (
        [] if ordinal is not None else [x for x in found if abs(x.start - best.start) > SAME_MS]
    )
    times = list(dict.fromkeys(time_text(x.start) for x in others))
    return cited(best.line) + (f" Also at {listed(times)}." if times else "")


def _not_mentioned(asked: Asked) -> Plan:
    question = asked.question
    if not asked.has_heard_all:
        return Plan([], text=NOT_ALL_HEARD, is_sure=False)
    no = "No, " if question.form == Form.YES_NO else ""
    text = "No." if no and question.is_brief else f"{no}I don't hear a mention of that."
    whole = [x for x in asked.passages(0) if len(x.line.text) >= LEAST_LETTERS]
    near = [
        x for x in whole[:1] if x.score >= asked.config.fitted.near_miss and not question.is_brief
    ]
    nearest = [f"The nearest is {cited(x.line)}" for x in near]
    return Plan(evidence_of_passages(near), text=" ".join([text, *nearest]))


def from_speech_alone(asked: Asked) -> Plan:
    """Answer a question that no picture can: the VLM reads the lines that fit, if any do."""
    if fitting_passages(asked):
        return for_the_vlm(asked)
    if not asked.has_heard_all:
        return Plan([], text=NOT_ALL_HEARD, is_sure=False)
    only_sound = "" if asked.has_pictures else " This file has no pictures."
    return Plan([], text=f"I hear nothing about that.{only_sound}")


def with_what_is_said(asked: Asked, seen: Plan) -> Plan:
    """Add a mention to an answer that was computed from the pictures."""
    question = asked.question
    is_by_sight = seen.text is not None and not any(map(words_of, seen.evidence))
    if not is_by_sight or question.is_brief or (seen.evidence and question.asks_to_see):
        return seen
    heard = [x.line for x in mentions(asked) if x.line and not x.line.is_written]
    if not heard:
        return seen
    evidence = evidence_of_passages([Passage(1, heard[0])], seen.evidence)
    return seen._replace(evidence=evidence, text=f"{seen.text} I hear {cited(heard[0])}")


def unless_unreadable(asked: Asked, plan: Plan) -> Plan:
    """A small VLM reads only English, and would invent the sense of other speech. Quote that."""
    if plan.text is not None or not plan.lines or can_read(asked.config, plan.lines):
        return plan
    best, fitted = asked.passages()[0], asked.config.fitted
    if best.score < fitted.near_miss:
        return plan
    text, is_sure = citation([best.line, *best.after[:1]]), best.score >= fitted.answers_it
    return Plan(evidence_of_passages([best]), text=text, is_sure=is_sure)


def _quoting(asked: Asked, lines: Sequence[Line], opening: str = "") -> Plan:
    if not (lines or asked.has_heard_all):
        return Plan([], text=NOT_ALL_HEARD, is_sure=False)
    if not lines:
        return Plan([], text=f"{opening}I hear no speech in that part of the video.")
    evidence = [span_of_line(line, 1 / len(lines)) for line in lines[:MOST_SPANS]]
    return Plan(evidence, text=opening + " ".join(capitalised(cited(line)) for line in lines))
