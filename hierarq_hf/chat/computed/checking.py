"""Checking what a small VLM has written against its evidence, before anyone sees it."""

import math
import re
from collections.abc import Sequence
from itertools import takewhile

from ...shared.evidence import LEAST_SHARE, MOST_SPANS, Span, span_of, span_of_line
from ...text.claims import numbers_in, share_of_words_in, unseen_claims, unsupported_claims
from ...text.lines import BETWEEN_SENTENCES, SENTENCE_END, Line
from ...text.matching import key_words
from ...text.repairing import without_loops, without_the_unfinished
from ...text.reranking import best_span, is_english
from ..recall.choosing_lines import apart, evidence_of_passages
from ..recall.moments import Asked
from ..recall.passages import MOST_WORDS, Passage
from ..recall.plans import Plan
from .phrases import capitalised, citation, cited

NOT_FOUND = "I couldn't find that in this video."
RESTS_ON = 0.75  # An answer rests on some words if they have this share of its own.
RIVAL = 0.1  # A passage that scores within this much of the best may as well hold the answer.
LEAST_WORDS = 3  # Of a picture that is quoted unasked. Fewer are a logo.
MOST_RIVALS, MOST_QUOTED = 5, 3
ASKS_FOR_A_COUNT = re.compile(r"\b(?:how many|number of|count)(?![\w-])")
COUNTABLE = " ".join(map(str, range(13)))  # So many things can be counted in a picture.


def needs_a_check(asked: Asked) -> bool:
    return asked.config.computes_answers and asked.has_video


def checked(asked: Asked, plan: Plan, text: str, breaks_off: bool) -> Plan:
    """Return the plan with the text to show, in place of the `text` that the VLM wrote."""
    text = without_loops(without_the_unfinished(text) if breaks_off else text)
    read = [x for x in asked.passages() if x.line in plan.lines]
    # The VLM was given only the first few lines, but any that fit may stand for its answer.
    fitting = _may_answer(asked, asked.config.fitted.answers_it) if read else []
    if _rests_on(asked, text, plan.lines):
        source = max(read or map(_alone, plan.lines), key=lambda x: _share(asked, text, x.lines))
        is_sure = source in fitting and not asked.question.anchor
        return _with_its_source(asked, plan._replace(text=text, is_sure=is_sure), source)
    if fitting and not asked.question.is_brief:
        return _quoting(asked, fitting, is_sure=True)
    no_picture_can_tell = asked.question.only_speech_can_tell or asked.question.asks_why
    if read and no_picture_can_tell and not asked.question.is_brief:
        return _quoting(asked, asked.passages(), is_sure=False)
    return _by_sight(asked, plan, text)


def _may_answer(asked: Asked, least: float) -> list[Passage]:
    """Nothing that is said tells what is on screen."""
    passages = [x for x in asked.passages() if x.score >= least]
    return [x for x in passages if x.line.is_written or not asked.question.asks_to_see]


def _alone(line: Line) -> Passage:
    return Passage(0, line)


def _words(lines: Sequence[Line]) -> str:
    return " ".join(line.with_speaker for line in lines)


def _share(asked: Asked, text: str, lines: Sequence[Line]) -> float:
    return share_of_words_in(text, _words(lines), asked.question.focus)


def _rests_on(asked: Asked, text: str, lines: Sequence[Line]) -> bool:
    has_its_words = _share(asked, text, lines) >= RESTS_ON
    return has_its_words and not unsupported_claims(text, _words(lines), asked.question.focus)


def _with_its_source(asked: Asked, plan: Plan, passage: Passage) -> Plan:
    """Add the words that a plan's text rests on, to that text and as its best evidence."""
    text = plan.text or ""
    lines = _bearing_on(asked, text, passage)
    stated = set(numbers_in(text)) - set(numbers_in(asked.question.focus))
    if asked.question.is_brief:  # Whoever asks for a word has no use for a quotation.
        shown = text
    elif stated and set(numbers_in(_words(lines))) - stated:  # It takes one figure for another.
        shown = citation(lines := passage.lines)
    else:
        stop = "" if SENTENCE_END.search(text) else "."
        shown = f"{capitalised(text)}{stop} {citation(lines)}"
    return plan._replace(text=shown, evidence=_led_by(lines[0], plan.evidence))


