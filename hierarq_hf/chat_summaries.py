"""Answers about the whole video, built from its chapters."""

from .chat_chapters import DESCRIBE, describe, titled
from .chat_phrases import time_text, within_a_sentence
from .chat_plans import Asked, Plan
from .chat_timeline import chapters, distance, ends

MOST_SUMMARISED, MOST_TOPICS = 16, 3
SAME_TOPIC = 0.4  # The squared distance between chapters that show the same kind of thing.


def summary(asked: Asked) -> Plan:
    parts = chapters(asked.row.timeline, MOST_SUMMARISED)
    if len(parts) == 1:
        return asked.for_the_vlm()
    sentences: list[str] = []
    previous = None
    for start, _, title in titled(asked.looker, parts, asked.row.pictures, asked.end_ms, DESCRIBE):
        if title != previous:
            opening = f"At {time_text(1000 * start)}" if sentences else "First"
            sentences.append(f"{opening}, {within_a_sentence(title)}")
        previous = title
    return Plan(asked.by_length(parts), text=" ".join(sentences))


def topic(asked: Asked) -> Plan:
    """Chapters that look alike are one topic. Describe the topics that last longest."""
    parts = chapters(asked.row.timeline, asked.config.segments)
    if len(parts) == 1:
        return asked.for_the_vlm()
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
        sentence = describe(asked.looker, asked.row.pictures[parts[index].frame_ms])
        sentences.append(f"For {shares[index]:.0%} of the video, {within_a_sentence(sentence)}")
    return Plan(asked.by_length(parts), text=" ".join(sentences))
