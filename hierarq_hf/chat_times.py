"""Answers about time: when, how long, how often, in which order, and what comes next."""

from collections.abc import Sequence

from .chat_chapters import capitalised, describe_scene, within_a_sentence
from .chat_plans import Asked, Plan, evidence_of, time_text
from .chat_presence import Sighting
from .chat_timeline import chapters, ends, without_scores
from .chat_wordings import Kind
from .evidence import Span

MOST_LISTED = 5
OVERLAP_MS = 1000  # A sighting may reach this far into the scene beside it.
SCENE_PICTURES = 3


def times(asked: Asked) -> Plan:
    """When, how long and how often."""
    found, is_complete = asked.seen_or_written()
    if not found:
        return asked.not_seen()
    kind, ordinal = asked.question.kind, asked.question.ordinal
    if ordinal is not None:
        if ordinal >= len(found):
            text = f"I see that only {_count(len(found))}: {_ranges(found)}."
            return Plan(evidence_of(found), text=text)
        found, is_complete = [found[ordinal]], True
    at_least = "" if is_complete else "at least "
    if kind == Kind.HOW_OFTEN:
        text = f"{at_least}{_count(len(found))}: {_ranges(found)}"
    elif kind == Kind.HOW_LONG:
        total = _length(sum(x.end - x.start for x in found))
        text = f"{at_least}{total}{' in all' if len(found) > 1 else ''}: {_ranges(found)}"
    elif kind == Kind.WHEN_GONE:
        gone = [f"at {time_text(x.end)}" for x in found if x.end < asked.end_ms]
        text = _listed(gone) if gone else f"it is still there at the end, {time_text(asked.end_ms)}"
    else:
        text = _ranges(found)
    return Plan(evidence_of(found), text=f"{capitalised(text)}.")


def order(asked: Asked) -> Plan:
    """Compare when two things are first seen. The answer names the earlier one first."""
    question, firsts = asked.question, []
    is_yes_or_no = question.kind in (Kind.IS_BEFORE, Kind.IS_AFTER)
    for index in range(2):
        if not (found := asked.seen_or_written(index).found):
            return asked.not_seen(index, "No, " if is_yes_or_no else "")
        firsts.append(found[0])
    one, other = (sighting.start for sighting in firsts)
    if one == other:
        text = f"they appear together, at {time_text(one)}."
    else:
        in_order = sorted(zip((one, other), question.subjects, strict=True))
        earlier, later = (f"{name}, at {time_text(start)}" for start, name in in_order)
        text = f"first {earlier}, and then {later}."
    if not is_yes_or_no:
        return Plan(evidence_of(firsts), text=capitalised(text))
    word = "Yes" if (one < other if question.kind == Kind.IS_BEFORE else one > other) else "No"
    return Plan(evidence_of(firsts), text=f"{word}." if question.is_brief else f"{word}: {text}")


def neighbour(asked: Asked) -> Plan:
    """Describe the scene after, or before, the one that best shows the subject."""
    if not (found := asked.seen_or_written().found):
        return asked.not_seen()
    best = max(found, key=lambda x: x.margin)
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
        text = f"Nothing else: the video {'ends' if is_after else 'begins'} with that scene."
        return Plan(evidence_of([best]), text=text)
    start, end = beside[0]
    segments = *asked.row.timeline, *asked.row.subjects[0].timeline
    inside = sorted({x.frame_ms for x in segments if start <= x.frame_ms < end})
    middles = [
        (2 * part + 1) * len(inside) // (2 * SCENE_PICTURES) for part in range(SCENE_PICTURES)
    ]
    sentence = describe_scene(asked.looker, asked.pictures(sorted({inside[x] for x in middles})))
    text = f"At {time_text(start)}, {within_a_sentence(sentence)}"
    return Plan([Span(start / 1000, end / 1000, 1.0)], text=text)


def video_length(asked: Asked) -> Plan:
    return Plan([], text=f"{_length(asked.end_ms - asked.row.timeline[0].start)}.")


def _length(milliseconds: int) -> str:
    seconds = max(round(milliseconds / 1000), 1)
    text = f"{seconds} second{'s' if seconds > 1 else ''}"
    return text if seconds < 120 else f"{text} (about {round(seconds / 60)} minutes)"


def _count(number: int) -> str:
    return f"{number} time{'s' if number > 1 else ''}"


def _ranges(sightings: Sequence[Sighting]) -> str:
    pairs = [(x.start, max(x.end, x.start + 1000)) for x in sightings]
    return _listed([f"from {time_text(start)} to {time_text(end)}" for start, end in pairs])


def _listed(items: list[str]) -> str:
    if len(items) > MOST_LISTED + 1:
        items = [*items[:MOST_LISTED], f"{len(items) - MOST_LISTED} more times"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
