"""Answers about the whole video, built from its chapters."""

import re
from itertools import pairwise

from ...shared.evidence import MOST_SPANS, Span, span_of_line
from ...text.lines import Line
from ...text.progress import working_on
from ..read.prompts import CAPTION, DESCRIBE
from ..recall.chapter_cuts import Part, is_talk, parts_of, typical_lines
from ..recall.moments import Asked
from ..recall.plans import Plan, by_length, for_the_vlm
from ..recall.timeline import chapters, distance, ends, merged_down_to
from .chapter_titles import heading_text
from .describing import describe, subject_of
from .phrases import quoted, time_text, within_a_sentence

ASKS_FOR_THE_GIST = re.compile(r"\b(?:about$|mostly|mainly|most of|topic|theme|focus|subject)\b")
MOST_SUMMARISED, MOST_TOPICS = 16, 3
SAME_TOPIC = 0.4  # The squared distance between chapters that show the same kind of thing.
# A small VLM's own summary of speech mixes its facts up, so the typical sentences are quoted.
QUOTES = 10  # In all, though each part has at least one.
PICTURES = 8  # Likewise.
SHORTEST_STEP_MS = 10_000  # On average, within a part.


def overview(asked: Asked) -> Plan:
    return topic(asked) if ASKS_FOR_THE_GIST.search(asked.question.words) else summary(asked)


def summary(asked: Asked) -> Plan:
    """List the parts, each after its time: by a talk's own words, or else by what is seen."""
    row = asked.row
    parts = parts_of(row, asked.end_ms, asked.config, MOST_SUMMARISED)
    parts = [step for part in parts for step in _steps_of(part, PICTURES // len(parts))]
    times = [[] if x.speech or x.heading else x.typical_times(1) for x in parts]
    asked.reader.expect(asked.pictures([time for own in times for time in own]))
    items: list[tuple[int, str]] = []
    all_quoted: list[Line] = []
    for done, (part, own_times) in enumerate(zip(parts, times, strict=True)):
        share = (part.end - part.start) / (asked.end_ms - row.first_ms)
        lines = typical_lines(row.outline, part.speech, max(round(QUOTES * share), 1))
        if own_times:
            with working_on("Summing up part", done, len(parts)):
                text = _borne_out(asked, own_times[0])
        else:
            said = " ".join(quoted([line]) for line in lines)
            text = ": ".join(filter(None, [heading_text(part), said]))
        if text and not (items and items[-1][1] == text):
            items.append((part.start, text))
        all_quoted += lines
    if not items:
        return for_the_vlm(asked)
    text = "\n".join(f"{time_text(start)} {text}" for start, text in items)
    return Plan(_evidence(asked, MOST_SUMMARISED, all_quoted), text=text, is_sure=not any(times))


def _borne_out(asked: Asked, time_ms: int) -> str:
    """Return a description of a picture that SigLIP agrees with, or else nothing."""
    (picture,) = asked.pictures([time_ms])
    for request in DESCRIBE, CAPTION:  # A caption names less, so has less to get wrong.
        sentence = describe(asked.reader, [picture], request)
        if asked.reader.fit_of(sentence, picture) >= asked.config.fitted.fits_a_picture:
            return sentence
    return ""


def _steps_of(part: Part, most: int) -> list[Part]:
    """Cut a part that only its pictures tell of. Shown several, a small VLM describes the first."""
    most = min(most, (part.end - part.start) // SHORTEST_STEP_MS)
    if part.speech or part.heading or most < 2 or not part.seen:
        return [part]
    steps = merged_down_to(part.seen, most)
    edges = pairwise([part.start, *(step.start for step in steps[1:]), part.end])
    return [Part(start, end, (step,)) for step, (start, end) in zip(steps, edges, strict=True)]


def topic(asked: Asked) -> Plan:
    """Name what a talk is about, or else what is mostly seen."""
    outline, (start_ms, _) = asked.row.outline, asked.span_ms()
    if outline is None or not is_talk(asked.row, start_ms, asked.end_ms):
        if len(chapters(asked.row.timeline, asked.config.segments)) == 1:
            return summary(asked)
        evidence = _evidence(asked, asked.config.segments, [])
        return Plan(evidence, text=_mostly_seen(asked), is_sure=False)
    lines = typical_lines(outline, outline.timeline, asked.config.most_lines)
    subject = subject_of(asked.reader, lines)
    listing = summary(asked)
    if not subject:
        return listing
    return listing._replace(text=f"The talk is about: {subject}\n{listing.text}", is_sure=False)


def _mostly_seen(asked: Asked) -> str:
    """Chapters that look alike are one topic. Describe the topics that last longest."""
    parts = chapters(asked.row.timeline, asked.config.segments)
    lengths = [end - x.start for x, end in zip(parts, ends(parts, asked.end_ms), strict=True)]
    shares: dict[int, float] = {}  # Of each topic, under its longest chapter.
    for index in sorted(range(len(parts)), key=lambda x: -lengths[x]):
        alike = (x for x in shares if distance(parts[x], parts[index]) < SAME_TOPIC)
        longest = next(alike, index)
        shares[longest] = shares.get(longest, 0) + lengths[index] / sum(lengths)
    ranked = sorted(shares, key=lambda x: -shares[x])
    has_main_topic = shares[ranked[0]] >= 0.5
    sentences = [] if has_main_topic else ["No one thing fills most of it."]
    for index in ranked[: 1 if has_main_topic else MOST_TOPICS]:
        sentence = describe(asked.reader, asked.pictures([parts[index].frame_ms]))
        sentences.append(f"For {shares[index]:.0%} of the video, {within_a_sentence(sentence)}")
    return " ".join(sentences)


def _evidence(asked: Asked, most_chapters: int, lines: list[Line]) -> list[Span]:
    """Return the longest chapters and some of the lines. Each sense has half of the shares."""
    seen = (
        by_length(asked, chapters(asked.row.timeline, most_chapters)) if asked.has_pictures else []
    )
    if not lines:
        return seen
    share = 0.5 if seen else 1
    spans = [Span(start, end, share * score) for start, end, score in seen[: MOST_SPANS - 2]]
    spans += [span_of_line(line, share / len(lines)) for line in lines]
    return sorted(spans[:MOST_SPANS], key=lambda span: -span.score)
