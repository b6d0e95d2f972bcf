"""Everything that a chat model knows about a video, and how more frames change it."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...configuration_hierarq_chat import HierarQChatConfig
from ...memory import EMPTY, Bank, Chunk, remember
from ...questions.recognising import Question
from ...questions.stored import restored_question
from ...shared.evidence import Moments, keep_best
from ...shared.state import named_tensors, restored_tuple
from ...text.matching import Query
from ..record.glances import logits
from ..record.pictures import Picture
from ..record.sentences import Sentences
from .outline import Outline, outline_after
from .passages import PassageBank, bank_after
from .timeline import Segment, Timeline, is_new_scene, with_frame

EVIDENCE_SCALE = (
    0.5  # Within one scene, SigLIP's logits vary twice as much as `evidence.py` expects.
)
AWAY = 5.0  # Logits that a frame loses for each second that it lies outside a question's window.
LONGEST_BLANK_START = 600.0  # Seconds.


class Subject(NamedTuple):
    """One of the things, events or topics that a question seeks, such as "the red car"."""

    text: Tensor  # (width + 1,), from `subject_text`
    timeline: Timeline = ()
    bank: PassageBank = PassageBank()


class Row(NamedTuple):
    """What is kept for one prompt, beside its row of the banks."""

    prompt: str  # The conversation, in the VLM's template. One picture stands for the video.
    question: Question
    subjects: tuple[Subject, ...]
    timeline: Timeline = ()  # No question shapes it. Prompts about one video share it.
    pictures: Mapping[int, Picture] = {}  # By time: each frame that stands for a slot or segment.
    gap_ms: int = 1000  # Between the latest two frames.
    scenes: int = 0  # How many frames were unlike all that the timeline held before them.
    outline: Outline | None = None  # Of the speech. None until some sound has been listened to.
    screens: Outline | None = None  # Of their headings. None until some screen has been read.
    bank: PassageBank = PassageBank()

    @property
    def first_ms(self) -> int:
        """The time of the first frame or, without pictures, at which the listening began."""
        if self.timeline:
            return self.timeline[0].start
        return round(1000 * self.outline.span[0]) if self.outline else 0


@dataclass(frozen=True)
class HierarQChatState:
    """Made by `HierarQChatModel.start`, advanced by `step`, and answered from by `answer`."""

    input_ids: Tensor  # (batch, tokens), as the processor gave them
    attention_mask: Tensor
    focus: Tensor  # (batch, width + 1): each question, from `embed_texts`
    rows: tuple[Row, ...]
    time_ms: Tensor  # (batch,): the time of the last frame read; -1 before the first
    # These are None before the first frame. A glance is a bank's only token.
    long: Bank | None = None
    best_ms: Tensor | None = None  # (batch, slots): the time of each long-term slot's best frame
    short: Bank | None = None
    moments: Moments | None = None

    def tensors(self) -> dict[str, Tensor]:
        """Return by name what a saved stream holds of the state. Its pictures are saved apart."""
        # The prompt's ids are made anew, so a stream can go on with another VLM.
        tensors = named_tensors(replace(self, rows=()))
        del tensors["input_ids"], tensors["attention_mask"]
        for number, row in enumerate(self.rows):
            record = json.dumps(
                {"question": asdict(row.question), "gap_ms": row.gap_ms, "scenes": row.scenes}
            )
            tensors[f"rows.{number}.record"] = torch.tensor(
                list(record.encode()), dtype=torch.uint8
            )
            tensors |= _timeline_tensors(row.timeline, f"rows.{number}.timeline")
            for index, subject in enumerate(row.subjects):
                name = f"rows.{number}.subjects.{index}"
                tensors[f"{name}.text"] = subject.text
                tensors |= _timeline_tensors(subject.timeline, f"{name}.timeline")
        return tensors

    def restored(
        self, tensors: Mapping[str, Tensor], pictures: Mapping[int, Picture]
    ) -> HierarQChatState:
        """Return the state that `tensors` came from, of which this is the beginning."""
        rows: list[Row] = []
        for number in range(len(self.rows)):
            # The question is as it was recognised then: another release may read it otherwise.
            record = json.loads(bytes(tensors[f"rows.{number}.record"].tolist()))
            question = restored_question(record["question"])
            names = [f"rows.{number}.subjects.{i}" for i in range(len(question.sought))]
            subjects = [  # A topic of speech had no text or timeline until version 4.
                Subject(
                    tensors.get(f"{x}.text", 0 * tensors["focus"][0]),
                    _timeline(tensors, f"{x}.timeline"),
                )
                for x in names
            ]
            timeline = _timeline(tensors, f"rows.{number}.timeline")
            if rows:
                timeline = rows[0].timeline  # A stream is one video.
            rows.append(
                Row(
                    self.rows[number].prompt,
                    question,
                    tuple(subjects),
                    timeline,
                    pictures,
                    record["gap_ms"],
                    record["scenes"],
                )
            )
        return replace(
            self,
            focus=tensors["focus"],
            rows=tuple(rows),
            time_ms=tensors["time_ms"],
            long=restored_tuple(Bank, tensors, "long"),
            best_ms=tensors.get("best_ms"),
            short=restored_tuple(Bank, tensors, "short"),
            moments=restored_tuple(Moments, tensors, "moments"),
        )

    @property
    def pictures(self) -> dict[int, Picture]:
        """By time, those of a state whose prompts share one video."""
        return {time: picture for row in self.rows for time, picture in row.pictures.items()}

    def end_ms(self, row: int) -> int:
        """Return when the last frame that was read leaves the screen, or else the speech ends."""
        outline = self.rows[row].outline
        if self.time_ms[row] < 0 and outline is not None and outline.latest:
            return round(1000 * outline.latest[-1].end)
        return int(self.time_ms[row]) + min(self.rows[row].gap_ms, 1000)

    def slots(self, row: int) -> list[tuple[int, float]]:
        """Return the time and score of each long-term slot's best frame, oldest first."""
        assert self.long is not None and self.best_ms is not None
        peaks, times = (
            x[min(row, len(x) - 1)].tolist() for x in (self.long.peak[:, 0], self.best_ms)
        )
        return [(time, peak) for time, peak in zip(times, peaks, strict=True) if peak > EMPTY / 2]

    def latest(self, row: int) -> list[tuple[int, Tensor]]:
        """Return the time and glance of each frame in the short-term bank, oldest first."""
        assert self.short is not None
        bank = Bank(*(x[min(row, len(x) - 1), 0] for x in self.short))
        return [(int(bank.start[i]), bank.tokens[i]) for i in bank.weight.nonzero().flatten()]


