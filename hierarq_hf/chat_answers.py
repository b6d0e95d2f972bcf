"""Deciding how a question is answered: from which pictures or, where it can be, by computing.

Given frames and their times, a small VLM invents times and describes things that are not there.
So times, counts, order and absence are worked out from the memory, and it only confirms and
describes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from .chat_chapters import capitalised, describe, titled, within_a_sentence
from .chat_glance import logits
from .chat_look import Looker
from .chat_pictures import Picture
from .chat_presence import Search, Sighting, indefinite, look_for
from .chat_state import HierarQChatState
from .chat_timeline import (
    Segment,
    Timeline,
    chapters,
    distance,
    ends,
    merged_down_to,
    with_frame,
    without_scores,
)
from .chat_wordings import Kind
from .evidence import MOST_SPANS, Span, clock, spans_by_relevance

# What a question takes for granted is there if the VLM alone is this sure of its best picture.
# It is denied only if it fails the whole test by SURELY_NOT.
SURELY_THERE, SURELY_NOT = 2.0, -0.5
MOST_LISTED, MOST_SUMMARISED = 5, 16
SAME_TOPIC = 0.4  # The squared distance between chapters that show the same kind of thing.


class Plan(NamedTuple):
    evidence: list[Span]
    times: list[int]  # Of the pictures that the VLM is shown, in order.
    text: str | None = None  # The answer, if it was computed.


class Answerer:
    """Answers one prompt of a state."""

    def __init__(self, looker: Looker, state: HierarQChatState, number: int) -> None:
        self.looker, self.config, self.state, self.number = looker, looker.config, state, number
        self.row, self.end_ms = state.rows[number], state.end_ms(number)
        self.question = self.row.question
        ids = state.input_ids[number, state.attention_mask[number].bool()]
        self.prompt = looker.tokenizer.decode(ids, clean_up_tokenization_spaces=False)
        self.has_video = looker.markup.picture in self.prompt
        if self.has_video and state.time_ms[number] < 0:
            raise ValueError("No frame has been read. Pass processor(videos=..., text=...).")

    def pictures(self, plan: Plan) -> list[Picture]:
        return [self.row.pictures[time] for time in plan.times]

    def for_the_vlm(self) -> Plan:
        """Choose the pictures that matter."""
        state, number, most = self.state, self.number, self.config.most_pictures
        now_ms = int(state.time_ms[number])
        if not self.has_video:
            return Plan([], [])
        if self.config.plain:
            times = sorted(self.row.pictures)
            return Plan([Span(times[0] / 1000, now_ms / 1000, 1.0)], times)
        if self.question.latest:
            times = [time for time, _ in self._latest()][-most:]
            return Plan([Span(times[0] / 1000, now_ms / 1000, 1.0)], times)
        if self.question.kind in (Kind.SUMMARY, Kind.TOPIC):
            parts = merged_down_to(self.row.timeline, most)
            return Plan(self._by_length(chapters(self.row.timeline)), [x.frame_ms for x in parts])
        slots = sorted(state.slots(number), key=lambda slot: -slot[1])
        good = [time for time, score in slots if score >= slots[0][1] - self.config.picture_margin]
        assert state.moments is not None
        return Plan(spans_by_relevance(state.moments, number, now_ms), sorted(good[:most]))

    def plan(self) -> Plan:
        """Compute the answer if the question is of such a kind, and else leave it to the VLM."""
        if self.config.plain or not (self.config.computed_answers and self.has_video):
            return self.for_the_vlm()
        if self.question.window and 1000 * self.question.window[0] > self.end_ms:
            return Plan([], [], f"The video ends at {_time(self.end_ms)}.")
        ways = {
            Kind.OPEN: self._open,
            Kind.PRESENT: self._present,
            Kind.WHEN_OR_CONTENT: self._when_or_content,
            **dict.fromkeys(
                (Kind.WHEN, Kind.WHEN_GONE, Kind.HOW_LONG, Kind.HOW_OFTEN), self._times
            ),
            **dict.fromkeys(
                (Kind.WHICH_FIRST, Kind.WHICH_LAST, Kind.IS_BEFORE, Kind.IS_AFTER), self._order
            ),
            **dict.fromkeys((Kind.WHAT_AFTER, Kind.WHAT_BEFORE), self._neighbour),
            Kind.SUMMARY: self._summary,
            Kind.TOPIC: self._topic,
            Kind.LENGTH: lambda: Plan(
                [], [], f"{_length(self.end_ms - self.row.timeline[0].start)}."
            ),
        }
        return ways[self.question.kind]()

    def search(self, index: int = 0) -> Search:
        """Return the search for one of the question's subjects, in the part that it is about."""
        subject = self.row.subjects[index]
        timeline, end_ms = subject.timeline, self.end_ms
        is_of_one_moment = self.question.latest or len(timeline) <= 1
        scenes = 1 if is_of_one_moment else self.row.scenes
        if self.question.latest:
            timeline = ()
            for time, glance in self._latest():
                score = float(logits(glance[None], subject.text))
                timeline = with_frame(
                    timeline, time, 1.0, glance.numpy(), score, self.config.segments
                )
        elif self.question.window:
            end_ms = min(end_ms, round(1000 * self.question.window[1]) + self.row.gap_ms)
        name = self.question.subjects[index]
        return Search(self.looker, name, timeline, self.row.pictures, end_ms, scenes)

    def _latest(self) -> list[tuple[int, torch.Tensor]]:
        latest = self.state.latest(self.number)
        # That something was there a second ago doesn't make it there now.
        is_test = self.question.latest == "now" and self.question.kind == Kind.PRESENT
        return latest[-1:] if is_test else latest

    def _not_seen(self, index: int = 0, opening: str = "") -> Plan:
        where = "in this video"
        if self.question.latest or self.question.window:
            where = "now" if self.question.latest == "now" else "in that part of the video"
        return Plan(
            [], [], f"{opening}I don't see {indefinite(self.question.subjects[index])} {where}."
        )

    def _best_slot(self) -> int:
        """Return the time of the frame that best fits the question as a whole."""
        return (
            self.for_the_vlm().times[-1]
            if self.question.latest
            else max(self.state.slots(self.number), key=lambda slot: slot[1])[0]
        )

    def _written(self, index: int = 0) -> list[Sighting]:
        return self.search(index).written([self._best_slot()])

    def _open(self) -> Plan:
        for subject in self.question.subjects:
            best = self.row.pictures[self._best_slot()]
            is_plain = look_for(self.looker, subject, best) >= SURELY_THERE
            if not (is_plain or self.search().first_seen(SURELY_NOT) or self._written()):
                return self._not_seen()
        return self.for_the_vlm()

    def _present(self) -> Plan:
        search, is_brief = self.search(), self.question.is_brief
        if best := search.first_seen() or next(iter(self._written()), None):
            says_when = not (is_brief or self.question.latest)
            return Plan(
                _spans([best]), [], f"Yes, at {_time(best.frame_ms)}." if says_when else "Yes."
            )
        return Plan([], [], "No.") if is_brief else self._not_seen(opening="No, ")

    def _when_or_content(self) -> Plan:
        return self.for_the_vlm() if self._written() else self._times()

    def _seen(self, index: int = 0) -> tuple[list[Sighting], bool]:
        search = self.search(index)
        found, is_complete = search.sightings()
        return found or self._written(index), is_complete

    def _times(self) -> Plan:
        found, is_complete = self._seen()
        if not found:
            return self._not_seen()
        kind, ordinal, at_least = (
            self.question.kind,
            self.question.ordinal,
            "" if is_complete else "at least ",
        )
        if ordinal is not None:
            if ordinal >= len(found):
                return Plan(
                    _spans(found), [], f"I see that only {_count(len(found))}: {_ranges(found)}."
                )
            found, at_least = [found[ordinal]], ""
        if kind == Kind.HOW_OFTEN:
            text = f"{at_least}{_count(len(found))}: {_ranges(found)}"
        elif kind == Kind.HOW_LONG:
            total = _length(sum(x.end - x.start for x in found))
            text = f"{at_least}{total}{' in all' if len(found) > 1 else ''}: {_ranges(found)}"
        elif kind == Kind.WHEN_GONE:
            gone = [f"at {_time(x.end)}" for x in found if x.end < self.end_ms]
            text = _listed(gone) if gone else f"it is still there at the end, {_time(self.end_ms)}"
        else:
            text = _ranges(found)
        return Plan(_spans(found), [], f"{capitalised(text)}.")

    def _order(self) -> Plan:
        firsts = []
        for index, name in enumerate(self.question.subjects):
            if not (found := self._seen(index)[0]):
                is_yes_or_no = self.question.kind in (Kind.IS_BEFORE, Kind.IS_AFTER)
                return self._not_seen(index, "No, " if is_yes_or_no else "")
            firsts.append((found[0], name))
        (earlier, earlier_name), (later, later_name) = sorted(firsts)
        evidence = _spans([earlier, later])
        is_yes = {
            Kind.IS_BEFORE: firsts[0][0].start < firsts[1][0].start,
            Kind.IS_AFTER: firsts[0][0].start > firsts[1][0].start,
        }.get(self.question.kind)
        if earlier.start == later.start:
            text = f"they appear together, at {_time(earlier.start)}."
        else:
            text = f"first {earlier_name}, at {_time(earlier.start)}, "
            text += f"and then {later_name}, at {_time(later.start)}."
        if is_yes is None:
            return Plan(evidence, [], capitalised(text))
        word = "Yes" if is_yes else "No"
        return Plan(evidence, [], f"{word}." if self.question.is_brief else f"{word}: {text}")

    def _neighbour(self) -> Plan:
        """Describe the scene after, or before, the one that best shows the subject."""
        if not (found := self._seen()[0]):
            return self._not_seen()
        best = max(found, key=lambda x: x.margin)
        scenes = chapters(without_scores(self.row.subjects[0].timeline), self.config.segments)
        spans = list(zip(scenes, ends(scenes, self.end_ms), strict=True))
        if self.question.kind == Kind.WHAT_AFTER:
            beside, edge = (
                [x for x in spans if x[0].start >= best.end - 1000 and x[0].start > best.frame_ms][
                    :1
                ],
                "ends",
            )
        else:
            beside, edge = (
                [x for x in spans if x[1] <= best.start + 1000 and x[1] <= best.frame_ms][-1:],
                "begins",
            )
        if not beside:
            if len(scenes) == 1:  # It is about what happens within the scene.
                return self.for_the_vlm()
            return Plan(_spans([best]), [], f"Nothing else: the video {edge} with that scene.")
        ((scene, end),) = beside
        sentence = describe(self.looker, self.row.pictures[scene.frame_ms])
        evidence = [Span(scene.start / 1000, end / 1000, 1.0)]
        return Plan(evidence, [], f"At {_time(scene.start)}, {within_a_sentence(sentence)}")

    def _summary(self) -> Plan:
        parts = chapters(self.row.timeline, MOST_SUMMARISED)
        if len(parts) == 1:
            return self.for_the_vlm()
        sentences: list[str] = []
        said = None
        for start, _, title in titled(self.looker, parts, self.row.pictures, self.end_ms):
            opening = f"At {_time(1000 * start)}" if sentences else "First"
            if title != said:
                sentences.append(f"{opening}, {within_a_sentence(said := title)}")
        return Plan(self._by_length(parts), [], " ".join(sentences))

    def _topic(self) -> Plan:
        """Chapters that look alike are one topic. Describe the topics that last longest."""
        parts = chapters(self.row.timeline, self.config.segments)
        if len(parts) == 1:
            return self.for_the_vlm()
        lengths = [
            end - part.start for part, end in zip(parts, ends(parts, self.end_ms), strict=True)
        ]
        topics: dict[int, int] = {}  # A topic's longest chapter, and the length of all of them.
        for index in sorted(range(len(parts)), key=lambda x: -lengths[x]):
            alike = (x for x in topics if distance(parts[x], parts[index]) < SAME_TOPIC)
            first = next(alike, index)
            topics[first] = topics.get(first, 0) + lengths[index]
        longest = sorted(topics, key=lambda x: -topics[x])
        is_main = topics[longest[0]] >= sum(lengths) / 2
        sentences = []
        for index in longest[: 1 if is_main else 3]:
            sentence = describe(self.looker, self.row.pictures[parts[index].frame_ms])
            share = topics[index] / sum(lengths)
            sentences.append(f"For {share:.0%} of the video, {within_a_sentence(sentence)}")
        opening = [] if is_main else ["No one thing fills most of it."]
        return Plan(self._by_length(parts), [], " ".join([*opening, *sentences]))

    def _by_length(self, parts: Timeline) -> list[Span]:
        total = self.end_ms - parts[0].start
        pairs: list[tuple[Segment, int]] = list(zip(parts, ends(parts, self.end_ms), strict=True))
        spans = [Span(x.start / 1000, end / 1000, (end - x.start) / total) for x, end in pairs]
        return sorted(spans, key=lambda span: -span.score)[:MOST_SPANS]


def _spans(sightings: Sequence[Sighting]) -> list[Span]:
    """Return evidence: the best few, with their shares of it."""
    best = sorted(sightings, key=lambda x: -x.margin)[:MOST_SPANS]
    shares = torch.tensor([x.margin for x in best]).softmax(0).tolist()
    return [
        Span(x.start / 1000, x.end / 1000, share) for x, share in zip(best, shares, strict=True)
    ]


def _time(milliseconds: float) -> str:
    return clock(milliseconds // 1000)


def _length(milliseconds: int) -> str:
    seconds = max(round(milliseconds / 1000), 1)
    text = f"{seconds} second{'s' if seconds > 1 else ''}"
    return text if seconds < 120 else f"{text} (about {round(seconds / 60)} minutes)"


def _count(number: int) -> str:
    return f"{number} time{'s' if number > 1 else ''}"


def _ranges(sightings: Sequence[Sighting]) -> str:
    return _listed(
        [f"from {_time(x.start)} to {_time(max(x.end, x.start + 1000))}" for x in sightings]
    )


def _listed(items: list[str]) -> str:
    if len(items) > MOST_LISTED + 1:
        items = [*items[:MOST_LISTED], f"{len(items) - MOST_LISTED} more times"]
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
