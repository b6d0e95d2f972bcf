"""A bounded memory of speech: the sentences that fit a question, and an outline of them all."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from ...questions.recognising import Question
from ...text.lines import Line
from ...text.matching import MENTIONED, Query
from ...video.frames_at_times import milliseconds
from ..record.sentences import Spoken
from .timeline import Timeline, with_frame

PASSAGES = 32
EDGE_MENTIONS = 5  # The first and the latest are kept too, however many fit better.
BEFORE, AFTER = 1, 2  # A passage's neighbours. An answer often follows the words that announce it.
NEAR = 10.0  # Seconds. A sentence after a longer silence is no neighbour.
EDGE_LINES = 12  # Kept from the beginning, and from the end.
AROUND = 3.0  # Seconds. "At 1:30" takes in what is said so long before and after.
IN_CONTEXT = 0.8  # The worth of a follow-up's fit with its whole thread, beside its own words'.
USUAL_LETTERS = 50  # A sentence of this length or more weighs 1 in the outline, and "Okay." little.


class Outline(NamedTuple):
    """What no question shapes. Prompts about one video share it."""

    file: str
    span: tuple[float, float]  # The seconds that were first listened to.
    timeline: Timeline = ()  # As for pictures, with a sentence's vector in place of a glance.
    typical: Mapping[int, Line] = {}  # By time: the sentence that stands for each segment.
    latest: tuple[Line, ...] = ()
    sentences: int = 0  # How many there were in all.
    seconds: Mapping[str, float] = {}  # Of speech, by language.
    has_gaps: bool = False  # Whether some of what is said may be missing.


class Passage(NamedTuple):
    score: float
    line: Line
    before: tuple[Line, ...]
    after: tuple[Line, ...]


class Heard(NamedTuple):
    """What is kept for one question."""

    queries: tuple[Query, ...] = ()  # Made at the first sentence, since they need the matcher.
    passages: tuple[Passage, ...] = ()  # Best first.
    # The first sentences of the part that it is about. One too many shows that more follow.
    opening: tuple[Line, ...] = ()


def outline_after(outline: Outline | None, spoken: Spoken, most: int) -> Outline:
    outline = outline or Outline(spoken.file, spoken.span)
    timeline, typical, seconds = outline.timeline, dict(outline.typical), dict(outline.seconds)
    for line, vector in zip(spoken.lines, spoken.vectors.float().numpy(), strict=True):
        time, weight = milliseconds(line.start), min(len(line.text) / USUAL_LETTERS, 1)
        timeline = with_frame(timeline, time, weight, vector, 0.0, most)
        typical[time] = line
        seconds[line.language] = seconds.get(line.language, 0) + line.end - line.start
    return outline._replace(
        timeline=timeline,
        typical={segment.frame_ms: typical[segment.frame_ms] for segment in timeline},
        latest=(*outline.latest, *spoken.lines)[-EDGE_LINES:],
        sentences=outline.sentences + len(spoken.lines),
        seconds=seconds,
        has_gaps=outline.has_gaps or spoken.has_gaps,
    )


def heard_after(
    heard: Heard,
    question: Question,
    earlier: tuple[Line, ...],
    spoken: Spoken,
    query_of: Callable[[str], Query],
) -> Heard:
    """Return the memory after more sentences. `earlier` are the last few before them."""
    if not spoken.lines:
        return heard
    texts = [question.topic or question.focus, *([question.focus] if question.is_follow_up else [])]
    queries = heard.queries or tuple(map(query_of, texts))
    lines = (*earlier, *spoken.lines)
    # Passages that ended with the last chunk get the neighbours that they were waiting for.
    waiting = {line: place for place, line in enumerate(earlier) if place >= len(earlier) - AFTER}
    passages = [
        _passage(x.score, lines, waiting[x.line]) if x.line in waiting else x
        for x in heard.passages
    ]
    opening = list(heard.opening)
    for place, score in enumerate(_scores(queries, spoken), len(earlier)):
        if _is_asked_about(lines[place], question, len(opening)):
            passages.append(_passage(score, lines, place))
            opening.append(lines[place])
    return Heard(queries, _worth_keeping(passages), tuple(opening[: EDGE_LINES + 1]))


def _worth_keeping(passages: list[Passage]) -> tuple[Passage, ...]:
    best = sorted(passages, key=lambda passage: (-passage.score, passage.line))
    mentions = sorted((x for x in passages if x.score >= MENTIONED), key=lambda x: x.line)
    edges = {*mentions[:EDGE_MENTIONS], *mentions[-EDGE_MENTIONS:]}
    return (*best[:PASSAGES], *(passage for passage in best[PASSAGES:] if passage in edges))


def _scores(queries: tuple[Query, ...], spoken: Spoken) -> list[float]:
    texts = [line.with_speaker for line in spoken.lines]
    # A product and a sum, since a matrix product's rounding depends on the number of lines.
    own, *others = (x.scores(texts, (spoken.vectors.float() * x.vector).sum(1)) for x in queries)
    if others:
        own = own.maximum(IN_CONTEXT * others[0])
    return own.tolist()


def _is_asked_about(line: Line, question: Question, taken: int) -> bool:
    if question.window == (0, 0):  # "At the beginning" is wherever the speech begins.
        return taken < BEFORE + 1 + AFTER
    first, last = question.window or (0, math.inf)
    margin = AROUND if first == last else 0
    return line.end > first - margin and line.start < last + margin


def _passage(score: float, lines: tuple[Line, ...], place: int) -> Passage:
    line = lines[place]
    before = [x for x in lines[max(place - BEFORE, 0) : place] if line.start - x.end < NEAR]
    after: list[Line] = []
    for following in lines[place + 1 : place + 1 + AFTER]:
        if following.start - (after or [line])[-1].end < NEAR:
            after.append(following)
    return Passage(score, line, tuple(before), tuple(after))
