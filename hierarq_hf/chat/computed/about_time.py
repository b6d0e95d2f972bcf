"""Answers about time: when, how long, how often, in which order, and what comes next."""

from collections.abc import Sequence

from ...questions.wordings import Kind
from ...shared.evidence import Span
from ...video.reading import check_video
from ..recall.choosing_pictures import Asked, Plan, evidence_of, spread
from ..recall.presence import Sighting
from ..recall.timeline import chapters, ends, without_scores
from .chapter_titles import describe_scene
from .phrases import (
    capitalised,
    count_text,
    length_text,
    listed,
    not_seen,
    ranges_text,
    time_text,
    unsure,
    within_a_sentence,
)

OVERLAP_MS = 1000  # A sighting may reach this far into the scene beside it.
SCENE_PICTURES = 3
MAY_BE_OTHERS = "It appears more often than I could check."


def times(asked: Asked) -> Plan:
    """When, how long and how often."""
    found, is_complete = asked.seen_or_written()
    kind, ordinal = asked.question.kind, asked.question.ordinal
    if not found:
        return Plan([], text=not_seen(asked.question))
    if ordinal is not None and ordinal >= len(found):
        return _answer(
            asked, f"I see that only {count_text(len(found))}: {ranges_text(found)}.", found
        )
    if ordinal is not None:
        found = [found[ordinal]]
    is_a_sum = kind in (Kind.HOW_OFTEN, Kind.HOW_LONG) and ordinal is None
    at_least = "at least " if is_a_sum and not is_complete else ""
    if kind == Kind.HOW_OFTEN:
        text = f"{at_least}{count_text(len(found))}: {ranges_text(found)}."
    elif kind == Kind.HOW_LONG:
        total = length_text(sum(x.end - x.start for x in found))
        text = f"{at_least}{total}{' in all' if len(found) > 1 else ''}: {ranges_text(found)}."
    elif kind == Kind.WHEN_GONE:
        _, end_ms = asked.span_ms()
        gone = [f"at {time_text(x.end)}" for x in found if x.end < end_ms]
        text = f"{listed(gone)}." if gone else f"it is still there at {time_text(end_ms - 1)}."
    else:
        text = f"{ranges_text(found)}."
    return _answer(asked, text if is_complete or is_a_sum else f"{text} {MAY_BE_OTHERS}", found)


def order(asked: Asked) -> Plan:
    """Compare when two things are seen. The answer names the earlier one first."""
    question, found = asked.question, []
    is_yes_or_no = question.kind in (Kind.IS_BEFORE, Kind.IS_AFTER)
    for index in range(2):
        found.append(asked.seen_or_written(index).found)
        if not found[index]:
            return Plan([], text=("No, " if is_yes_or_no else "") + not_seen(question, index))
    one, other = (x[-1 if question.kind == Kind.WHICH_LAST else 0] for x in found)
    if question.kind == Kind.IS_AFTER:  # Any appearance after the other's first is a yes.
        one = next((x for x in found[0] if x.start > other.start), one)
    if one.start == other.start:
        text = f"they appear together, at {time_text(one.start)}."
    else:
        in_order = sorted(zip((one.start, other.start), question.subjects, strict=True))
        earlier, later = (f"{name}, at {time_text(start)}" for start, name in in_order)
        text = f"first {earlier}, and then {later}."
    if is_yes_or_no:
        is_yes = (
            one.start < other.start if question.kind == Kind.IS_BEFORE else one.start > other.start
        )
        word = "Yes" if is_yes else "No"
        text = f"{word}." if question.is_brief else f"{word}: {text}"
    return _answer(asked, text, [one], [other])


def neighbour(asked: Asked) -> Plan:
    """Describe the scene after, or before, the one that best shows the subject."""
    found, ordinal = asked.seen_or_written().found, asked.question.ordinal
    if not found:
        return Plan([], text=not_seen(asked.question))
    if ordinal is not None and ordinal >= len(found):
        return times(asked)  # It says how often the subject is seen.
    best = max(found, key=lambda x: x.margin) if ordinal is None else found[ordinal]
    scenes = chapters(without_scores(asked.row.subjects[0].timeline), asked.config.segments)
    if len(scenes) == 1:  # It is about what happens within the scene.
        return asked.for_the_vlm()
    spans = list(zip((x.start for x in scenes), ends(scenes, asked.end_ms), strict=True))
    if is_after := asked.question.kind == Kind.WHAT_AFTER:
        earliest = max(best.end - OVERLAP_MS, best.frame_ms + 1)
        beside = [(start, end) for start, end in spans if start >= earliest]
    else:
        latest = min(best.start + OVERLAP_MS, best.frame_ms)
        beside = [(start, end) for start, end in reversed(spans) if end <= latest]
    if not beside:
        edge = "ends" if is_after else "begins"
        return _answer(asked, f"Nothing else: the video {edge} with that scene.", [best])
    start, end = beside[0]
    segments = *asked.row.timeline, *asked.row.subjects[0].timeline
    inside = sorted({x.frame_ms for x in segments if start <= x.frame_ms < end})
    sentence = describe_scene(asked.looker, asked.pictures(spread(inside, SCENE_PICTURES)))
    plan = _answer(asked, f"At {time_text(start)}, {within_a_sentence(sentence)}", [best])
    return plan._replace(evidence=[Span(start / 1000, end / 1000, 1.0)])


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
    """Return a text that rests on these sightings, and own up to those that failed the test."""
    for subject, sightings in zip(asked.question.subjects, of_each_subject, strict=True):
        if max(x.margin for x in sightings) < 0 and not asked.question.is_brief:
            text = f"{text} {unsure(subject)}"
    evidence = evidence_of([x for sightings in of_each_subject for x in sightings])
    return Plan(evidence, text=capitalised(text))
