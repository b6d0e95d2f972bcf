"""The evidence for a capable reader: timed pictures, timed passages and an outline."""

from collections.abc import Sequence
from typing import NamedTuple

from ...questions.forms import Form
from ...questions.subjects import is_event
from ...shared.evidence import Span, spans_by_relevance
from ...text.lines import Line
from .chapter_cuts import headings_of, typical_lines
from .choosing_lines import apart, evidence_of_passages
from .choosing_pictures import best_times, span_beside, times_beside, typical_times, with_variety
from .moments import likeliest
from .passages import Passage
from .presence import Sighting
from .recalled import Recalled

PICTURES, PASSAGES = 8, 6
FOR_THE_WHOLE = 3  # An overview or a count gets so many times as much.
OUTLINE_LINES = 16
NEIGHBOUR_MS = 2000  # What is done shows between a frame, and those so long before and after it.
FITS = 0.3  # A passage that scores this much gets the picture of its moment.
OF_THE_WHOLE = Form.OVERVIEW, Form.COUNT


class Briefing(NamedTuple):
    times: list[int]  # Of the pictures, in order.
    passages: list[Line]  # In order.
    outline: list[Line]  # Of the whole video: its headings, or else typical sentences.
    evidence: list[Span]


def briefing_for(recalled: Recalled, pictures: int = PICTURES) -> Briefing:
    question, row = recalled.question, recalled.row
    more = FOR_THE_WHOLE if question.form in OF_THE_WHOLE else 1
    moments = [likeliest(recalled, index, 2) for index in range(len(question.subjects))]
    passages = _passages(recalled, moments)[: more * PASSAGES]
    most = recalled.config.pictures or min(more * pictures, FOR_THE_WHOLE * PICTURES)
    times = _times(recalled, moments, passages, most) if recalled.has_pictures else []
    outline = headings_of(row, recalled.end_ms)
    if row.outline and question.form != Form.OVERVIEW:
        most_said = max(OUTLINE_LINES - len(outline), OUTLINE_LINES // 2)
        outline += typical_lines(row.outline, row.outline.timeline, most_said)
    wholes = sorted(passage.whole for passage in passages)
    return Briefing(sorted(times), wholes, sorted(outline), _evidence(recalled, passages))


def _passages(recalled: Recalled, moments: list[list[Sighting]]) -> list[Passage]:
    """Return them by their worth."""
    question, outline = recalled.question, recalled.row.outline
    if question.form == Form.OVERVIEW:
        return _about_the_whole(recalled)
    of_subjects = [
        x for index in range(len(question.subjects)) for x in recalled.passages(index)[:1]
    ]
    passages = [*recalled.passages()[:1], *of_subjects]
    if outline and question.anchor in ("after", "before") and moments[-1]:
        start, end = span_beside(recalled, moments[-1][0])
        beside = [x for x in outline.typical.values() if start <= 1000 * x.start < end]
        nearest_first = beside if question.anchor == "after" else beside[::-1]
        passages += [Passage(0, line) for line in nearest_first[:2]]
    # Each sense has its best among them, since one may score lower throughout.
    for is_written in False, True:
        passages += apart([x for x in recalled.passages() if x.line.is_written == is_written])[:2]
    return apart([*passages, *recalled.passages()])


def _about_the_whole(recalled: Recalled) -> list[Passage]:
    if not (outline := recalled.row.outline):
        return []
    lines = typical_lines(outline, outline.timeline, 3 * FOR_THE_WHOLE * PASSAGES)
    threes = [lines[first : first + 3] for first in range(0, len(lines), 3)]
    return [Passage(1, x[0], after=tuple(_after_a_gap(line) for line in x[1:])) for x in threes]


def _after_a_gap(line: Line) -> Line:
    return line._replace(text=f"[...] {line.text}")


def _times(
    recalled: Recalled, moments: list[list[Sighting]], passages: Sequence[Passage], most: int
) -> list[int]:
    question = recalled.question
    if question.form == Form.OVERVIEW:
        return typical_times(recalled, most)
    if question.latest:
        return best_times(recalled, most)
    wanted = [found[0].frame_ms for found in moments if found]
    if question.anchor and moments[-1]:
        wanted += times_beside(recalled, moments[-1][0], max(most // 2, 1))
    wanted += best_times(recalled, most // 2 if question.has_a_place else 1)
    wanted += [recalled.time_of(x.line) for x in passages[:2] if x.score >= FITS]
    wanted += [found[1].frame_ms for found in moments if found[1:]]
    is_an_action = question.asks_what_is_done or any(map(is_event, question.subjects))
    if is_an_action and not question.anchor:
        wanted += [recalled.time_shown(wanted[0] + x) for x in (-NEIGHBOUR_MS, NEIGHBOUR_MS)]
    for_variety = min(2, most // 4)  # With only a few pictures, none can be spared.
    return with_variety(recalled, list(dict.fromkeys(wanted))[: most - for_variety], most)


def _evidence(recalled: Recalled, passages: Sequence[Passage]) -> list[Span]:
    if recalled.question.form == Form.OVERVIEW:
        return [Span(recalled.row.first_ms / 1000, recalled.end_ms / 1000, 1.0)]
    seen = seen_spans(recalled) if recalled.has_pictures else []
    fitting = [passage for passage in passages if passage.score >= FITS]
    return evidence_of_passages(fitting, seen) if fitting else seen


def seen_spans(recalled: Recalled) -> list[Span]:
    """Return the spans whose frames fit the question best, with their shares."""
    now_ms = int(recalled.state.time_ms[recalled.number])
    if recalled.question.latest:
        return [
            Span(best_times(recalled, recalled.config.most_pictures)[0] / 1000, now_ms / 1000, 1.0)
        ]
    if recalled.question.part:
        start, end = recalled.span_ms()
        return [Span(start / 1000, end / 1000, 1.0)]
    if recalled.names_no_place:
        return [Span(recalled.best_time() / 1000, recalled.best_time() / 1000 + 1, 1.0)]
    assert recalled.state.moments is not None
    return spans_by_relevance(recalled.state.moments, recalled.number, now_ms)