def after_chunk(
    state: HierarQChatState,
    frames: Chunk,
    pictures: Sequence[Sequence[Picture]],
    config: HierarQChatConfig,
) -> HierarQChatState:
    """Remember glances, (videos, frames, 1, width), with their scores, (prompts, frames)."""
    assert frames.scores is not None
    scores = frames.scores - AWAY * _seconds_outside(state.rows, frames)
    _, long = remember(
        state.long, frames._replace(scores=scores), config.long_rule, config.long_slots
    )
    _, short = remember(state.short, frames, "fifo", config.short_slots)
    latest_ms = frames.times.where(frames.mask[..., 0], -1).amax(1)
    after = replace(
        state,
        long=long,
        best_ms=_best_times(state, frames, scores, long, config.long_rule),
        short=short,
        moments=keep_best(state.moments, frames, EVIDENCE_SCALE * scores),
        time_ms=state.time_ms.maximum(latest_ms),
    )
    rows, shared = [], {}
    for number, row in enumerate(state.rows):
        video = min(number, len(pictures) - 1)
        seen = _real_frames(frames, pictures, video, int(state.time_ms[number]))
        if (key := (video, id(row.timeline))) not in shared:  # Once for all prompts about a video.
            shared[key] = _timeline_after(row, seen, config.segments)
        timeline, scenes = shared[key]
        row = row._replace(
            subjects=tuple(
                _subject_after(x, row.question, seen, config.segments) for x in row.subjects
            ),
            timeline=timeline,
            scenes=scenes,
            pictures={**row.pictures, **{frame.time_ms: frame.picture for frame in seen}},
            gap_ms=seen[-1].gap_ms if seen else row.gap_ms,
        )
        rows.append(row if config.plain else _with_needed_pictures(row, after, number, config))
    return replace(after, rows=tuple(rows))


def after_sentences(
    state: HierarQChatState,
    found: Sentences,
    numbers: Sequence[int],
    query_of: Callable[[str], Query],
    config: HierarQChatConfig,
) -> HierarQChatState:
    """Remember sentences of the video that the prompts with these numbers are about."""
    rows, shared = list(state.rows), {}
    for number in numbers:
        row = state.rows[number]
        outline, question = row.screens if found.is_written else row.outline, row.question
        if id(outline) not in shared:  # Once for all prompts about a video.
            shared[id(outline)] = outline_after(outline, found, config.segments)
        news = question.window, outline.latest if outline else (), found, query_of
        texts = [question.follow_up, question.focus] if question.follow_up else [question.focus]
        subjects = tuple(
            subject._replace(bank=bank_after(subject.bank, [name], *news))
            for subject, name in zip(row.subjects, question.sought, strict=True)
        )
        row = row._replace(subjects=subjects, bank=bank_after(row.bank, texts, *news))
        after = shared[id(outline)]
        rows[number] = (
            row._replace(screens=after) if found.is_written else row._replace(outline=after)
        )
    return replace(state, rows=tuple(rows))


