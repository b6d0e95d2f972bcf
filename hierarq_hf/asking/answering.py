"""Many questions about one video, from one decode and one pass of the encoder, in flat memory."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import torch

from ..chat.computed.phrases import CANNOT_HEAR
from ..shared.evidence import Span
from ..text.lines import Line
from ..video.sampling import Frame
from .families import Family, family_of


class Answer(NamedTuple):
    text: str
    probabilities: dict[str, float]  # Of each option, likeliest first; empty if there were none.
    evidence: list[Span]  # Best first.


UNHEARD = Answer(CANNOT_HEAR, {}, [])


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
    def begin(cls, model: Any, processor: Any, questions: Sequence[str]) -> "Reading":
        if isinstance(questions, str):
            raise ValueError("Give a list of questions.")
        family = family_of(model, processor)
        return cls(family, tuple(Group(x, family.start(x)) for x in family.groups(questions)))

    @torch.no_grad()
    def after(self, chunk: Mapping[str, Any], trace: Trace | None = None) -> "Reading":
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
    ) -> Iterator["Reading"]:
        """The reading loop. Yield the reading after each chunk, for callers that show progress."""
        reading = self
        for chunk in chunks:
            reading = reading.after(chunk, trace)
            yield reading

    def after_all(
        self, chunks: Iterable[Mapping[str, Any]], trace: Trace | None = None
    ) -> "Reading":
        last = deque(self.follow(chunks, trace), maxlen=1)
        return last[0] if last else self

    def answers(
        self,
        questions: Sequence[str],
        options: Sequence[Sequence[str]] | None = None,
        is_scored: bool = False,
        **generate_kwargs: Any,
    ) -> list[Answer]:
        """Answer some of the questions, each with the likeliest of its `options` if it has any.

        Where answers are scored, a model that hears nothing guesses at what is said, as peers do.
        """
        asked = pair_up(questions, options)
        answers: dict[tuple[str, tuple[str, ...]], Answer] = {}
        for group, as_read in self.groups:
            state: Any = self.family.as_scored(as_read) if is_scored else as_read
            mine = [(question, choices) for question, choices in set(asked) if question in group]
            if open_ones := [question for question, choices in mine if not choices]:
                ids = self.family.answer_ids(state, **generate_kwargs)
                texts = self.family.processor.batch_decode(ids, skip_special_tokens=True)
                evidence = self.family.evidence(state, of_options=False)
                for question in open_ones:
                    row = group.index(question)
                    answers[question, ()] = Answer(texts[row].strip(), {}, evidence[row])
                    if not is_scored and self.family.cannot_hear(question):
                        answers[question, ()] = UNHEARD
            if with_options := [pair for pair in mine if pair[1]]:
                evidence = self.family.evidence(state, of_options=True)
                for question, choices in with_options:
                    row = group.index(question)
                    ranked = self._rank(state, row, choices)
                    answers[question, choices] = Answer(next(iter(ranked)), ranked, evidence[row])
        return [answers[each] for each in asked]

    def _rank(self, state: Any, row: int, choices: Sequence[str]) -> dict[str, float]:
        chances = self.family.score_options(state, row, choices).softmax(0).tolist()
        return dict(sorted(zip(choices, chances, strict=True), key=lambda pair: -pair[1]))


def pair_up(
    questions: Sequence[str], options: Sequence[Sequence[str]] | None
) -> list[tuple[str, tuple[str, ...]]]:
    options = [()] * len(questions) if options is None else options
    if len(options) != len(questions) or any(isinstance(x, str) for x in options):
        raise ValueError("Give a list of questions and, if any, a list of options for each one.")
    return list(zip(questions, (tuple(dict.fromkeys(x)) for x in options), strict=True))


def answer_questions(
    model: Any,
    processor: Any,
    frames: Iterable[Frame],
    questions: Sequence[str],
    options: Sequence[Sequence[str]] | None = None,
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
    if not processor.answers_in_sentences:
        raise ValueError("Only a chat model, such as hierarq-chat, takes speech.")
    return chain(chunks, [processor(speech=speech)])


def answer_from_chunks(
    model: Any,
    processor: Any,
    chunks: Iterable[Mapping[str, Any]],
    questions: Sequence[str],
    options: Sequence[Sequence[str]] | None = None,
    **generate_kwargs: Any,
) -> list[Answer]:
    """Like `answer_questions`, from inputs of `step`, which may hold features, not pixels."""
    pair_up(questions, options)  # A mistake shows now, not after the video.
    reading = Reading.begin(model, processor, questions).after_all(chunks)
    return reading.answers(questions, options, **generate_kwargs)


def check_answers(answers: Iterable[Answer]) -> None:
    """Refuse answers that rest on NaN: their text is arbitrary, and would pass for a result."""
    for answer in answers:
        scores = *answer.probabilities.values(), *(span.score for span in answer.evidence)
        if not all(map(math.isfinite, scores)):
            raise ValueError(
                "The model's scores are not numbers. Its weights are damaged, or overflow in this "
                "precision: try --dtype float32."
            )
