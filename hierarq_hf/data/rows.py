"""From what a user names (a table, a dataset, a benchmark's file) to checked rows."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..asking.senses import listens
from ..qformer.tokenizing import tokenize_options
from ..questions.tidying import tidy, with_template
from ..tables.file_formats import dataset_records
from ..tables.reading import read_table, to_rows
from ..tables.rows import Row, TableError
from ..training_settings import Recipe
from ..video.errors import VideoError
from ..video.reading import check_video
from ..video.tracks import sound_seconds
from .annotations import read_annotations
from .clips import folder_rate

PROMPTS = {"label": "what is the video about?", "captions": "what does the video describe?"}
BE_BRIEF = "Answer in one word."  # For a chat model, whose sentences match no answer.
logger = logging.getLogger(__name__)


def read_rows(
    source: Any, videos: str | os.PathLike | None, recipe: Recipe, training: bool
) -> list[Row]:
    """Read a table, a benchmark's annotations, or a `datasets` dataset.

    A dataset is given as an object, as a folder from `save_to_disk`, or as "ID:SPLIT", where the
    id is anything that `load_dataset` takes.
    """
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        name, _, split = str(source).rpartition(":")
        if recipe.annotations:
            return read_annotations(path, Path(videos or path.parent), recipe, training)
        if path.is_file() or not path.exists() and not (name and split.isidentifier()):
            return read_table(path, videos)
        import datasets  # Slow to import.

        source = (
            datasets.load_from_disk(path)
            if path.exists()
            else datasets.load_dataset(name, split=split)
        )
    if isinstance(source, dict):
        raise ValueError(f"The dataset has the splits {', '.join(source)}. Name the folder of one.")
    return to_rows("The dataset", dataset_records(source), Path(videos or "."))


def check_rows(rows: Sequence[Row], processor: Any, recipe: Recipe) -> list[Row]:
    """Return the rows with their lengths, or raise a `TableError` that lists every bad one."""

    @cache
    def length(video: Path) -> float | VideoError | None:
        if listens(processor) and (seconds := sound_seconds(video)) is not None:
            return seconds
        try:
            return check_video(video, fps=folder_rate(recipe, processor), whole=True)
        except VideoError as error:
            return error

    @cache
    def check_question(text: str) -> None:
        if text:
            processor.check_prompt(text)

    checked, faults = [], []
    for row in rows:
        try:
            if isinstance(seconds := length(row.video), VideoError):
                raise VideoError(*seconds.args)
            if seconds and (seconds := min(seconds, row.end or seconds) - (row.start or 0)) <= 0:
                raise VideoError(f"{row.video} is over before {row.start:g} s.")
            check_question(row.question)
            checked.append(replace(row, seconds=seconds))
        except ValueError as error:
            faults.append(f"{row.place}: {error}")
    if faults and not (recipe.skip_missing and checked):
        raise TableError("\n".join(faults))
    if faults:
        logger.warning("\n".join([*faults, f"Left out {len(faults)} of {len(rows)} rows."]))
    return checked


def load_rows(
    source: Any,
    videos: str | os.PathLike | None,
    recipe: Recipe,
    processor: Any,
    training: bool,
) -> tuple[list[Row], int]:
    """Read and check rows, listing all faults at once. Also return how many were left out."""
    with _with_faults_of_videos(processor, recipe):
        listed = read_rows(source, videos, recipe, training)
    rows = check_rows(listed, processor, recipe)
    return rows, len(listed) - len(rows)


def load_questions(table: str, videos: str | None, processor: Any) -> list[Row]:
    """Read and check a table whose questions are yet to be answered."""
    with _with_faults_of_videos(processor, Recipe()):
        listed = read_table(table, videos, answered=False)
    return check_rows(listed, processor, Recipe())


@contextmanager
def _with_faults_of_videos(processor: Any, recipe: Recipe) -> Iterator[None]:
    """If a table has bad rows, also report the bad videos of its other rows."""
    try:
        yield
    except TableError as error:
        try:
            check_rows(error.rows, processor, recipe)
        except TableError as more:
            raise TableError(f"{error}\n{more}") from error
        raise


def label_names(rows: Sequence[Row], known: Sequence[str] | None = None) -> list[str]:
    """Return the labels, sorted. "Dog" and "dog" are one label, spelt as it was first."""
    names: dict[str, str] = {}
    for label in *(known or ()), *(row.answers[0] for row in rows if row.kind == "label"):
        names.setdefault(label.casefold(), label)
    return sorted(names.values())


def fill_in(rows: Sequence[Row], processor: Any, recipe: Recipe) -> list[Row]:
    """Give rows of labels or captions the task's prompt, and those of labels their options."""
    labels = tuple(label_names(rows, processor.task_labels))
    spelling = {label.casefold(): label for label in labels}
    prompt, filled = recipe.prompt or processor.task_prompt, []
    whole_prompt = prompt if prompt and "{}" not in prompt else None
    for row in rows:
        if not row.question:
            row = replace(row, question=whole_prompt or PROMPTS[row.kind])
        elif not recipe.annotations:  # A benchmark's reader has done it.
            row = replace(row, question=with_template(row.question, prompt))
        if row.kind == "answer" and processor.answers_in_sentences and not (row.options or prompt):
            row = replace(row, question=f"{tidy(row.question)} {BE_BRIEF}")
        if row.kind == "label" and not row.options:
            if recipe.rank and len(labels) < 2:
                raise TableError(
                    f"{row.place}: every row has the label {labels[0]!r}, so there is nothing to "
                    "choose from. Add rows with other labels, or an options column."
                )
            row = replace(row, answers=(spelling[row.answers[0].casefold()],), options=labels)
        filled.append(row if recipe.rank else replace(row, options=()))
    for options in {row.options for row in filled if row.options}:
        tokenize_options(processor.tokenizer, options)
    return filled
