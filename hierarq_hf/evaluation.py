"""Answering every row of a table, reading each video once."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from tqdm.auto import tqdm

from .answering import answer_questions
from .data.tables import Row, TableError
from .modeling_hierarq import HierarQModel
from .processing_hierarq import HierarQProcessor
from .video import probe, read_frames

# Each question keeps its state, up to 25 MB in hierarq-base, until the video ends.
QUESTIONS_PER_READ = 128


def check_rows(rows: Sequence[Row], processor: HierarQProcessor) -> None:
    """Raise a `TableError` that lists each row whose video or question can't be read."""
    faults, probe_once = [], cache(probe)
    for row in rows:
        try:
            probe_once(row.video, row.start)
            processor(text=row.question, entities=[])
        except ValueError as error:
            faults.append(f"{row.place}: {error}")
    if faults:
        raise TableError("\n".join(faults))


def predict(
    model: HierarQModel, processor: HierarQProcessor, rows: Sequence[Row], **generate_kwargs: Any
) -> list[str]:
    """Return the model's answer to each row."""
    by_clip = defaultdict(list)
    for index, row in enumerate(rows):
        by_clip[row.video, row.start, row.end].append(index)
    predictions: dict[int, str] = {}
    with tqdm(total=len(rows), desc="Answering", unit="question") as progress:
        for (video, start, end), indices in by_clip.items():
            for first in range(0, len(indices), QUESTIONS_PER_READ):
                group = indices[first : first + QUESTIONS_PER_READ]
                frames = read_frames(video, processor.fps, start, end)
                questions = [rows[index].question for index in group]
                answers = answer_questions(model, processor, frames, questions, **generate_kwargs)
                predictions |= zip(group, answers, strict=True)
                progress.update(len(group))
    return [predictions[index] for index in range(len(rows))]