class Seen(NamedTuple):
    """A frame that is no padding."""

    time_ms: int
    gap_ms: int  # From the frame before.
    glance: Tensor
    picture: Picture

    def added_to(self, timeline: Timeline, score: float, most: int) -> Timeline:
        # After a long gap a frame is no surer a witness than any other.
        seconds = min(max(self.gap_ms, 1), 2000) / 1000
        return with_frame(timeline, self.time_ms, seconds, self.glance.numpy(), score, most)


def _real_frames(
    frames: Chunk, pictures: Sequence[Sequence[Picture]], video: int, last_ms: int
) -> list[Seen]:
    seen = []
    for index in frames.mask[video, :, 0].nonzero().flatten().tolist():
        time = int(frames.times[video, index])
        gap = time - last_ms if last_ms >= 0 else 1000
        seen.append(Seen(time, gap, frames.tokens[video, index, 0], pictures[video][index]))
        last_ms = time
    return seen


def _timeline_after(row: Row, seen: list[Seen], most: int) -> tuple[Timeline, int]:
    timeline, scenes = row.timeline, row.scenes
    for frame in seen:
        scenes += is_new_scene(timeline, frame.glance.numpy())
        timeline = frame.added_to(timeline, 0.0, most)
    return timeline, scenes


def _subject_after(subject: Subject, question: Question, seen: list[Seen], most: int) -> Subject:
    """A subject is looked for only in the frames on screen during the question's window."""
    timeline, (first, last) = subject.timeline, question.window or (-math.inf, math.inf)
    for frame in seen:
        is_still_blank = last == 0 and bool(timeline) and timeline[-1].is_blank
        if frame.time_ms <= 1000 * first or is_still_blank:
            timeline = ()  # Of the frames up to its start, only the latest is on screen in it.
        # The first frame is kept whatever its time: "the beginning" is where the reading began.
        if frame.time_ms <= 1000 * last or not timeline:
            score = float(logits(frame.glance[None], subject.text))
            timeline = frame.added_to(timeline, score, most)
    return subject._replace(timeline=timeline)


def _seconds_outside(rows: Sequence[Row], frames: Chunk) -> Tensor:
    """Return how far each frame is from the part that each question names, (prompts, frames)."""
    windows = torch.tensor([row.question.window or (0, torch.inf) for row in rows]).double()
    seconds = frames.times.double() / 1000
    outside = (seconds - seconds.clamp(windows[:, :1], windows[:, 1:])).abs().float()
    # "The beginning" is where there is first something to see.
    is_before_it = (windows[:, 1:] == 0) & ~frames.tokens[:, :, 0].any(2)
    return outside + LONGEST_BLANK_START * is_before_it


def _best_times(
    before: HierarQChatState, frames: Chunk, scores: Tensor, long: Bank, rule: str
) -> Tensor:
    """Return the time of each slot's best frame: one of the old slots' best, or a new frame."""
    batch = len(long.peak)  # 1 if the rule ignores scores, and all prompts share a video.
    scores = scores if rule == "relevance" else torch.zeros_like(frames.times, dtype=scores.dtype)
    scores, times = scores.where(frames.mask[..., 0], EMPTY), frames.times.expand(batch, -1)
    if before.long is not None and before.best_ms is not None:
        scores = torch.cat([before.long.peak[:, 0].expand(batch, -1), scores.expand(batch, -1)], 1)
        times = torch.cat([before.best_ms.expand(batch, -1), times], 1)
    start, end = long.start[:, 0, :, None], long.end[:, 0, :, None]  # (batch, slots, 1)
    inside = (start <= times[:, None]) & (times[:, None] <= end)  # (batch, slots, candidates)
    return times.gather(1, scores[:, None].where(inside, -torch.inf).argmax(2))


def _with_needed_pictures(
    row: Row, state: HierarQChatState, number: int, config: HierarQChatConfig
) -> Row:
    needed = {time for time, _ in (*state.slots(number), *state.latest(number))}
    for timeline in row.timeline, *(subject.timeline for subject in row.subjects):
        needed |= {segment.frame_ms for segment in timeline}
    pictures = {time: row.pictures[time] for time in sorted(needed)}
    for picture in pictures.values():
        picture.keep(config.picture_size)
    return row._replace(pictures=pictures)


def _timeline_tensors(timeline: Timeline, name: str) -> dict[str, Tensor]:
    columns = zip(Segment._fields, zip(*timeline, strict=True), strict=False)
    return {f"{name}.{field}": torch.from_numpy(np.array(values)) for field, values in columns}


def _timeline(tensors: Mapping[str, Tensor], name: str) -> Timeline:
    if f"{name}.start" not in tensors:
        return ()
    stored = [tensors[f"{name}.{field}"] for field in Segment._fields]
    columns: list[Any] = [x.numpy() if x.ndim == 2 else x.tolist() for x in stored]
    return tuple(Segment(*fields) for fields in zip(*columns, strict=True))
