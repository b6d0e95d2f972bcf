"""The `hierarq` command. Results go to standard output; progress and errors to standard error."""

import argparse
import io
import json
import math
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from tqdm.auto import tqdm

from . import __version__
from .answering import answer_questions
from .convert import convert
from .data.metrics import score_answers
from .data.tables import TableError, parse_seconds, read_table
from .evaluation import check_rows, predict
from .files import staged
from .modeling_hierarq import HierarQModel
from .processing_hierarq import HierarQProcessor
from .runtime import load_model
from .sources import PROMPT_ENCODER
from .video import check_fps, probe, read_frames

DTYPES = ("float32", "bfloat16", "float16")


def run_ask(args: argparse.Namespace) -> None:
    if not all(question.strip() for question in args.questions):
        raise ValueError("A question is empty.")
    seconds = probe(args.video, args.start)
    processor = _load_processor(args)
    processor(text=args.questions, entities=[])  # Refuses an over-long one before weights load.
    frames = read_frames(args.video, processor.fps, args.start, args.end)
    model = _load_model(args)
    total = None
    if seconds and processor.fps:
        total = math.ceil((min(args.end or seconds, seconds) - (args.start or 0)) * processor.fps)
    with tqdm(frames, "Reading", total, leave=False, unit="frame") as progress:
        answers = answer_questions(model, processor, progress, args.questions)
    for question, answer in zip(args.questions, answers, strict=True):
        if args.json:
            print(json.dumps({"question": question, "answer": answer}))
        else:
            print(_one_line(f"{question} -> {answer}" if len(answers) > 1 else answer))


def run_eval(args: argparse.Namespace) -> None:
    rows = read_table(args.table, args.videos)
    output = args.predictions
    if output and output.exists() and (output.is_dir() or output.samefile(args.table)):
        raise ValueError(f"{output} is a folder, or the table. Give --predictions another name.")
    processor = _load_processor(args)
    check_rows(rows, processor)
    with ExitStack() as stack:
        draft = output and stack.enter_context(staged(output))  # Fails now, not after the work.
        predictions = predict(_load_model(args), processor, rows)
        if draft:
            lines = [
                {**row.cells, "prediction": x} for row, x in zip(rows, predictions, strict=True)
            ]
            draft.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    scores = score_answers(predictions, [row.answer for row in rows])
    summary = "{count} questions: {accuracy:.1%} exact, {first_word_accuracy:.1%} by first word"
    print(json.dumps(scores) if args.json else summary.format(**scores))


def run_convert(args: argparse.Namespace) -> None:
    names = "image_size", "overwrite", "prompt_encoder", "revision"
    options = {name: getattr(args, name) for name in names}
    dtype = args.dtype and getattr(torch, args.dtype)
    convert(args.source, args.out_dir, dtype=dtype, **options, **dict(args.set))
    print(args.out_dir)


def _load_processor(args: argparse.Namespace) -> HierarQProcessor:
    check_fps(args.fps)
    processor = HierarQProcessor.from_pretrained(args.model)
    processor.fps = args.fps or processor.fps
    return processor


def _load_model(args: argparse.Namespace) -> HierarQModel:
    return load_model(args.model, args.device, args.dtype, args.quantize)


def _one_line(text: str) -> str:
    """Keep line breaks and terminal escapes in a question, answer or file name from acting."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def setting(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value)
    except json.JSONDecodeError:
        return name, value


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("hierarq", description="Ask questions about long video.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    add = (shared := argparse.ArgumentParser(add_help=False)).add_argument
    add("--model", default="hierarq-base", help="a folder or Hub id (default: hierarq-base)")
    add("--fps", type=float, help="frames a second to read (default: the model's, usually 1)")
    add("--device", help="cpu, cuda, cuda:1, mps... (default: the best there is)")
    add("--dtype", choices=DTYPES, help="default: float32, or bfloat16 for a large model")
    add("--quantize", choices=("4bit", "8bit"), help="shrink the language model with bitsandbytes")
    add("--json", action="store_true", help="print JSON")

    command = commands.add_parser("ask", parents=[shared], help="answer questions about a video")
    command.set_defaults(run=run_ask)
    add = command.add_argument
    add("video", metavar="VIDEO", help="a video, a picture, or a folder of frames")
    add("questions", metavar="QUESTION", nargs="+", help="in quotes; all share one reading")
    add("--start", type=parse_seconds, metavar="TIME", help="where to begin: 90 or 1:30")
    add("--end", type=parse_seconds, metavar="TIME", help="where to stop")

    command = commands.add_parser("eval", parents=[shared], help="score a table of questions")
    command.set_defaults(run=run_eval)
    add = command.add_argument
    add("table", metavar="TABLE", help="CSV, TSV, JSON or JSON Lines: video, question, answer")
    add("--videos", metavar="DIR", help="where the videos are (default: beside the table)")
    add("--predictions", metavar="FILE", type=Path, help="write each row with its prediction")

    command = commands.add_parser("convert", help="write a HierarQ checkpoint from its source")
    command.set_defaults(run=run_convert)
    add = command.add_argument
    add("source", metavar="SOURCE", help="hierarq-base, hierarq-7b, any BLIP-VQA or InstructBLIP")
    add("out_dir", metavar="OUT_DIR")
    add("--dtype", choices=DTYPES, help="of the stored weights (default: the source's)")
    add("--image-size", type=int, metavar="PIXELS", help="the frames' side (default: 224)")
    add("--prompt-encoder", default=PROMPT_ENCODER, metavar="BERT", help="default: %(default)s")
    add("--revision", help="a branch, tag or commit of the source")
    add(
        "--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help="config value"
    )
    add("--overwrite", action="store_true", help="replace the checkpoint in OUT_DIR")
    return parser


def describe(error: Exception) -> list[str]:
    """Return the lines to show for an error: one, or one for each bad row of a table."""
    if isinstance(error, TableError):
        return str(error).split("\n")
    if isinstance(error, OSError) and error.strerror:
        return [f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."]
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return ["Out of memory. Try --dtype bfloat16, --quantize 4bit, or fewer questions."]
    if isinstance(error, SafetensorError):
        return [f"A weights file is damaged, or can't be written: {error}"]
    return [" ".join(str(error).split())]


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the letters of a question.
        sys.stdout.reconfigure(errors="backslashreplace")
    transformers.logging.set_verbosity_error()
    expected = ValueError, OSError, MemoryError, torch.OutOfMemoryError
    try:
        args.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has what it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("hierarq: Interrupted.", file=sys.stderr)
        return 130
    except (*expected, SafetensorError, StrictDataclassError) as error:
        for line in describe(error):
            print(f"hierarq: {_one_line(line)}", file=sys.stderr)
        return 1
    return 0
