"""Deciding how each form of question is answered, and saying so when a thing is not there.

Given frames and their times, a small VLM invents times and describes things that are not there. So
those answers are worked out from the memory, and it only confirms and describes.
"""

import math

from ...questions.forms import Form
from ...questions.subjects import is_event
from ...text.matching import key_words, share_in
from ..recall.moments import Asked, evidence_of, is_sure_of, is_surely_absent, written_sightings
from ..recall.plans import Plan, fitting_passages, for_the_vlm
from ..recall.presence import MOST_MISSES, look_for
from .about_speech import (
    about_speech,
    from_speech_alone,
    unheard,
    unless_unreadable,
    with_what_is_said,
)
from .about_time import beside_the_anchor, order, time_of_the_last_answer, times, video_length
from .describing import describe
from .phrases import not_seen, ranges_text, time_text
from .summaries import overview


def plan_for(asked: Asked, guess: bool = False) -> Plan:
    """Compute the answer if the question has such a form, and else leave it to the VLM.

    With `guess`, that also gets a question about sound when nothing was listened to.
    """
    if not (asked.config.computes_answers and asked.has_video):
        return for_the_vlm(asked)
    if asked.question.wants_a_letter:
        return for_the_vlm(asked)
    plan = unless_unreadable(asked, _by_form(asked, guess))
    return plan if guess else _unless_blank(asked, plan)


def _unless_blank(asked: Asked, plan: Plan) -> Plan:
    """Shown only blank pictures, a VLM sees birds and faces in them."""
    if plan.text is not None or plan.lines or not plan.times:
        return plan
    if not asked.reader.are_blank(pictures := asked.pictures(plan.times)):
        return plan
    level = asked.reader.fetch(pictures)[0].mean()
    shade = "black" if level < 48 else "white" if level > 208 else "grey"
    return Plan(plan.evidence, text=f"I see only a blank, {shade} picture.")


def _by_form(asked: Asked, guess: bool) -> Plan:
    question, form = asked.question, asked.question.form
    if asked.names_no_place and not (question.has_a_topic and fitting_passages(asked)):
        return Plan([], text=_what_was_read(asked))
    if form == Form.OVERVIEW:
        return for_the_vlm(asked) if _are_all_blank(asked) else overview(asked)
    if form == Form.TIME and not question.subjects:
        return time_of_the_last_answer(asked)
    if form == Form.LENGTH and not question.subjects:
        return video_length(asked)
    if question.only_speech_can_tell and not asked.has_speech:
        return for_the_vlm(asked) if guess and not asked.has_heard_all else unheard(asked)
    if question.only_speech_can_tell and not question.anchor:
        return about_speech(asked)
    if not asked.has_pictures and not (question.subjects and form in (Form.TIME, Form.OTHER)):
        return from_speech_alone(asked)
    if asked.names_no_place or _is_told(asked, asked.config.fitted.answers_it):
        return for_the_vlm(asked)
    if question.premise and not guess and _is_absent(asked, len(question.subjects)):
        return with_what_is_said(asked, Plan([], text=not_seen(question, len(question.subjects))))
    if _is_told(asked):
        return for_the_vlm(asked)
    if len(question.subjects) == 2 and form != Form.TIME:
        return order(asked)
    if form in (Form.TIME, Form.LENGTH, Form.COUNT):
        return with_what_is_said(asked, times(asked))
    if question.anchor:
        return beside_the_anchor(asked)
    return with_what_is_said(asked, _present(asked)) if question.subjects else for_the_vlm(asked)


def _are_all_blank(asked: Asked) -> bool:
    return not asked.has_speech and all(segment.is_blank for segment in asked.row.timeline)


def _what_was_read(asked: Asked) -> str:
    first_ms, end_ms = asked.read_ms
    done = "seen the video" if asked.has_pictures else "listened"
    span = ranges_text([(first_ms, end_ms)]) if end_ms < math.inf else f"from {time_text(first_ms)}"
    return f"I have {done} only {span}."


def _is_told(asked: Asked, least: float = 0.0) -> bool:
    """What is spoken of need not be seen. "How long is the exam?" is for a line to tell."""
    question = asked.question
    is_a_deed = question.form == Form.YES_NO and any(map(is_event, question.subjects))
    is_a_fact = question.form in (Form.LENGTH, Form.COUNT) or (is_a_deed and least > 0)
    may_be_told = not question.subjects or (is_a_fact and not question.asks_to_see)
    return may_be_told and any(x.score >= least for x in fitting_passages(asked))


def _is_absent(asked: Asked, index: int) -> bool:
    """Whether no sense has found a thing that the question takes for granted."""
    thing = asked.question.sought[index]
    lines = [*(passage.line for passage in asked.passages(index)), *asked.glimpsed(index)]
    if any(share_in(key_words(thing), line.text) == 1 for line in lines):
        return False
    search = asked.search(index)
    likeliest = [asked.best_time(), *(run.frame_ms for run, _ in search.runs[:MOST_MISSES])]
    for picture in asked.pictures(likeliest):
        if look_for(asked.reader, thing, picture) >= asked.config.fitted.surely_there:
            return False
    if search.first_seen(-search.doubt) is not None:
        return False
    # A yes is a poor test of a small thing that is there all along, such as what someone wears.
    # But a VLM seldom names unasked what is not there.
    described = describe(asked.reader, asked.pictures(likeliest[:1]))
    return share_in(key_words(thing), described) < 1


def _present(asked: Asked) -> Plan:
    question = asked.question
    best = asked.search().first_seen() or next(iter(written_sightings(asked)), None)
    if best is None:
        text = "No." if question.is_brief else f"No, {not_seen(question)}"
        return Plan([], text=text, is_sure=is_surely_absent(asked))
    is_bare = question.is_brief or question.latest
    time_ms = best.start if best.line else best.frame_ms
    text = "Yes." if is_bare else f"Yes, at {time_text(time_ms)}."
    return Plan(evidence_of([best]), text=text, is_sure=is_sure_of(asked, 0, best))
