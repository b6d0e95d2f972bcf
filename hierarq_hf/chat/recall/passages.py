"""The bank of passages: the lines, heard or written, that fit some words, with their neighbours."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...text.lines import Line
from ...text.matching import MENTIONED, Query
from ..record.sentences import Sentences
from .outline import EDGE_LINES

PASSAGES = 32  # Of each sense, so that a dense screen can't crowd the speech out.
EDGE_MENTIONS = 5  # The first and the latest are kept too, however many fit better.
ELSEWHERE = 8  # Kept from outside a question's window, in case the video never gets there.
BEFORE, AFTER = 1, 2  # A passage's neighbours. An answer often follows the words that announce it.
NEAR = 10.0  # Seconds. A sentence after a longer silence is no neighbour.
MOST_WORDS = 80
AROUND = 3.0  # Seconds. "At 1:30" takes in what is said so long before and after.
IN_CONTEXT = 0.8  # The worth of a follow-up's fit with its whole thread, beside its own words'.
Window = tuple[float, float] | None


class Passage(NamedTuple):
    score: float
    line: Line
    before: tuple[Line, ...] = ()
    after: tuple[Line, ...] = ()

    @property
    def lines(self) -> list[Line]:
        """In order, less the neighbours for which `MOST_WORDS` leave no room."""
        taken, words = list[Line](), 0
        for line in self.line, *self.after[:1], *self.before, *self.after[1:]:
            words += len(line.with_speaker.split())
            if words > MOST_WORDS and taken:
                break
            taken.append(line)
        return [line for line in (*self.before, self.line, *self.after) if line in taken]

    @property
    def whole(self) -> Line:
        """All of its lines as one."""
        lines = self.lines
        text = (" | " if self.line.is_written else " ").join(x.with_speaker for x in lines)
        times = {"start": lines[0].start, "end": max(line.end for line in lines)}
        return self.line._replace(**times, text=text, speaker="", is_heading=False)


class PassageBank(NamedTuple):
    """What is kept for one question, or for one of its subjects."""

    queries: tuple[Query, ...] = ()  # Made at the first sentence, since they need the matcher.
    passages: tuple[Passage, ...] = ()  # Of the question's window; best first.
    elsewhere: tuple[Passage, ...] = ()
    # The first sentences that are said in the window. One too many shows that more follow.
    opening: tuple[Line, ...] = ()


def bank_after(
    bank: PassageBank,
    texts: Sequence[str],
    window: Window,
    earlier: tuple[Line, ...],
    found: Sentences,
    query_of: Callable[[str], Query],
) -> PassageBank:
    """Return the bank after more sentences. `earlier` are the last few of their sense.

    `texts` are what they are compared with: some words and, for a follow-up, its whole thread.
    """
    if not found.lines:
        return bank
    queries, lines = bank.queries or tuple(map(query_of, texts)), (*earlier, *found.lines)
    # Passages that ended with the last chunk get the neighbours that they were waiting for.
    waiting = {line: place for place, line in enumerate(earlier) if place >= len(earlier) - AFTER}
    inside, elsewhere = (
        [_passage(x.score, lines, waiting[x.line]) if x.line in waiting else x for x in kept]
        for kept in (bank.passages, bank.elsewhere)
    )
    opening = list(bank.opening)
    for place, score in enumerate(_scores(queries, found), len(earlier)):
        if not _is_within(line := lines[place], window, len(opening)):
            elsewhere.append(_passage(score, lines, place))
            continue
        inside.append(_passage(score, lines, place))
        opening += [] if line.is_written else [line]
    heard, written = ([x for x in inside if x.line.is_written == y] for y in (False, True))
    return PassageBank(
        queries,
        best_first([*_worth_keeping(heard), *_worth_keeping(written)]),
        best_first(elsewhere)[:ELSEWHERE],
        tuple(opening[: EDGE_LINES + 1]),
    )


def best_first(passages: Sequence[Passage]) -> tuple[Passage, ...]:
    return tuple(sorted(passages, key=lambda passage: (-passage.score, passage.line)))


def _worth_keeping(passages: list[Passage]) -> list[Passage]:
    best = best_first(passages)
    mentions = sorted((x for x in passages if x.score >= MENTIONED), key=lambda x: x.line)
    edges = {*mentions[:EDGE_MENTIONS], *mentions[-EDGE_MENTIONS:]}
    return [*best[:PASSAGES], *(passage for passage in best[PASSAGES:] if passage in edges)]


def _scores(queries: tuple[Query, ...], found: Sentences) -> list[float]:
    texts = [line.with_speaker for line in found.lines]
    # A product and a sum, since a matrix product's rounding depends on the number of lines.
    own, *others = (x.scores(texts, (found.vectors.float() * x.vector).sum(1)) for x in queries)
    if others:
        own = own.maximum(IN_CONTEXT * others[0])
    return own.tolist()


def _is_within(line: Line, window: Window, said_so_far: int) -> bool:
    if window == (0, 0):  # "At the beginning" is wherever the speech begins.
        return line.start < NEAR if line.is_written else said_so_far < BEFORE + 1 + AFTER
    first, last = window or (0, math.inf)
    margin = AROUND if first == last and not line.is_written else 0
    return line.end > first - margin and line.start <= last + margin


def _passage(score: float, lines: tuple[Line, ...], place: int) -> Passage:
    line = lines[place]
    near = 0 if line.is_written else NEAR  # On a screen, neighbours show at the same time.
    before = [x for x in lines[max(place - BEFORE, 0) : place] if line.start - x.end < near]
    after: list[Line] = []
    for following in lines[place + 1 : place + 1 + AFTER]:
        if following.start - max(x.end for x in (line, *after)) < near:
            after.append(following)
    return Passage(score, line, tuple(before), tuple(after))
