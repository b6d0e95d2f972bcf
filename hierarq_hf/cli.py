"""The `hierarq` command. Results go to standard output; progress and errors to standard error."""

import argparse
import json
import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from tqdm.auto import tqdm

from . import __version__
from .answering import answer_questions
from .arguments import DTYPES, add_model_arguments, add_recipe_arguments, add_settings, recipe_from
from .convert import convert
from .data.metrics import check_scorer, judge_input, report, score
from .data.rows import fill_in, load_rows
from .data.tables import parse_seconds
from .errors import one_line, run_command
from .evaluation import predict, progress_folder
from .files import staged
from .processing_hierarq import HierarQProcessor
from .prompts import with_template
from .runtime import join_processes, load_model
from .sources import PROMPT_ENCODER
from .video import check_fps, probe, read_frames


def run_ask(args: argparse.Namespace) -> None:
    for kind, texts in ("A question", args.questions), ("An option", args.options):
        if not all(map(str.strip, texts)):
            raise ValueError(f"{kind} is empty.")
    check_fps(args.fps)
    probe(args.video)
    processor = HierarQProcessor.from_pretrained(args.model)
    fps, task = args.fps or processor.fps, processor.task_prompt
    if not args.questions and (not task or "{}" in task):
        raise ValueError("Ask a question, in quotes, after the video.")
    questions = args.questions or [task]
    labels = {task: processor.task_labels or []}  # A fine-tuned model's, for its own question.
    options = [args.options or labels.get(question, []) for question in questions]
    prompts = [with_template(question, task) for question in questions]
    processor(text=prompts, entities=[])  # Refuses an over-long one before weights load.
    seconds = probe(args.video, args.start, fps)
    frames = read_frames(args.video, fps, args.start, args.end)
    model = load_model(args.model, args.device, args.dtype, args.quantize)
    total = None
    if seconds and fps:
        total = math.ceil((min(args.end or seconds, seconds) - (args.start or 0)) * fps)
    with tqdm(frames, "Reading", total, leave=False, unit="frame") as progress:
        answers = answer_questions(model, processor, progress, prompts, options)
    for question, (text, probabilities) in zip(questions, answers, strict=True):
        if args.json:
            ranks = {"probabilities": probabilities} if probabilities else {}
            print(json.dumps({"question": question, "answer": text, **ranks}))
        else:
            print(one_line(f"{question} -> {text}" if len(answers) > 1 else text))


def run_eval(args: argparse.Namespace) -> None:
    world, recipe = join_processes(args.device), recipe_from(args)
    output = args.predictions if world.is_main_process else None
    is_table = output and output.resolve() == Path(args.table).resolve()
    if is_table or output and output.exists() and not output.is_file():
        raise ValueError(f"{output} is the table, or no plain file. Give --predictions another.")
    processor = HierarQProcessor.from_pretrained(args.model)
    processor.fps = recipe.fps or processor.fps
    rows, left_out = load_rows(args.table, args.videos, recipe, processor, training=False)
    rows = fill_in(rows, processor, recipe)
    check_scorer(rows, recipe)
    device = str(world.device) if world.num_processes > 1 else args.device
    with ExitStack() as stack:
        draft = output and stack.enter_context(staged(output))  # Fails now, not after the work.
        model = load_model(args.model, device, args.dtype, args.quantize, **recipe.config)
        progress = progress_folder(model, processor, recipe, args.table)
        predictions = predict(model, processor, rows, recipe, progress)
        if draft:
            with draft.open("w") as file:
                for row, text in zip(rows, predictions, strict=True):
                    print(json.dumps({**row.cells, "prediction": text}, default=str), file=file)
    if output and recipe.metric == "judge":
        for mode, content in judge_input(rows, predictions).items():
            output.with_suffix(f".{mode}.json").write_text(json.dumps(content, indent=1))
    if world.is_main_process:
        scores = score(rows, predictions, recipe) | ({"left_out": left_out} if left_out else {})
        lines = [json.dumps(scores)] if args.json else map(one_line, report(scores))
        print(*lines, sep="\n", flush=True)
        shutil.rmtree(progress, ignore_errors=True)
    world.destroy_process_group()


def run_convert(args: argparse.Namespace) -> None:
    names = "image_size", "overwrite", "prompt_encoder", "revision"
    options = {name: getattr(args, name) for name in names}
    dtype = args.dtype and getattr(torch, args.dtype)
    convert(args.source, args.out_dir, dtype=dtype, **options, **dict(args.set))
    print(args.out_dir)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("hierarq", description="Ask questions about long video.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    command = commands.add_parser("ask", help="answer questions about a video")
    command.set_defaults(run=run_ask)
    add = command.add_argument
    add("video", metavar="VIDEO", help="a video, a picture, or a folder of frames")
    add(
        "questions", metavar="QUESTION", nargs="*", help="in quotes; a fine-tuned model has its own"
    )
    add(
        "--options",
        metavar="ANSWER",
        nargs="+",
        default=[],
        help="answer with the likeliest of these",
    )
    add("--start", type=parse_seconds, metavar="TIME", help="where to begin: 90 or 1:30")
    add("--end", type=parse_seconds, metavar="TIME", help="where to stop")
    add("--json", action="store_true", help="print a line of JSON for each question")
    add_model_arguments(command)

    command = commands.add_parser("eval", help="score a table or a benchmark")
    command.set_defaults(run=run_eval)
    add = command.add_argument
    add("table", metavar="TABLE", help="a table, a dataset, or a benchmark's annotations")
    add("--predictions", metavar="FILE", type=Path, help="write each row with its prediction")
    add("--json", action="store_true", help="print the scores as JSON")
    add_recipe_arguments(command)
    add_model_arguments(command)

    command = commands.add_parser("convert", help="write a HierarQ checkpoint from its source")
    command.set_defaults(run=run_convert)
    add = command.add_argument
    add("source", metavar="SOURCE", help="hierarq-base, hierarq-7b, any BLIP-VQA or InstructBLIP")
    add("out_dir", metavar="OUT_DIR")
    add("--dtype", choices=DTYPES, help="of the stored weights (default: the source's)")
    add("--image-size", type=int, metavar="PIXELS", help="the frames' side (default: 224)")
    add("--prompt-encoder", default=PROMPT_ENCODER, metavar="BERT", help="default: %(default)s")
    add("--revision", help="a branch, tag or commit of the source")
    add("--overwrite", action="store_true", help="replace the checkpoint in OUT_DIR")
    add_settings(command, "the model's config")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    # argparse takes the questions right after the video, and would refuse any after an option.
    if rest and (args.run is not run_ask or any(text.startswith("--") for text in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        args.questions += rest
    return run_command(args.run, args)
