"""Answers about the whole video, built from its chapters."""

import re

from ...shared.evidence import MOST_SPANS, Span, span_of_line
from ...text.lines import Line
from ..recall.chapter_cuts import is_talk, parts_of, typical_lines
from ..recall.moments import Asked
from ..recall.plans import Plan, by_length, for_the_vlm
from ..recall.timeline import chapters, distance, ends
from .chapter_titles import describe, subject_of
from .phrases import quoted, time_text, within_a_sentence

ASKS_FOR_THE_GIST = re.compile(r"\b(?:about$|mostly|mainly|most of|topic|theme|focus|subject)\b")
MOST_SUMMARISED, MOST_TOPICS = 16, 3
SAME_TOPIC = 0.4  # The squared distance between chapters that show the same kind of thing.
# A small VLM's own summary of speech mixes its facts up, so the typical sentences are quoted.
QUOTES, QUOTES_OF_A_PART = 8, 2  # In all, and at least.


def overview(asked: Asked) -> Plan:
    return topic(asked) if ASKS_FOR_THE_GIST.search(asked.question.words) else summary(asked)


def summary(asked: Asked) -> Plan:
    parts = parts_of(asked.row, asked.end_ms, MOST_SUMMARISED)
    if len(parts) == 1 and not parts[0].speech:
        return for_the_vlm(asked)
    asked.reader.expect([part.picture for part in parts if part.picture])
    sentences: list[str] = []
    all_quoted: list[Line] = []
    previous = None
    for part in parts:
        seen = describe(asked.reader, part.picture) if part.picture else previous
        clauses = [within_a_sentence(seen)] if seen and seen != previous else []
        most = max(QUOTES // len(parts), QUOTES_OF_A_PART)
        if lines := typical_lines(asked.row.outline, part.speech, most):
            clauses.append(f"I hear: {' '.join(quoted([line]) for line in lines)}")
        if clauses:
            opening = f"At {time_text(part.start)}" if sentences else "First"
            sentences.append(f"{opening}, {' '.join(clauses)}")
        previous, all_quoted = seen, all_quoted + lines
    return Plan(_evidence(asked, MOST_SUMMARISED, all_quoted), text=" ".join(sentences))


def topic(asked: Asked) -> Plan:
    """Name what a talk is about, and what is mostly seen."""
    outline, (start_ms, _) = asked.row.outline, asked.span_ms()
    if outline is None or not is_talk(asked.row, start_ms, asked.end_ms):
        if len(chapters(asked.row.timeline, asked.config.segments)) == 1:
            return for_the_vlm(asked)
        return Plan(_evidence(asked, asked.config.segments, []), text=_mostly_seen(asked))
    lines = typical_lines(outline, outline.timeline, asked.config.most_lines)
    text = f"The talk is about: {subject_of(asked.reader, lines)}"
    text += f" {_mostly_seen(asked)}" if asked.has_pictures else ""
    return Plan(_evidence(asked, asked.config.segments, lines), text=text)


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
        sentence = describe(asked.reader, asked.row.pictures[parts[index].frame_ms])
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
