import argparse
import json
import shutil
from contextlib import ExitStack
from pathlib import Path

from ..asking.display import one_line, span_records
from ..data.evaluation import cached_clips, predict, progress_folder
from ..data.metrics import check_scorer, judge_input, report, score
from ..data.recipes import recipe_from
from ..data.rows import fill_in, load_rows
from ..storage.cache import FeatureCache
from ..storage.files import staged
from .runtime import join_processes, load_model, load_processor


def run(args: argparse.Namespace) -> None:
    world, recipe = join_processes(args.device), recipe_from(args)
    output = args.predictions if world.is_main_process else None
    is_table = output and output.resolve() == Path(args.table).resolve()
    if is_table or output and output.exists() and not output.is_file():
        raise ValueError(f"{output} is the table, or no plain file. Give --predictions another.")
    if output and output.suffix.lower() in (".csv", ".tsv", ".xlsx"):
        raise ValueError(f"Predictions are JSON Lines. Name the file {output.stem}.jsonl.")
    processor = load_processor(args.model, recipe.fps)
    rows, left_out = load_rows(args.table, args.videos, recipe, processor, training=False)
    rows = fill_in(rows, processor, recipe)
    check_scorer(rows, recipe)
    device = str(world.device) if world.num_processes > 1 else args.device
    with ExitStack() as stack:
        draft = output and stack.enter_context(staged(output))  # Fails now, not after the work.
        settings = {"exact": bool(args.recipe or args.ablation)} | recipe.config
        model = load_model(args.model, device, args.dtype, args.quantize, **settings)
        progress = progress_folder(model, processor, recipe, args.table)
        read = cached_clips(FeatureCache(model, processor, args.cache_gb), recipe)
        answers = predict(model, processor, rows, recipe, read, progress)
        predictions = [answer.text for answer in answers]
        if draft:
            with draft.open("w") as file:
                for row, (text, _, evidence) in zip(rows, answers, strict=True):
                    found = {"prediction": text, "evidence": span_records(evidence)}
                    print(json.dumps(row.cells | found, default=str), file=file)
    if output and recipe.metric == "judge":
        for mode, content in judge_input(rows, predictions).items():
            output.with_suffix(f".{mode}.json").write_text(json.dumps(content, indent=1))
    if world.is_main_process:
        scores = score(rows, predictions, recipe) | ({"left_out": left_out} if left_out else {})
        lines = [json.dumps(scores)] if args.json else map(one_line, report(scores))
        print(*lines, sep="\n", flush=True)
        shutil.rmtree(progress, ignore_errors=True)
    world.destroy_process_group()
