"""`hierarq ask --table`: a table of videos and questions comes back with answers and times."""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ..asking.display import answer_record, json_line, marked, times_text
from ..data.evaluation import cached_clips, predict, progress_folder
from ..data.rows import load_questions
from ..runtime.devices import join_processes
from ..shared.answers import Answer, check_answers
from ..storage.atomic_files import staged
from ..storage.feature_cache import FeatureCache
from ..storage.output_checks import check_outputs
from ..tables.rows import Row
from ..tables.writing import WRITERS, free_name
from ..text.escaping import one_line
from ..training_settings import Recipe
from .shared_steps import model_for, models_read, processor_for


def run(args: argparse.Namespace) -> None:
    if args.plot:
        raise ValueError("--plot draws one video, not a table of them.")
    for name in "start", "end", "options":
        if getattr(args, name):
            raise ValueError(f"In place of --{name}, give the table a column called {name}.")
    write = args.output and WRITERS.get(args.output.suffix.lower())
    if args.output and not write:
        raise ValueError(f"Can't write {args.output}. End its name in {' or '.join(WRITERS)}.")
    processor = processor_for(args)
    rows = load_questions(args.table, args.videos, processor)
    videos = [row.video for row in rows]
    check_outputs([args.output], [args.table, *videos, *models_read(args)])
    if join_processes(args.device).num_processes > 1:
        raise ValueError("--table runs in one process. `hierarq eval` can use several.")

    with ExitStack() as stack:
        if write:  # A missing extra, or a place that can't be written, fails before the work.
            draft = stack.enter_context(staged(args.output))
            write(draft, [])
        model = model_for(args)
        progress = progress_folder(model, processor, Recipe(), args.table)
        read = cached_clips(FeatureCache(model, processor, args.cache_gb), Recipe())
        asked = [_as_asked(row, processor) for row in rows]
        answers = predict(model, processor, asked, Recipe(), read, progress, guess=False)
        check_answers(answers)
        if write:
            write(draft, _answered_table(rows, answers))
    if progress:
        shutil.rmtree(progress, ignore_errors=True)
    if args.json or not write:
        for row, answer in zip(rows, answers, strict=True):
            print(_json_line(row, answer) if args.json else _plain_line(row, answer))


def _as_asked(row: Row, processor: Any) -> Row:
    """Ask as for one video, and not for the single word that `eval` scores."""
    prompt = processor.prompt_for(row.question)
    return replace(row, question=prompt, options=row.options or tuple(processor.labels_for(prompt)))


def _answered_table(rows: Sequence[Row], answers: Sequence[Answer]) -> Iterator[list[Any]]:
    """Yield the header, and each row. Ours are new columns, or the table's own if it left them."""
    columns = list(dict.fromkeys(name for row in rows for name in row.cells))
    in_use = {name for row in rows for name, cell in row.cells.items() if cell not in (None, "")}
    spelling = {name.strip().lower(): name for name in columns}
    ours = [free_name(name, in_use) for name in ("answer", "times")]
    answer_column, times_column = (spelling.get(name, name) for name in ours)
    columns = list(dict.fromkeys([*columns, answer_column, times_column]))
    yield columns
    for row, answer in zip(rows, answers, strict=True):
        cells = row.cells | {
            answer_column: marked(answer),
            times_column: times_text(answer.evidence),
        }
        yield [cells.get(name) for name in columns]


def _plain_line(row: Row, answer: Answer) -> str:
    times = f"  [{times_text(answer.evidence)}]" if answer.evidence else ""
    return one_line(f"{row.video}: {row.question} -> {marked(answer)}{times}")


def _json_line(row: Row, answer: Answer) -> str:
    return json_line({"video": str(row.video), "question": row.question} | answer_record(answer))
