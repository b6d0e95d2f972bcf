"""Checking what a small VLM has written against its evidence, before anyone sees it."""

import re
from collections.abc import Sequence
from itertools import takewhile

from ...shared.evidence import span_of_line
from ...text.claims import share_of_words_in, unsupported_claims
from ...text.lines import BETWEEN_SENTENCES, Line
from ...text.repairing import without_loops, without_the_unfinished
from ..recall.choosing_lines import apart, evidence_of_passages
from ..recall.moments import Asked
from ..recall.passages import MOST_WORDS, Passage
from ..recall.plans import Plan
from .phrases import citation, cited

NOT_FOUND = "I couldn't find that in this video."
RESTS_ON = 0.75  # An answer rests on some words if they have this share of its own.
RIVAL = 0.1  # A passage that scores within this much of the best may as well hold the answer.
COUNTABLE = " ".join(map(str, range(13)))  # So many things can be counted in a picture.


def needs_a_check(asked: Asked) -> bool:
    return asked.config.computes_answers and asked.has_video


def checked(asked: Asked, plan: Plan, text: str, breaks_off: bool) -> Plan:
    """Return the plan with the text to show, in place of the `text` that the VLM wrote."""
    text = without_loops(without_the_unfinished(text) if breaks_off else text)
    read = [passage for passage in asked.passages() if passage.line in plan.lines]
    fitting = [x for x in read if x.score >= asked.config.fitted.answers_it]
    if _rests_on(asked, text, plan.lines):
        source = max(read or map(_alone, plan.lines), key=lambda x: _share(asked, text, x.lines))
        if not asked.question.is_brief:  # Whoever asks for a word has no use for a quotation.
            text = f"{text} {citation(_bearing_on(asked, text, source))}"
        return plan._replace(text=text, is_sure=source in fitting)
    if fitting and not asked.question.is_brief:
        return _quoting(fitting, is_sure=True)
    if read and asked.question.only_speech_can_tell and not asked.question.is_brief:
        return _quoting(read, is_sure=False)
    return _by_sight(asked, plan, text, read)


def _alone(line: Line) -> Passage:
    return Passage(0, line)


def _words(lines: Sequence[Line]) -> str:
    return " ".join(line.with_speaker for line in lines)


def _share(asked: Asked, text: str, lines: Sequence[Line]) -> float:
    return share_of_words_in(text, _words(lines), asked.question.focus)


def _rests_on(asked: Asked, text: str, lines: Sequence[Line]) -> bool:
    has_its_words = _share(asked, text, lines) >= RESTS_ON
    return has_its_words and not unsupported_claims(text, _words(lines), asked.question.focus)


def _bearing_on(asked: Asked, text: str, passage: Passage) -> list[Line]:
    """Return a passage, less the lines at its edges that have nothing of the answer."""
    lines = passage.lines
    places = [i for i, x in enumerate(lines) if x == passage.line or _share(asked, text, [x])]
    return lines[places[0] : places[-1] + 1]


def _quoting(passages: Sequence[Passage], is_sure: bool) -> Plan:
    """Answer with the best passage, and with its rival if both are short enough to read."""
    best, *others = apart(passages)
    shown = [best, *(x for x in others[:1] if x.score >= best.score - RIVAL)]
    if sum(len(_words(x.lines).split()) for x in shown) > 1.5 * MOST_WORDS:
        shown = [best]
    text = " ".join(citation(passage.lines) for passage in shown)
    return Plan(evidence_of_passages(shown), text=text, is_sure=is_sure)


def _by_sight(asked: Asked, plan: Plan, text: str, read: Sequence[Passage]) -> Plan:
    """Keep an answer up to its first claim that nothing bears out. No more can be checked."""
    known = asked.question.focus
    if re.search(r"\b(?:how many|number of|count)\b", asked.question.words):
        known = f"{known} {COUNTABLE}"
    if not unsupported_claims(text, "", known):
        return plan._replace(text=text, is_sure=False)
    written = _written_in_the_pictures(asked, plan)
    evidence = _words([*plan.lines, *written])
    sentences = BETWEEN_SENTENCES.split(text)
    sound = list(takewhile(lambda x: not unsupported_claims(x, evidence, known), sentences))
    if not sound:
        return _in_place_of_an_invention(asked, written, read)
    text = text if sound == sentences else " ".join(sound)
    source = next((line for line in written if _rests_on(asked, text, [line])), None)
    if source and not asked.question.is_brief:
        text = f"{text} {citation([source])}"
    return plan._replace(text=text, is_sure=source is not None)


def _written_in_the_pictures(asked: Asked, plan: Plan) -> list[Line]:
    """Return the text of each picture that was shown, that of the best one first."""
    if not (plan.times and asked.config.reads_screens):
        return []
    times = sorted(plan.times, key=lambda time: time != asked.best_time())
    lines = []
    for time, picture in zip(times, asked.pictures(times), strict=True):
        if words := asked.reader.text_in(picture).split():
            text = " ".join(words[:MOST_WORDS])
            lines.append(Line(time / 1000, time / 1000 + 1, text, is_written=True))
    return lines


def _in_place_of_an_invention(
    asked: Asked, written: Sequence[Line], read: Sequence[Passage]
) -> Plan:
    """The VLM may have misread what is there, so show that."""
    if near := [x for x in read if x.score >= asked.config.fitted.near_miss]:
        return _quoting(near, is_sure=False)
    if not written:
        return Plan([], text=NOT_FOUND, is_sure=False)
    nearest = f"The nearest is {cited(written[0])}"
    return Plan([span_of_line(written[0], 1.0)], text=f"{NOT_FOUND} {nearest}", is_sure=False)
