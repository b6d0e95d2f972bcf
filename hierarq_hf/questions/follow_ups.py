"""What a follow-up, such as "What colour is it?", is about."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .forms import Form
from .recognising import Question, recognise

REFERS_BACK = re.compile(r"\b(?:its?|he|him|his|she|her|they|them|their|that one)\b", re.IGNORECASE)
# Follow-ups that have no "it" or "she" in them.
GOES_ON = re.compile(
    r"(?:and |so )?(?:why|how so|where|when|who|for how long|how (?:many(?: are there)?|often)"
    r"|what colou?r|(?:tell me |say )?more|go on|what else|anything else|are you sure"
    r"|.* (?:that|those))\W*",
    re.IGNORECASE,
)
STANDS_FOR_A_THING = re.compile(r"\b(?:it|he|him|she|her|they|them|that(?: one)?)\b", re.IGNORECASE)
# What looks like a subject in "How many of them are there?" or "Is there another one?".
ONLY_POINTS = re.compile(
    r"(?:(?:of|it|this|that|them|those|these|an?|the|any|more|(?:an)?others?|ones?) )+"
)
ANY_THING = "the box"
# Of one word or two, and what they ask in full.
IN_FULL = {
    "when": "When does it appear?",
    "for how long": "How long does it stay?",
    "how often": "How often does it appear?",
}


class Turn(NamedTuple):
    question: str
    answer: str


def is_follow_up(text: str) -> bool:
    """Whether a question leans on an earlier one. "Is the dog on its back?" names its subject."""
    question = recognise(text)
    if _only_points(question):
        return True
    if question.sought or question.form not in (Form.OTHER, Form.YES_NO):
        return False
    if question.asks_to_hear and not question.has_a_topic:  # "What does she say at 1:30?"
        return False
    return bool(REFERS_BACK.search(question.focus) or GOES_ON.fullmatch(question.focus))


def thread_of(text: str, earlier: Sequence[Turn]) -> list[Turn]:
    """Return the turns that a question goes on from: none, or all since the subject was named."""
    if not is_follow_up(text):
        return []
    openings = [number for number, turn in enumerate(earlier) if not is_follow_up(turn.question)]
    return list(earlier[max(openings, default=0) :])


def in_context(text: str, thread: Sequence[Turn]) -> Question:
    """Return what a question asks, with the subject of its thread."""
    question = recognise(text)
    if not thread:
        return question
    opening = recognise(thread[0].question)
    if _only_points(question) and question.asks_to_hear:  # "When does she mention it?"
        return replace(question, subjects=opening.sought[:1] or (opening.focus,))
    if _only_points(question):
        question = replace(question, form=Form.OTHER, subjects=(), anchor="", premise="")
    elif opening.sought:
        # "When does it appear?" is computed from the memory, which needs the thing's name.
        if (named := _about(opening.sought[0], text)).subjects:
            return named
    elif _asks_only_when(text):
        # Without a name, "it" is what the opening question's answer rested on.
        told = f"{opening.focus} {thread[0].answer}"
        place = {name: getattr(opening, name) for name in ("window", "part", "latest")}
        return Question(told, Form.TIME, follow_up=opening.focus, **place)
    question = replace(
        question, focus=f"{opening.focus} {question.focus}", follow_up=question.focus
    )
    if question.window or question.latest:
        return question
    return replace(question, window=opening.window, latest=opening.latest)


def _about(thing: str, follow_up: str) -> Question:
    whole = IN_FULL.get(follow_up.lower().strip("?!. "), follow_up)
    return recognise(STANDS_FOR_A_THING.sub(lambda _: thing, whole, count=1))


def _asks_only_when(follow_up: str) -> bool:
    """Unlike "When does he pour the milk?", or "When was it written?"."""
    question = _about(ANY_THING, follow_up)
    return question.form in (Form.TIME, Form.LENGTH) and question.sought == (ANY_THING,)


def _only_points(question: Question) -> bool:
    return any(ONLY_POINTS.fullmatch(f"{subject} ") for subject in question.sought)
