"""Many questions about one video, from one decode and one pass of the ViT, in flat memory."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .modeling_hierarq import HierarQModel
from .processing_hierarq import HierarQProcessor
from .prompts import tokenize_options
from .video import Frame

# With its gates open, hierarq-base works in about 200 MB a question, so a step takes only so many.
QUESTIONS_PER_STEP = 16


class Answer(NamedTuple):
    text: str
    probabilities: dict[str, float]  # Of each option, likeliest first; empty if there were none.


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


@torch.no_grad()
def answer_from_chunks(
    model: HierarQModel,
    processor: HierarQProcessor,
    chunks: Iterable[Mapping[str, Any]],
    questions: Sequence[str],
    options: Sequence[Sequence[str]] | None = None,
    **generate_kwargs: Any,
) -> list[Answer]:
    """Like `answer_questions`, from inputs of `step`, which may hold features, not pixels."""
    options = [()] * len(questions) if options is None else options
    if (
        isinstance(questions, str)
        or len(options) != len(questions)
        or any(isinstance(x, str) for x in options)
    ):
        raise ValueError("Give a list of questions and, if any, a list of options for each one.")
    unique = sorted(dict.fromkeys(questions), key=len)  # Neighbours in length need little padding.
    groups = [unique[i : i + QUESTIONS_PER_STEP] for i in range(0, len(unique), QUESTIONS_PER_STEP)]
    states = [model.start(processor(text=group)) for group in groups]
    for chunk in chunks:
        if "frame_features" not in chunk:
            chunk = {
                **chunk,
                "frame_features": model.get_frame_features(chunk["pixel_values_videos"]),
            }
        for index, state in enumerate(states):
            states[index] = model.step(chunk, state)

    asked = list(zip(questions, (tuple(dict.fromkeys(x)) for x in options), strict=True))
    answers: dict[tuple[str, tuple[str, ...]], Answer] = {}
    for group, state in zip(groups, states, strict=True):
        if any((question, ()) in asked for question in group):
            ids = model.generate(state=state, **generate_kwargs)
            texts = processor.batch_decode(ids, skip_special_tokens=True)
            answers |= {
                (x, ()): Answer(text.strip(), {}) for x, text in zip(group, texts, strict=True)
            }
        for question, choices in set(asked):
            if choices and question in group:
                labels = tokenize_options(processor.tokenizer, choices)
                chances = model.score_answers(state, labels, group.index(question)).softmax(0)
                ranked = sorted(zip(choices, chances.tolist(), strict=True), key=lambda x: -x[1])
                answers[question, choices] = Answer(ranked[0][0], dict(ranked))
    return [answers[each] for each in asked]
