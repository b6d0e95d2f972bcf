"""Deciding how each kind of question is answered, and saying so when a thing is not there.

Given frames and their times, a small VLM invents times and describes things that are not there. So
those answers are worked out from the memory, and it only confirms and describes.
"""

import math
from collections.abc import Callable

from ...questions.wordings import ABOUT_SOUND, Kind
from ..recall.choosing_pictures import Asked, Plan, evidence_of
from ..recall.presence import look_for
from .about_speech import (
    from_speech_alone,
    language,
    mentions,
    noise,
    unheard,
    unless_unreadable,
    what_is_said,
    with_what_is_said,
)
from .about_time import neighbour, order, times, video_length
from .multiple_choice import chosen_letter
from .phrases import not_seen, ranges_text, time_text
from .summaries import summary, topic

# What a question takes for granted is there if the VLM alone is this sure of its best picture.
SURELY_THERE = 2.0
ABOUT_THE_WHOLE = Kind.SUMMARY, Kind.TOPIC, Kind.LENGTH


def plan_for(asked: Asked, guess: bool = False) -> Plan:
    """Compute the answer if the question is of such a kind, and else leave it to the VLM.

    With `guess`, that also gets a question about sound when nothing was listened to.
    """
    if asked.config.plain or not (asked.config.computed_answers and asked.has_video):
        return asked.for_the_vlm()
    if asked.question.wants_a_letter:
        return chosen_letter(asked)
    plan = unless_unreadable(asked, _by_kind(asked, guess))
    return plan if guess else _unless_blank(asked, plan)


def _unless_blank(asked: Asked, plan: Plan) -> Plan:
    """Shown only blank pictures, a VLM sees birds and faces in them."""
    if plan.text is not None or plan.lines or not plan.times:
        return plan
    if not asked.looker.are_blank(pictures := asked.pictures(plan.times)):
        return plan
    level = asked.looker.fetch(pictures)[0].mean()
    shade = "black" if level < 48 else "white" if level > 208 else "grey"
    return Plan(plan.evidence, text=f"I see only a blank, {shade} picture.")


def _by_kind(asked: Asked, guess: bool) -> Plan:
    kind = asked.question.kind
    if outside := _outside_what_was_read(asked):
        return Plan([], text=outside)
    if kind in ABOUT_SOUND and guess and not (asked.has_speech or asked.has_heard_all):
        return asked.for_the_vlm()
    if kind in ABOUT_SOUND:
        return WAYS[kind](asked) if asked.has_speech else unheard(asked)
    if not asked.has_pictures:
        return WAYS[kind](asked) if kind in ABOUT_THE_WHOLE else from_speech_alone(asked)
    if kind in (Kind.OPEN, Kind.WHEN_OR_CONTENT) and asked.fitting_passages():
        return asked.for_the_vlm()  # What is spoken of need not be seen.
    plan = WAYS[kind](asked)
    return plan if kind in ABOUT_THE_WHOLE else with_what_is_said(asked, plan)


def _outside_what_was_read(asked: Asked) -> str | None:
    """Say so if a question names a time before `start`, or after the end."""
    if not (window := asked.question.window):
        return None
    first_ms, end_ms, done = asked.row.first_ms, float(asked.end_ms), "seen the video"
    if not asked.has_pictures and asked.row.outline:
        end_ms, done = 1000 * asked.row.outline.span[1], "listened"
    if 1000 * window[0] < end_ms and (1000 * window[1] >= first_ms or window == (0, 0)):
        return None
    times = (
        ranges_text([(first_ms, end_ms)]) if end_ms < math.inf else f"from {time_text(first_ms)}"
    )
    return f"I have {done} only {times}."


def _unless_absent(asked: Asked) -> Plan:
    for subject in asked.question.subjects:
        best = asked.row.pictures[asked.best_time()]
        if look_for(asked.looker, subject, best) >= SURELY_THERE:
            continue
        search = asked.search()
        if not (search.first_seen(-search.doubt) or asked.written(every_word=False)):
            return Plan([], text=not_seen(asked.question))
    return asked.for_the_vlm()


def _present(asked: Asked) -> Plan:
    question = asked.question
    best = asked.search().first_seen() or next(iter(asked.written()), None)
    if best is None:
        return Plan([], text="No." if question.is_brief else f"No, {not_seen(question)}")
    is_bare = question.is_brief or question.latest
    return Plan(
        evidence_of([best]), text="Yes." if is_bare else f"Yes, at {time_text(best.frame_ms)}."
    )


def _when_or_content(asked: Asked) -> Plan:
    return asked.for_the_vlm() if asked.written(every_word=False) else times(asked)


WAYS: dict[Kind, Callable[[Asked], Plan]] = {
    Kind.OPEN: _unless_absent,
    Kind.PRESENT: _present,
    Kind.WHEN_OR_CONTENT: _when_or_content,
    Kind.WHEN: times,
    Kind.WHEN_GONE: times,
    Kind.HOW_LONG: times,
    Kind.HOW_OFTEN: times,
    Kind.WHICH_FIRST: order,
    Kind.WHICH_LAST: order,
    Kind.IS_BEFORE: order,
    Kind.IS_AFTER: order,
    Kind.WHAT_AFTER: neighbour,
    Kind.WHAT_BEFORE: neighbour,
    Kind.SUMMARY: summary,
    Kind.TOPIC: topic,
    Kind.LENGTH: video_length,
    Kind.SOUND: what_is_said,
    Kind.WHEN_SAID: mentions,
    Kind.HOW_OFTEN_SAID: mentions,
    Kind.IS_SAID: mentions,
    Kind.LANGUAGE: language,
    Kind.NOISE: noise,
}
