"""Answers about time: when, how long, how often, in which order, and what comes next."""

import re
from collections.abc import Sequence

from ...questions.forms import Form
from ...questions.recognising import Question
from ...questions.subjects import is_event
from ...shared.evidence import Span, span_of_line
from ...text.lines import Line
from ...text.matching import key_words, share_in
from ...text.times import seconds_on_clock
from ...video.reading import check_video
from ..recall.chapter_cuts import headings_of
from ..recall.choosing_pictures import span_beside, spread
from ..recall.moments import Asked, chosen_of, evidence_of, is_sure_of, locate, mentions
from ..recall.passages import Passage
from ..recall.plans import Plan, beside, for_the_vlm
from ..recall.presence import Sighting, clearest
from ..recall.timeline import chapters, ends, without_scores
from .about_speech import where_worded
from .describing import describe
from .phrases import (
    capitalised,
    cited,
    count_text,
    length_text,
    listed,
    not_seen,
    ranges_text,
    time_text,
    within_a_sentence,
)

SCENE_PICTURES = 3
CITATION = re.compile(r'\b[Aa]t (?P<time>\d+(?::\d\d)+)(?:, on screen)?: [^"]*"(?P<words>[^"]+)')
MAY_BE_OTHERS = "It appears more often than I could check."
# Beside its anchor, such a question names nothing to look for.
WHAT_NEXT = re.compile(
    r"(?:what|who|which)(?: (?:scene|shot|part|topic|section|example|slide|thing|is|was|the|next"
    r"|comes?|happens?|happened|shown|seen|appears?|on screen|do|does|we|they|he|she|see|show"
    r"|talk|about|discuss|cover|explain))*(?: (?:after|before|once|follows|precedes) .+|$)"
)


def times(asked: Asked) -> Plan:
    """When, how long and how often."""
    question, (found, is_complete) = asked.question, locate(asked)
    if question.anchor and (anchors := locate(asked, 1).found):
        anchor = chosen_of(anchors, None).start
        found = [x for x in found if (x.start > anchor) == (question.anchor == "after")]
    if not found:
        return Plan([], text=not_seen(question))
    if found[0].line and question.form == Form.TIME and not question.asks_when_it_ends:
        return _answer(asked, where_worded(found, question.ordinal), found)
    if (ordinal := question.ordinal) is not None and ordinal >= len(found):
        only = f"I see that only {count_text(len(found))}: {ranges_text(found)}."
        return _answer(asked, only, found)
    found = found if ordinal is None else [found[ordinal]]
    is_a_sum = question.form != Form.TIME and ordinal is None
    at_least = "at least " if is_a_sum and not is_complete else ""
    if question.form == Form.COUNT:
        text = f"{at_least}{count_text(len(found))}: {ranges_text(found)}."
    elif question.form == Form.LENGTH:
        total = length_text(sum(x.end - x.start for x in found))
        text = f"{at_least}{total}{' in all' if len(found) > 1 else ''}: {ranges_text(found)}."
    elif question.asks_when_it_ends:
        _, end_ms = asked.span_ms()
        gone = [f"at {time_text(x.end)}" for x in found if x.end < end_ms]
        text = f"{listed(gone)}." if gone else f"it is still there at {time_text(end_ms - 1)}."
    elif is_event(question.subjects[0]):
        text = _when_it_happens(question, found)
    else:
        text = f"{ranges_text(found)}."
    is_all = is_complete or is_a_sum or ordinal == 0
    return _answer(asked, text if is_all else f"{text} {MAY_BE_OTHERS}", found)


def _when_it_happens(question: Question, found: Sequence[Sighting]) -> str:
    """An action's stretch has soft edges, so its best frame comes first."""
    best = chosen_of(found, None)
    others = [x for x in found if x != best]
    also = f" Perhaps also {ranges_text(others)}." if others else ""
    if re.search(r"\b(?:start|begin)", question.words) or best.frame_ms - best.start < 2000:
        return f"{ranges_text([best])}.{also}"
    return f"at {time_text(best.frame_ms)}, in the stretch {ranges_text([best])}.{also}"


def time_of_the_last_answer(asked: Asked) -> Plan:
    """Answer "When?" after a question that named nothing to find. The focus has its answer."""
    if line := _line_cited_in(asked.question.focus, asked.passages()):
        spans, is_sure = [span_of_line(line, 1.0)], True
    else:
        spans, is_sure = for_the_vlm(asked).evidence[:1], False
    if not spans:
        return Plan([], text="I can't tell when that is.", is_sure=False)
    when = ranges_text([(1000 * spans[0].start, 1000 * spans[0].end)])
    return Plan(spans, text=capitalised(f"{when}."), is_sure=is_sure)


def _line_cited_in(answer: str, passages: Sequence[Passage]) -> Line | None:
    """Of the lines at the time of its first quotation, return the one that is most like that."""
    if not (citing := CITATION.search(answer)):
        return None
    lines = [line for passage in passages for line in passage.lines]
    then, words = seconds_on_clock(citing["time"]), key_words(citing["words"])
    shares = {x: share_in(words, x.text) for x in lines if int(x.start) <= then < x.end}
    return max(filter(shares.get, shares), key=shares.__getitem__, default=None)


