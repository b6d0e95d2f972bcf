"""Many questions about one video, from one decode and one pass of the ViT, in flat memory."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch

from ..evidence import Span
from ..modeling_hierarq import HierarQModel
from ..processing_hierarq import HierarQProcessor
from ..qformer_prompts import encode_prompts, tidy, tokenize_options
from ..qformer_state import HierarQState
from ..video import Frame

# With its gates open, hierarq-base works in about 200 MB a question, so a step takes only so many.
QUESTIONS_PER_STEP = 16
PADDING = 1.3  # A group's longest question has at most this many times the tokens of its shortest.


class Answer(NamedTuple):
    text: str
    probabilities: dict[str, float]  # Of each option, likeliest first; empty if there were none.
    evidence: list[Span]  # Best first.


@dataclass
class Trace:
    """Every frame's time and scores, to draw. Unlike a state it grows, by a few bytes a frame."""

    times: list[float] = field(default_factory=list)  # Seconds.
    scores: dict[str, list[float]] = field(default_factory=dict)  # Of questions that have a probe.

    def beliefs(self, question: str) -> list[float]:
        return torch.tensor(self.scores.get(question, [])).sigmoid().tolist()

    def best_time(self, question: str, span: Span) -> float:
        """Return the time of the frame that stands for a span: its best, or else its middle one."""
        first = bisect_left(self.times, span.start)
        inside = range(first, max(bisect_left(self.times, span.end), first + 1))
        scores = self.scores.get(question)
        return self.times[
            max(inside, key=scores.__getitem__) if scores else inside[len(inside) // 2]
        ]


class Group(NamedTuple):
    """Questions that go through the model together."""

    questions: list[str]
    inputs: Mapping[str, Any]
    state: HierarQState


@dataclass(frozen=True)
class Reading:
    """The states of any number of questions about one video. Like a state, it never changes."""

    model: HierarQModel
    processor: HierarQProcessor
    groups: tuple[Group, ...]

    @classmethod
    def begin(
        cls, model: HierarQModel, processor: HierarQProcessor, questions: Sequence[str]
    ) -> "Reading":
        if isinstance(questions, str):
            raise ValueError("Give a list of questions.")
        rows = encode_prompts(processor.qformer_tokenizer, questions)
        lengths = dict(zip(questions, map(len, rows), strict=True))
        batches: list[list[str]] = []
        for question in sorted(lengths, key=lengths.__getitem__):
            has_room = batches and len(batches[-1]) < QUESTIONS_PER_STEP
            if not has_room or lengths[question] > PADDING * lengths[batches[-1][0]]:
                batches.append([])
            batches[-1].append(question)
        return cls(model, processor, tuple(start_group(model, processor, x) for x in batches))

    @torch.no_grad()
    def after(self, chunk: Mapping[str, Any], trace: Trace | None = None) -> "Reading":
        """Read an input of `step`. Its frames' times and scores are added to `trace`."""
        chunk, groups, trace = self.model.with_features(chunk), [], trace or Trace()
        for questions, inputs, state in self.groups:
            scores = None
            if state.probes:
                scores = self.model.score_frames(chunk["frame_features"], inputs)
                for row in state.probes.answer_ids.any(1).nonzero().flatten().tolist():
                    trace.scores.setdefault(questions[row], []).extend(scores[row].tolist())
            state = self.model.step({**chunk, "frame_scores": scores}, state)
            groups.append(Group(questions, inputs, state))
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
        **generate_kwargs: Any,
    ) -> list[Answer]:
        """Answer some of the questions, each with the likeliest of its `options` if it has any."""
        asked = pair_up(questions, options)
        answers: dict[tuple[str, tuple[str, ...]], Answer] = {}
        for group, _, state in self.groups:
            mine = [(question, choices) for question, choices in set(asked) if question in group]
            evidence = self.model.evidence(state) if mine else []
            if not all(choices for _, choices in mine):
                ids = self.model.generate(state=state, **generate_kwargs)
                texts = self.processor.batch_decode(ids, skip_special_tokens=True)
            for question, choices in mine:
                row = group.index(question)
                ranked = self._rank(state, row, choices) if choices else {}
                text = next(iter(ranked)) if choices else texts[row].strip()
                answers[question, choices] = Answer(text, ranked, evidence[row])
        return [answers[each] for each in asked]

    def _rank(self, state: HierarQState, row: int, choices: Sequence[str]) -> dict[str, float]:
        labels = tokenize_options(self.processor.tokenizer, choices)
        chances = self.model.score_answers(state, labels, row).softmax(0).tolist()
        return dict(sorted(zip(choices, chances, strict=True), key=lambda pair: -pair[1]))


def start_group(model: HierarQModel, processor: HierarQProcessor, questions: list[str]) -> Group:
    prompts = list(map(tidy, questions))
    state = model.start(inputs := processor(text=prompts, entities=[]), differentiable=False)
    if state.entity and state.entity.text:  # Only now is the tagger worth the seconds it takes.
        state = model.start(inputs := processor(text=prompts), differentiable=False)
    return Group(questions, inputs, state)


def pair_up(
    questions: Sequence[str], options: Sequence[Sequence[str]] | None
) -> list[tuple[str, tuple[str, ...]]]:
    options = [()] * len(questions) if options is None else options
    if len(options) != len(questions) or any(isinstance(x, str) for x in options):
        raise ValueError("Give a list of questions and, if any, a list of options for each one.")
    return list(zip(questions, (tuple(dict.fromkeys(x)) for x in options), strict=True))


def answer_questions(
    model: HierarQModel,
    processor: HierarQProcessor,
    frames: Iterable[Frame],
    questions: Sequence[str],
    options: Sequence[Sequence[str]] | None = None,
    **generate_kwargs: Any,
) -> list[Answer]:
    """Return an answer to each question about `frames`, as `read_frames` yields them.

    `options` has a list for each question. Unless it is empty, the answer is the likeliest of them.
    """
    chunks = processor.chunks(frames, model.config.chunk_frames)
    return answer_from_chunks(model, processor, chunks, questions, options, **generate_kwargs)


def answer_from_chunks(
    model: HierarQModel,
    processor: HierarQProcessor,
    chunks: Iterable[Mapping[str, Any]],
    questions: Sequence[str],
    options: Sequence[Sequence[str]] | None = None,
    **generate_kwargs: Any,
) -> list[Answer]:
    """Like `answer_questions`, from inputs of `step`, which may hold features, not pixels."""
    pair_up(questions, options)  # A mistake shows now, not after the video.
    reading = Reading.begin(model, processor, questions).after_all(chunks)
    return reading.answers(questions, options, **generate_kwargs)
