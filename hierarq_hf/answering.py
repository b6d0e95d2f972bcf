"""Many questions about one video, from one decode and one pass of the ViT, in flat memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from .modeling_hierarq import HierarQModel
from .processing_hierarq import HierarQProcessor
from .video import Frame

# With its gates open, hierarq-base works in about 200 MB a question, so a step takes only so many.
QUESTIONS_PER_STEP = 16


@torch.no_grad()
def answer_questions(
    model: HierarQModel,
    processor: HierarQProcessor,
    frames: Iterable[Frame],
    questions: Sequence[str],
    **generate_kwargs: Any,
) -> list[str]:
    """Return an answer to each question about `frames`, as `read_frames` yields them."""
    unique = sorted(dict.fromkeys(questions), key=len)  # Neighbours in length need little padding.
    groups = [unique[i : i + QUESTIONS_PER_STEP] for i in range(0, len(unique), QUESTIONS_PER_STEP)]
    states = [model.start(processor(text=group)) for group in groups]
    for chunk in processor.chunks(frames, model.config.chunk_frames):
        chunk["frame_features"] = model.get_frame_features(chunk.pop("pixel_values_videos"))
        for index, state in enumerate(states):
            states[index] = model.step(chunk, state)
    answers: list[str] = []
    for state in states:
        ids = model.generate(state=state, **generate_kwargs)
        answers += processor.batch_decode(ids, skip_special_tokens=True)
    by_question = dict(zip(unique, answers, strict=True))
    return [by_question[question].strip() for question in questions]