def order(asked: Asked) -> Plan:
    """Compare when two things come. The answer names the earlier one first."""
    question, found = asked.question, []
    is_yes_or_no = question.form == Form.YES_NO
    for index in range(2):
        found.append(locate(asked, index).found)
        if not found[index]:
            return Plan([], text=("No, " if is_yes_or_no else "") + not_seen(question, index))
    # A talk names its topics in passing, so there the likeliest line counts, and not the first.
    one, other = (
        chosen_of(clearest(x, asked.config.fitted), None if x[0].line else question.ordinal or 0)
        for x in found
    )
    if question.anchor == "after":  # Any appearance after the other's first is a yes.
        one = next((x for x in found[0] if x.start > other.start and not x.line), one)
    if one.start == other.start:
        text = f"they appear together, at {time_text(one.start)}."
    else:
        in_order = sorted(zip((one.start, other.start), question.subjects, strict=True))
        earlier, later = (f"{name}, at {time_text(start)}" for start, name in in_order)
        text = f"first {earlier}, and then {later}."
    if is_yes_or_no:
        is_yes = one.start != other.start and (one.start > other.start) == (
            question.anchor == "after"
        )
        word = "Yes" if is_yes else "No"
        text = f"{word}." if question.is_brief else f"{word}: {text}"
    elif re.search("before or after|after or before", question.words) and one.start != other.start:
        text = f"{'before' if one.start < other.start else 'after'}: {text}"
    return _answer(asked, text, [one], [other])


def beside_the_anchor(asked: Asked) -> Plan:
    """Find the anchor's moment, and answer from what lies after it, before it or at it."""
    question, found = asked.question, locate(asked).found
    asks_what_next = question.anchor != "when" and WHAT_NEXT.match(question.words)
    if not found:
        is_a_thing = asks_what_next and not is_event(question.subjects[0])
        return Plan([], text=not_seen(question)) if is_a_thing else for_the_vlm(asked)
    if question.ordinal is not None and question.ordinal >= len(found):
        return times(asked)  # It says how often the subject is seen.
    moment = chosen_of(found, question.ordinal)
    if asks_what_next and (line := _next_on_screen(asked)):
        return Plan([span_of_line(line, 1.0)], text=capitalised(cited(line)))
    if asks_what_next and not moment.line:
        return _next_scene(asked, moment)
    return beside(asked, moment)


def _next_on_screen(asked: Asked) -> Line | None:
    """Return the title that follows the anchor's, or the point that follows it in a list."""
    written = [x.line for x in mentions(asked) if x.line and x.line.is_written]
    if not written:
        return None
    anchor, is_after = written[0], asked.question.anchor == "after"
    if anchor.is_heading:
        lines = [x for x in headings_of(asked.row, asked.end_ms) if x.text != anchor.text]
    else:
        passage = next(x for x in asked.passages(0) if x.line == anchor)
        lines = [*passage.before, *passage.after]
    later = [line for line in lines if line.start > anchor.start]
    earlier = [line for line in reversed(lines) if line.start < anchor.start]
    return next(iter(later if is_after else earlier), None)


def _next_scene(asked: Asked, moment: Sighting) -> Plan:
    """Describe the scene after, or before, a moment."""
    scenes = chapters(without_scores(asked.row.subjects[0].timeline), asked.config.segments)
    spans = list(zip((x.start for x in scenes), ends(scenes, asked.end_ms), strict=True))
    earliest, latest = span_beside(asked, moment)
    if is_after := asked.question.anchor == "after":
        others = [(start, end) for start, end in spans if start >= earliest]
    else:
        others = [(start, end) for start, end in reversed(spans) if end <= latest]
    is_at_the_edge = moment.end >= asked.end_ms if is_after else moment.start <= asked.row.first_ms
    if (
        not others
        and is_at_the_edge
        and len(scenes) > 1
        and not is_event(asked.question.subjects[0])
    ):
        edge = "ends" if is_after else "begins"
        return _answer(asked, f"Nothing else: the video {edge} with that scene.", [moment])
    if not others:  # It is about what changes within the scene.
        return beside(asked, moment)
    start, end = others[0]
    segments = *asked.row.timeline, *asked.row.subjects[0].timeline
    inside = sorted({x.frame_ms for x in segments if start <= x.frame_ms < end})
    sentence = describe(asked.reader, asked.pictures(spread(inside, SCENE_PICTURES)))
    plan = _answer(asked, f"At {time_text(start)}, {within_a_sentence(sentence)}", [moment])
    return plan._replace(evidence=[Span(start / 1000, end / 1000, 1.0)], is_sure=False)


def video_length(asked: Asked) -> Plan:
    """A file knows its length, however little of it was read."""
    if not asked.has_pictures:
        return Plan([], text=f"The speech ends at {time_text(asked.end_ms)}.")
    clips = {picture.clip for picture in asked.row.pictures.values()}
    clip = clips.pop() if len(clips) == 1 else None
    seconds = check_video(clip.path, fps=clip.sampling.fps) if clip else None
    start, end = asked.span_ms()
    return Plan([], text=f"{length_text(1000 * seconds if seconds else end - start)}.")


def _answer(asked: Asked, text: str, *of_each_subject: Sequence[Sighting]) -> Plan:
    """Return a text that rests on these sightings. It is as sure as the least sure of them."""
    bests = [max(sightings, key=lambda x: x.margin) for sightings in of_each_subject]
    is_sure = all(is_sure_of(asked, index, best) for index, best in enumerate(bests))
    evidence = evidence_of([x for sightings in of_each_subject for x in sightings])
    return Plan(evidence, text=capitalised(text), is_sure=is_sure)