def _led_by(line: Line, evidence: list[Span]) -> list[Span]:
    """Return the evidence with a line in the first place, where it has the best one's share."""
    first = span_of_line(line, max((span.score for span in evidence), default=1.0))
    others = [x for x in evidence if (x.start, x.end) != (first.start, first.end)][: MOST_SPANS - 1]
    rest = (1 - first.score) / (sum(span.score for span in others) or 1)
    others = [span_of(x.start, x.end, x.score * min(rest, 1), x.heard, x.written) for x in others]
    return [first, *(span for span in others if span.score >= LEAST_SHARE)]


def _bearing_on(asked: Asked, text: str, passage: Passage) -> list[Line]:
    """Return the fewest lines or rows in a row that have as much of the answer as the passage."""
    lines = [x._replace(text=row) for x in passage.lines for row in x.text.split(" | ")]
    if not (whole := _share(asked, text, lines)):
        return passage.lines
    places = range(len(lines))
    runs = (lines[first : first + more + 1] for more in places for first in places)
    return next(run for run in runs if _share(asked, text, run) == whole)


def _quoting(asked: Asked, passages: Sequence[Passage], is_sure: bool) -> Plan:
    """Answer with the passage that plainly has the answer, or else with the heart of each rival."""
    shown = [x for x in apart(passages) if x.score >= passages[0].score - RIVAL][:MOST_RIVALS]
    if logits := _span_logits(asked, shown):
        shown.sort(key=lambda passage: -logits[passage])
        is_plain = logits[shown[0]] >= asked.config.fitted.plain_span
        if is_sure := is_sure and is_plain:
            shown = shown[:1]
    if shown[1:]:
        shown = [x._replace(before=(), after=x.after[:1]) for x in shown[:MOST_QUOTED]]
    text = " ".join(citation(passage.lines) for passage in shown)
    return Plan(evidence_of_passages(shown), text=text, is_sure=is_sure)


def _span_logits(asked: Asked, passages: Sequence[Passage]) -> dict[Passage, float]:
    """Return nothing if there is no span reader, or it doesn't know their language."""
    name = asked.config.span_reader
    if not (name and is_english([line for passage in passages for line in passage.lines])):
        return {}
    logits = {}
    for passage in passages:
        if span := best_span(asked.question.focus, passage.whole.text, name):
            words, logit = span
            is_no_count = ASKS_FOR_A_COUNT.search(asked.question.words) and not numbers_in(words)
            logits[passage] = -math.inf if is_no_count else logit
    return logits


def _by_sight(asked: Asked, plan: Plan, text: str) -> Plan:
    """Keep an answer up to its first claim that nothing bears out. No more can be checked."""
    known = asked.question.focus
    if ASKS_FOR_A_COUNT.search(asked.question.words):
        known = f"{known} {COUNTABLE}"
    if not unseen_claims(text, "", known):
        return plan._replace(text=text, is_sure=False)
    written = _written_in_the_pictures(asked, plan)
    evidence = _words([*plan.lines, *written])
    sentences = BETWEEN_SENTENCES.split(text)
    sound = list(takewhile(lambda x: not unseen_claims(x, evidence, known), sentences))
    if not sound:
        return _in_place_of_an_invention(asked, written)
    text = text if sound == sentences else " ".join(sound)
    if source := next((line for line in written if _rests_on(asked, text, [line])), None):
        # The VLM and OCR have each read it for themselves.
        return _with_its_source(asked, plan._replace(text=text, is_sure=True), _alone(source))
    return plan._replace(text=text, is_sure=False)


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


def _in_place_of_an_invention(asked: Asked, written: Sequence[Line]) -> Plan:
    """The VLM may have misread what is there, so show that."""
    if near := _may_answer(asked, asked.config.fitted.near_miss):
        return _quoting(asked, near, is_sure=False)
    if not written or len(key_words(written[0].text)) < LEAST_WORDS:
        return Plan([], text=NOT_FOUND, is_sure=False)
    nearest = f"The nearest is {cited(written[0])}"
    return Plan([span_of_line(written[0], 1.0)], text=f"{NOT_FOUND} {nearest}", is_sure=False)
