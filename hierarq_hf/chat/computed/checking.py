"""Checking what a small VLM has written against its evidence, before anyone sees it."""

from collections.abc import Sequence

from ...text.claims import share_of_words_in, unsupported_claims
from ...text.lines import Line
from ...text.repairing import without_loops, without_the_unfinished
from ..recall.moments import Asked
from ..recall.passages import Passage
from ..recall.plans import Plan
from .phrases import capitalised, cited

NOT_FOUND = "I couldn't find that in this video."
RESTS_ON = 0.6  # An answer rests on some words if they have this share of its own.


def needs_a_check(asked: Asked) -> bool:
    return asked.config.computes_answers and asked.has_video


def checked(asked: Asked, plan: Plan, text: str, breaks_off: bool) -> Plan:
    """Return the plan with the text to show, in place of the `text` that the VLM wrote."""
    text = without_loops(without_the_unfinished(text) if breaks_off else text)
    read = [passage for passage in asked.passages() if passage.line in plan.lines]
    if asked.question.is_brief:  # Whoever asks for a word has no use for a quotation.
        is_sure = bool(read) and _rests_on(asked, text, read[0].lines)
        return plan._replace(text=text, is_sure=is_sure)
    return _by_words(asked, plan, text, read) if read else _by_sight(asked, plan, text)


def _rests_on(asked: Asked, text: str, lines: Sequence[Line]) -> bool:
    words, question = " ".join(line.with_speaker for line in lines), asked.question.focus
    has_its_words = share_of_words_in(text, words, question) >= RESTS_ON
    return has_its_words and not unsupported_claims(text, words, question)


def _by_words(asked: Asked, plan: Plan, text: str, read: list[Passage]) -> Plan:
    best = read[0]
    answers_it = best.score >= asked.config.fitted.answers_it
    quotation = capitalised(cited(best.whole))
    if _rests_on(asked, text, best.lines):
        return plan._replace(text=f"{text} {quotation}", is_sure=answers_it)
    return plan._replace(text=quotation, is_sure=answers_it)


def _by_sight(asked: Asked, plan: Plan, text: str) -> Plan:
    return plan._replace(text=text, is_sure=False)
