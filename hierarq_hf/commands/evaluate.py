import argparse
import json
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ..asking.display import json_line, span_records
from ..asking.senses import with_speech
from ..data.evaluation import cached_clips, predict, progress_folder
from ..data.metrics import check_scorer, judge_input, report, score
from ..data.recipes import recipe_from
from ..data.rows import fill_in, load_rows
from ..runtime.devices import join_processes
from ..shared.answers import Answer, check_answers
from ..storage.atomic_files import staged
from ..storage.feature_cache import FeatureCache
from ..storage.output_checks import check_outputs
from ..tables.rows import Row
from ..tables.writing import free_name
from ..text.escaping import one_line
from ..training_settings import Recipe
from .shared_steps import load_for, models_read, plain_processor_for, text_setting

OTHER_FORMATS = ".csv", ".tsv", ".xlsx", ".parquet", ".toml"


def run(args: argparse.Namespace) -> None:
    world, recipe = join_processes(args.device), recipe_from(args)
    # A recipe's scores are compared with those of models that hear nothing, and read no screens.
    has_recipe = bool(args.recipe or args.ablation)
    speech, text = (False if x is None and has_recipe else x for x in (args.speech, args.text))
    settings = {"exact": has_recipe} | text_setting(args.model, text) | recipe.config
    processor = with_speech(plain_processor_for(args, recipe.fps), speech)
    rows, left_out = load_rows(args.table, args.videos, recipe, processor, training=False)
    rows = fill_in(rows, processor, recipe)
    check_scorer(rows, recipe)
    if args.predictions:
        _check_outputs(args, rows, recipe)
    output = args.predictions if world.is_main_process else None
    device = str(world.device) if world.num_processes > 1 else args.device
    with ExitStack() as stack:
        draft = output and stack.enter_context(staged(output))  # Fails now, not after the work.
        model = load_for(args, device, settings)
        progress = progress_folder(model, processor, recipe, args.table)
        read = cached_clips(FeatureCache(model, processor, args.cache_gb), recipe)
        answers = predict(model, processor, rows, recipe, read, progress)
        check_answers(answers)
        predictions = [answer.text for answer in answers]
        if draft:
            _write_predictions(draft, rows, answers)
    if output and recipe.metric == "judge":
        for mode, content in judge_input(rows, predictions).items():
            with staged(_judge_file(output, mode)) as draft:
                draft.write_text(json.dumps(content, indent=1))
    if world.is_main_process:
        scores = score(rows, predictions, recipe, processor.answers_in_sentences)
        scores |= {"left_out": left_out} if left_out else {}
        lines = [json_line(scores)] if args.json else map(one_line, report(scores))
        print(*lines, sep="\n", flush=True)
        if progress:
            shutil.rmtree(progress, ignore_errors=True)
    world.destroy_process_group()


def _judge_file(output: Path, mode: str) -> Path:
    return output.with_suffix(f".{mode}.json")


def _check_outputs(args: argparse.Namespace, rows: Sequence[Row], recipe: Recipe) -> None:
    outputs = [args.predictions]
    if recipe.metric == "judge":
        modes = judge_input(rows, [""] * len(rows))
        outputs += [_judge_file(args.predictions, mode) for mode in modes]
    dataset, _, _ = args.table.rpartition(":")  # If the table is "FOLDER:SPLIT".
    videos = [row.video for row in rows]
    check_outputs(outputs, [args.table, dataset, args.recipe, *videos, *models_read(args)])
    if args.predictions.suffix.lower() in OTHER_FORMATS:
        raise ValueError("Predictions are JSON Lines. End the file's name in .jsonl.")


def _write_predictions(path: Path, rows: Sequence[Row], answers: Sequence[Answer]) -> None:
    columns = {name for row in rows for name in row.cells}
    prediction, evidence = free_name("prediction", columns), free_name("evidence", columns)
    with path.open("w") as file:
        for row, answer in zip(rows, answers, strict=True):
            found = {prediction: answer.text, evidence: span_records(answer.evidence)}
            print(json_line(row.cells | found), file=file)
