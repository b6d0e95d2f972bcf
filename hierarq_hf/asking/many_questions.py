"""Many questions about one video, from one decode and one pass of the encoder, in flat memory."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import torch

from ..families.base import Family
from ..families.choosing import family_for, family_of
from ..shared.answers import Answer, Choices, with_options
from ..shared.evidence import Span
from ..text.lines import Line
from ..text.progress import Progress, report, working_on
from ..video.frames_at_times import Frame


@dataclass
class Trace:
    """Every frame's time and scores, to draw. Unlike a state it grows, by a few bytes a frame."""

    times: list[float] = field(default_factory=list)  # Seconds.
    scores: dict[str, list[float]] = field(
        default_factory=dict
    )  # Of questions that frames differ for.
    are_beliefs: bool = True  # Whether a score is the logit of a yes, or only ranks the frames.

    def beliefs(self, question: str) -> list[float]:
        """Return each frame's relevance, from 0 to 1."""
        if not (scores := self.scores.get(question)):
            return []
        logits = torch.tensor(scores)
        return (
            logits.sigmoid() if self.are_beliefs else ((logits - logits.max()) / 2).exp()
        ).tolist()

    def best_time(self, question: str, span: Span) -> float:
        """Return the time of the frame that stands for a span: its best, or else its middle one."""
        first = min(bisect_left(self.times, span.start), len(self.times) - 1)
        inside = range(first, max(bisect_left(self.times, span.end), first + 1))
        scores = self.scores.get(question)
        return self.times[
            max(inside, key=scores.__getitem__) if scores else inside[len(inside) // 2]
        ]


class Group(NamedTuple):
    """Questions that go through the model together."""

    questions: list[str]
    state: Any


@dataclass(frozen=True)
class Reading:
    """The states of any number of questions about one video. Like a state, it never changes."""

    family: Family
    groups: tuple[Group, ...]

    @classmethod
    def begin(cls, model: Any, processor: Any, questions: Sequence[str]) -> Reading:
        if isinstance(questions, str):
            raise ValueError("Give a list of questions.")
        family = family_of(model, processor)
        return cls(family, tuple(Group(x, family.start(x)) for x in family.groups(questions)))

    @torch.no_grad()
    def after(self, chunk: Mapping[str, Any], trace: Trace | None = None) -> Reading:
        """Read an input of `step`. Its frames' times and scores are added to `trace`."""
        model, groups, trace = self.family.model, [], trace or Trace()
        chunk, trace.are_beliefs = model.with_features(chunk), self.family.scores_are_beliefs
        for questions, state in self.groups:
            scores = None
            if "frame_features" in chunk and (rows := self.family.scored_rows(state)):
                scores = model.score_frames(chunk["frame_features"], state)
                for row in rows:
                    trace.scores.setdefault(questions[row], []).extend(scores[row].tolist())
            groups.append(Group(questions, model.step({**chunk, "frame_scores": scores}, state)))
        if (times := chunk.get("frame_times_ms")) is not None:
            trace.times += [time / 1000 for time in times[0].tolist()]
        return replace(self, groups=tuple(groups))

    def follow(
        self, chunks: Iterable[Mapping[str, Any]], trace: Trace | None = None
    ) -> Iterator[Reading]:
        """The reading loop. Yield the reading after each chunk, for callers that show progress."""
        reading = self
        for chunk in chunks:
            reading = reading.after(chunk, trace)
            yield reading

    def after_all(self, chunks: Iterable[Mapping[str, Any]], trace: Trace | None = None) -> Reading:
        last = deque(self.follow(chunks, trace), maxlen=1)
        return last[0] if last else self

    def scored_lines(self, question: str) -> list[Span]:
        """Return the lines, heard or written, that fit one of the questions best, to draw."""
        questions, state = next(group for group in self.groups if question in group.questions)
        return self.family.scored_lines(state, questions.index(question))

    def answers(
        self, questions: Sequence[str], options: Choices | None = None, **settings: Any
    ) -> list[Answer]:
        """Answer some of the questions. `settings` are those of `model.answer`."""
        model, processor = self.family.model, self.family.processor
        asked = with_options(questions, options)
        answers: dict[tuple[str, tuple[str, ...]], Answer] = {}
        for group, state in self.groups:
            mine = [pair for pair in dict.fromkeys(asked) if pair[0] in group]
            rows = [group.index(question) for question, _ in mine]
            choices = [choices for _, choices in mine]
            found = model.answer(state, choices, rows=rows, processor=processor, **settings)
            answers |= dict(zip(mine, found, strict=True))
        return [answers[pair] for pair in asked]

    def each_answer(
        self, questions: Sequence[str], options: Choices | None = None, **settings: Any
    ) -> Iterator[Answer]:
        """Yield what `answers` returns, each as soon as it is ready, and report the progress."""
        asked = with_options(questions, options)
        # Sentences are written one at a time in any case. Words are written in batches.
        is_in_turn = self.family.processor.answers_in_sentences
        batches = [[pair] for pair in asked] if is_in_turn else [asked]
        if len(batches) == 1:
            report(Progress("Answering"))
        for done, batch in enumerate(batches):
            texts, choices = [text for text, _ in batch], [choices for _, choices in batch]
            with working_on("Answering question", done, len(batches)):
                answers = self.answers(texts, choices, **settings)
            yield from answers


def answer_questions(
    model: Any,
    processor: Any,
    frames: Iterable[Frame],
    questions: Sequence[str],
    options: Choices | None = None,
    *,
    speech: Iterable[Line] | None = None,
    **generate_kwargs: Any,
) -> list[Answer]:
    """Return an answer to each question about `frames`, as `read_frames` yields them.

    `options` has a list for each question. Unless it is empty, the answer is the likeliest of them.
    `speech` is what is said, as `read_speech` yields it, for a chat model.
    """
    chunks = chunks_of(model, processor, frames, speech)
    return answer_from_chunks(model, processor, chunks, questions, options, **generate_kwargs)


def chunks_of(
    model: Any, processor: Any, frames: Iterable[Frame], speech: Iterable[Line] | None
) -> Iterable[Mapping[str, Any]]:
    """Return frames, and then any speech, as inputs of `step`."""
    chunks = processor.chunks(frames, model.config.chunk_frames)
    if speech is None:
        return chunks
    if not family_for(processor).hears:
        raise ValueError("Only a chat model, such as hierarq-chat, takes speech.")
    return chain(chunks, [processor(speech=speech)])


def answer_from_chunks(
    model: Any,
    processor: Any,
    chunks: Iterable[Mapping[str, Any]],
    questions: Sequence[str],
    options: Choices | None = None,
    on_answers: Callable[[list[Answer]], object] | None = None,
    **generate_kwargs: Any,
) -> list[Answer]:
    """Like `answer_questions`, from inputs of `step`, which may hold features, not pixels.

    `on_answers` gets the answers so far as they come, for a caller that keeps them from a failure.
    """
    with_options(questions, options)  # A mistake shows now, not after the video.
    reading = Reading.begin(model, processor, questions).after_all(chunks)
    answers: list[Answer] = []
    for answer in reading.each_answer(questions, options, **generate_kwargs):
        answers.append(answer)
        if on_answers and (processor.answers_in_sentences or len(answers) == len(questions)):
            on_answers(answers)
    return answers
