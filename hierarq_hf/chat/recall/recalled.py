"""One prompt of a state, as it stands when it is answered: its place, pictures and passages."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from ...configuration_hierarq_chat import HierarQChatConfig
from ...questions.forms import Form
from ...text.lines import Line
from ...video.errors import no_footage
from ..record.glances import logits
from ..record.pictures import Picture
from .choosing_lines import reranked
from .passages import Passage, PassageBank
from .state import HierarQChatState
from .timeline import Timeline, ends, with_frame, without_blanks

LATEST_SECONDS = 20  # Of lines, that a question about "now" or "the end" takes in.


class Recalled:
    """It calls no reader."""

    def __init__(self, config: HierarQChatConfig, state: HierarQChatState, number: int) -> None:
        self.config, self.state, self.number = config, state, number
        self.row, self.end_ms = state.rows[number], state.end_ms(number)
        self.prompt, self.question = self.row.prompt, self.row.question
        self.has_pictures = bool(state.time_ms[number] >= 0)
        self.has_speech = bool(self.row.outline and self.row.outline.latest)
        # Only then can it be said that a thing was not said.
        self.has_heard_all = self.row.outline is not None and not self.row.outline.has_gaps
        # "At 10:30" in a two-minute video is no place in it, and may be a time of day.
        self.names_no_place = self._is_outside(self.question.window)
        if self.names_no_place:
            self.question = replace(self.question, window=None)
        self._pictures, self._passages = dict(self.row.pictures), dict[int | None, list[Passage]]()

    def check_footage(self) -> None:
        if self.has_pictures or self.has_speech:
            return
        if self.row.outline is None:
            raise ValueError("No frame has been read. Pass processor(videos=..., text=...).")
        if not self.question.only_speech_can_tell:
            raise no_footage(self.row.outline.file, self.row.outline.has_gaps)

    # Its place

    @property
    def read_ms(self) -> tuple[float, float]:
        """The start and end of what was seen or, without pictures, listened to."""
        if not self.has_pictures and self.row.outline:
            return self.row.first_ms, 1000 * self.row.outline.span[1]
        return self.row.first_ms, self.end_ms

    def _is_outside(self, window: tuple[float, float] | None) -> bool:
        if not window or window == (0, 0):
            return False
        return 1000 * window[0] >= self.read_ms[1] or 1000 * window[1] < self.read_ms[0]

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

    def within(self, timeline: Timeline, span_ms: tuple[int, int] | None = None) -> Timeline:
        start, end = span_ms or self.span_ms()
        pairs = zip(timeline, ends(timeline, self.end_ms), strict=False)
        return tuple(x for x, until in pairs if x.start < end and until > start) or timeline[-1:]

    # Its pictures

    def pictures(self, times: Sequence[int]) -> list[Picture]:
        return [self._pictures[time] for time in times]

    def time_shown(self, time_ms: float) -> int:
        """Return the time of a picture of what is on screen then.

        A file gives any of its frames. Of other frames, one that was kept stands for its segment.
        """
        time_ms = int(min(max(time_ms, self.row.first_ms), int(self.state.time_ms[self.number])))
        timeline = self.row.timeline
        segment = timeline[max(bisect_right(timeline, time_ms, key=lambda x: x.start) - 1, 0)]
        kept = self.row.pictures[segment.frame_ms]
        if kept.clip is None or kept.clip.sampling.shares is not None:
            return segment.frame_ms
        step_ms = round(1000 / (kept.clip.sampling.fps or 1))
        later_ms = (time_ms - segment.frame_ms) // step_ms * step_ms
        picture = Picture(clip=kept.clip, seconds=max(kept.seconds + later_ms / 1000, 0))
        self._pictures.setdefault(segment.frame_ms + later_ms, picture)
        return segment.frame_ms + later_ms

    def time_of(self, line: Line) -> int:
        """Return the time of a picture that goes with a line. A screen takes a moment to fill."""
        middle = (line.start + line.end) / 2
        return self.time_shown(1000 * (min(line.start + 2, middle) if line.is_written else middle))

    @cached_property
    def best_frames(self) -> list[tuple[int, float]]:
        """The time and score of the frames that fit the question as a whole, best first."""
        frames = self.state.slots(self.number)
        if self.names_no_place:  # The bank has gone by that time.
            glances = torch.stack([torch.from_numpy(x.frame[:-1]) for x in self.row.timeline])
            scores = logits(glances, self.state.focus[self.number]).tolist()
            frames = [(x.frame_ms, y) for x, y in zip(self.row.timeline, scores, strict=True)]
        return sorted(frames, key=lambda frame: -frame[1])

    def best_time(self) -> int:
        return self.latest()[-1][0] if self.question.latest else self.best_frames[0][0]

    def latest(self) -> list[tuple[int, Tensor]]:
        """Return the time and glance of the last few frames."""
        latest = self.state.latest(self.number)
        if self.question.latest == "end":  # Not the black that it fades to.
            last = without_blanks(self.row.timeline)[-1]
            shown = [(time, glance) for time, glance in latest if glance.any()]
            return shown or [(last.frame_ms, torch.from_numpy(last.frame[:-1]))]
        # That something was there a second ago doesn't make it there now.
        is_test = self.question.form == Form.YES_NO and self.question.subjects
        return latest[-1:] if is_test else latest

    def timeline_of(self, index: int) -> tuple[Timeline, int]:
        """Return the timeline of one of `question.sought` in the question's place, and its end."""
        subject = self.row.subjects[index]
        if self.question.latest:
            timeline: Timeline = ()
            for time, glance in self.latest():
                score, most = float(logits(glance[None], subject.text)), self.config.segments
                timeline = with_frame(timeline, time, 1.0, glance.numpy(), score, most)
            return timeline, self.end_ms
        if self.question.window or self.question.part:
            timeline = self.within(subject.timeline)
            return timeline, max(self.span_ms()[1], timeline[-1].start + 1000)
        return subject.timeline, self.end_ms

    # Its passages

    def bank(self, index: int | None = None) -> PassageBank:
        return self.row.bank if index is None else self.row.subjects[index].bank

    def passages(self, index: int | None = None) -> list[Passage]:
        """Return those in its place that fit the question, or one of `sought`; best first."""
        if index not in self._passages:
            bank, question = self.bank(index), self.question
            passages = bank.elsewhere if self.names_no_place else bank.passages
            if passages and (question.part or question.latest):
                start, end = (milliseconds / 1000 for milliseconds in self.span_ms())
                start = end - LATEST_SECONDS if question.latest else start
                passages = tuple(x for x in passages if x.line.end > start and x.line.start < end)
            words = question.focus if index is None else question.sought[index]
            self._passages[index] = reranked(passages, words, question, self.config)
        return self._passages[index]
