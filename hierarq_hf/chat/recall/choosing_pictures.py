"""One prompt of a state, ready to be answered: the pictures it is shown, and what it looks for."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...questions.wordings import ABOUT_SOUND, Kind
from ...shared.evidence import MOST_SPANS, Span, spans_by_relevance
from ...text.lines import Line
from ...video.errors import no_footage
from ..read.chat_template import defused
from ..read.prompts import told
from ..read.vlm import Looker
from ..record.glances import logits
from ..record.pictures import Picture
from .choosing_lines import evidence_heard, least_score, lines_to_read
from .presence import Search, Sighting, Sightings
from .speech_memory import Passage
from .state import HierarQChatState
from .timeline import Timeline, chapters, ends, merged_down_to, with_frame, without_blanks

LATEST_SECONDS = 20  # Of speech, that a question about "now" or "the end" takes in.


class Plan(NamedTuple):
    """How a prompt is answered: by the VLM from some pictures, or with a text that was computed."""

    evidence: list[Span]
    times: Sequence[int] = ()  # Of the pictures, in order.
    text: str | None = None
    lines: Sequence[Line] = ()  # Of speech, which the VLM reads beside the pictures.


class Asked:
    def __init__(self, looker: Looker, state: HierarQChatState, number: int) -> None:
        self.looker, self.config, self.state, self.number = looker, looker.config, state, number
        self.row, self.end_ms = state.rows[number], state.end_ms(number)
        self.prompt, self.question = self.row.prompt, self.row.question
        self.has_video = looker.markup.picture in self.prompt
        self.has_pictures = bool(state.time_ms[number] >= 0)
        self.has_speech = bool(self.row.outline and self.row.outline.latest)
        # Only then can it be said that a thing was not said.
        self.has_heard_all = self.row.outline is not None and not self.row.outline.has_gaps
        if self.has_video and not self.has_pictures and not self.has_speech:
            if self.row.outline is None:
                raise ValueError("No frame has been read. Pass processor(videos=..., text=...).")
            if self.question.kind not in ABOUT_SOUND:
                raise no_footage(self.row.outline.file, self.row.outline.has_gaps)

    def pictures(self, times: Sequence[int]) -> list[Picture]:
        return [self.row.pictures[time] for time in times]

    def shown(self, plan: Plan, prompt: str | None = None) -> tuple[str, list[Picture]]:
        """Return the prompt and the pictures that the VLM gets."""
        prompt = prompt or self.prompt
        if plan.lines:
            words = defused(told(plan.lines), self.looker.tokenizer)
            prompt = self.looker.markup.with_words_after_the_video(prompt, words)
        return prompt, self.pictures(plan.times)

    def for_the_vlm(self) -> Plan:
        """Choose the pictures, and the lines of speech, that matter."""
        if not self.has_video:
            return Plan([])
        seen = self._by_sight() if self.has_pictures else Plan([])
        if not (passages := self.fitting_passages()):
            return seen
        lines = lines_to_read(passages, self.config.most_lines)
        read = [passage for passage in passages if passage.line in lines]
        if self.has_pictures and self.question.asks_to_hear:
            # "What is on the slide when she mentions the budget?" No glance can tell when that is.
            seen = self._on_screen_during(passages[0].line)
        return Plan(evidence_heard(read, seen.evidence), seen.times, lines=lines)

    def _on_screen_during(self, line: Line) -> Plan:
        timeline, middle_ms = self.row.timeline, 500 * (line.start + line.end)
        index = max(bisect_right(timeline, middle_ms, key=lambda segment: segment.start) - 1, 0)
        segment, end_ms = timeline[index], ends(timeline, self.end_ms)[index]
        return Plan([Span(segment.start / 1000, end_ms / 1000, 1.0)], [segment.frame_ms])

    def passages(self) -> list[Passage]:
        """Return what was heard in the part that the question is about, best first."""
        passages = self.row.heard.passages
        if not (passages and (self.question.part or self.question.latest)):
            return list(passages)
        start, end = (milliseconds / 1000 for milliseconds in self.span_ms())
        if self.question.latest:
            start = end - LATEST_SECONDS
        return [x for x in passages if x.line.end > start and x.line.start < end]

    def fitting_passages(self) -> list[Passage]:
        """Return the passages that are likelier to help than to mislead."""
        if not (self.row.outline and (passages := self.passages())) or self.config.plain:
            return []
        best_glance = (
            max(x for _, x in self.state.slots(self.number)) if self.has_pictures else None
        )
        least = least_score(self.question, best_glance, self.row.outline.sentences)
        return passages if passages[0].score >= least else []

    def _by_sight(self) -> Plan:
        now_ms, most = int(self.state.time_ms[self.number]), self.config.most_pictures
        if self.config.plain or self.question.latest:
            latest = [time for time, _ in self._latest()][-most:]
            times = sorted(self.row.pictures) if self.config.plain else latest
            return Plan([Span(times[0] / 1000, now_ms / 1000, 1.0)], times)
        if self.question.kind in (Kind.SUMMARY, Kind.TOPIC):
            times = [
                part.frame_ms for part in merged_down_to(without_blanks(self.row.timeline), most)
            ]
            return Plan(self.by_length(chapters(self.row.timeline)), times)
        if self.question.part:  # The bank did not know where that would be.
            start, end = self.span_ms()
            inside = [x.frame_ms for x in without_blanks(self._within(self.row.timeline))]
            return Plan([Span(start / 1000, end / 1000, 1.0)], spread(inside, most))
        slots = sorted(self.state.slots(self.number), key=lambda slot: -slot[1])
        least = slots[0][1] - self.config.picture_margin
        times = [time for time, score in slots[:most] if score >= least]
        assert self.state.moments is not None
        return Plan(spans_by_relevance(self.state.moments, self.number, now_ms), sorted(times))

    def span_ms(self) -> tuple[int, int]:
        """Return the start and end of what was read, or of the part of it that is asked about."""
        start, end = self.row.first_ms, self.end_ms
        if self.question.window:
            first, last = (round(1000 * seconds) for seconds in self.question.window)
            if last == 0:  # "The beginning" reaches to the first frame that is not blank.
                last = next((x.start for x in self.row.timeline if not x.is_blank), 0)
            return max(first, start), min(max(last, start) + 1000, end)
        if self.question.part:
            first, last = (
                round(end + 1000 * x if x < 0 else start + x * (end - start))
                for x in self.question.part
            )
            return max(first, start), last
        return start, end

    def _within(self, timeline: Timeline) -> Timeline:
        start, end = self.span_ms()
        pairs = zip(timeline, ends(timeline, self.end_ms), strict=True)
        return tuple(x for x, until in pairs if x.start < end and until > start) or timeline[-1:]

    def best_time(self) -> int:
        """Return the time of the frame that best fits the question as a whole."""
        if self.question.latest:
            return self._latest()[-1][0]
        return max(self.state.slots(self.number), key=lambda slot: slot[1])[0]

    def search(self, index: int = 0) -> Search:
        """Return the search for one of the question's subjects, in the part that it is about."""
        subject = self.row.subjects[index]
        timeline, end_ms, scenes = subject.timeline, self.end_ms, self.row.scenes
        if self.question.latest:
            timeline, scenes = (), 1
            for time, glance in self._latest():
                score, most = float(logits(glance[None], subject.text)), self.config.segments
                timeline = with_frame(timeline, time, 1.0, glance.numpy(), score, most)
        elif self.question.window or self.question.part:
            timeline = self._within(timeline)
            end_ms = max(self.span_ms()[1], timeline[-1].start + 1000)
            scenes = min(scenes, len(timeline))
        name = self.question.subjects[index]
        return Search(self.looker, name, timeline, self.row.pictures, end_ms, scenes, subject.text)

    def written(self, index: int = 0, every_word: bool = True) -> list[Sighting]:
        return self.search(index).written([self.best_time()], every_word)

    def seen_or_written(self, index: int = 0) -> Sightings:
        """Find a thing that the question takes for granted. A near miss counts, at its margin."""
        search = self.search(index)
        if (seen := search.sightings()).found:
            return seen
        written = self.written(index)
        return Sightings(written) if written else search.sightings(-search.doubt)

    def by_length(self, parts: Timeline) -> list[Span]:
        """Return evidence about the whole video: its longest parts, with their shares of it."""
        total = self.end_ms - parts[0].start
        pairs = zip(parts, ends(parts, self.end_ms), strict=True)
        spans = [Span(x.start / 1000, end / 1000, (end - x.start) / total) for x, end in pairs]
        return sorted(spans, key=lambda span: -span.score)[:MOST_SPANS]

    def _latest(self) -> list[tuple[int, Tensor]]:
        latest = self.state.latest(self.number)
        if self.question.latest == "end":  # Not the black that it fades to.
            last = without_blanks(self.row.timeline)[-1]
            shown = [(time, glance) for time, glance in latest if glance.any()]
            return shown or [(last.frame_ms, torch.from_numpy(last.frame[:-1]))]
        # That something was there a second ago doesn't make it there now.
        is_test = self.question.latest == "now" and self.question.kind == Kind.PRESENT
        return latest[-1:] if is_test else latest


def spread(times: Sequence[int], most: int) -> list[int]:
    """Return the middles of `most` equal parts of `times`."""
    return sorted({times[(2 * part + 1) * len(times) // (2 * most)] for part in range(most)})


def evidence_of(sightings: Sequence[Sighting]) -> list[Span]:
    """Return the best few, with their shares of the evidence."""
    best = sorted(sightings, key=lambda x: -x.margin)[:MOST_SPANS]
    shares = torch.tensor([x.margin for x in best]).softmax(0).tolist()
    return [Span(x.start / 1000, x.end / 1000, y) for x, y in zip(best, shares, strict=True)]
