"""The arguments of the `hierarq` command.

This file imports only the standard library, and nothing of this package. `hierarq_cli.py` runs it
by itself, so that `--help` and a mistyped option are answered before PyTorch is imported.
"""

import argparse
import json
import math
import os
import re
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

DTYPES = ("float32", "bfloat16", "float16")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(
            re.sub(r"\S+(://|:\S*@)\S*", "ADDRESS", message)
        )  # A URL may hold a password.


def setting(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except json.JSONDecodeError:
        return name, None if value == "None" else value


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="hierarq-base", help="a folder or Hub id (default: hierarq-base)")
    add("--fps", type=float, help="frames a second to read")
    add("--device", help="cpu, cuda, mps... (default: the best there is)")
    dtype = os.environ.get("HIERARQ_DTYPE")
    add("--dtype", choices=DTYPES, default=dtype, help="default: what suits the model and machine")
    add("--quantize", choices=("4bit", "8bit"), help="shrink the language model with bitsandbytes")


def add_settings(parser: argparse.ArgumentParser, of: str) -> None:
    options = {"action": "append", "default": [], "help": f"a value of {of}"}
    parser.add_argument("--set", type=setting, metavar="KEY=VALUE", **options)  # type: ignore[arg-type]


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--videos", metavar="DIR", help="where the videos are (default: beside the table)")
    add("--prompt", help="the question for a table of labels or captions")
    add("--recipe", help="a TOML file, or a benchmark: breakfast, lvu, msvd-qa...")
    add("--ablation", metavar="NAME", help="a row of the paper's: full, both-fifo, no-lora...")
    add_settings(parser, "the recipe, or of the model's config")


def add_cache_argument(parser: argparse.ArgumentParser) -> None:
    size, text = os.environ.get("HIERARQ_CACHE_GB", "5"), "of the ViT's features to keep; 0: none"
    parser.add_argument(
        "--cache-gb", type=float, default=size, metavar="GB", help=f"{text} (default: %(default)s)"
    )


def add_footage_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("video", metavar="VIDEO", help="a video, a picture, or a folder of videos or of frames")
    add("--start", metavar="TIME", help="where to begin: 90 or 1:30")
    add("--end", metavar="TIME", help="where to stop")
    add_cache_argument(parser)


def build_parser() -> argparse.ArgumentParser:
    parser = Parser("hierarq", description="Ask questions about long video.")
    parser.add_argument("--version", action="version", version=metadata.version("hierarq_hf"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def new(name: str, text: str, module: str | None = None) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=text, description=f"{text.capitalize()}.")
        command.set_defaults(module=module or name)
        return command

    questions = "in quotes; a fine-tuned model has its own"
    add = (command := new("ask", "answer questions about a video")).add_argument
    add_footage_arguments(command)
    add("questions", metavar="QUESTION", nargs="*", help=questions)
    add("--options", metavar="ANSWER", nargs="+", default=[], help="answer with one of these")
    add("--plot", metavar="FILE", type=Path, help="draw relevance over time, and the evidence")
    add("--json", action="store_true", help="print a line of JSON for each question")
    add_model_arguments(command)

    add = (command := new("find", "list the moments that match a description")).add_argument
    add_footage_arguments(command)
    add("description", metavar="DESCRIPTION", help='such as "a dog on a skateboard"')
    add("--threshold", type=float, metavar="P", help="the least score to list, from 0 to 1")
    add("--json", action="store_true", help="print a line of JSON for each video")
    add_model_arguments(command)

    add = (command := new("watch", "keep answering as a live source plays")).add_argument
    add("source", metavar="SOURCE", help="a camera's number, a URL, a file, or - for a pipe")
    add("questions", metavar="QUESTION", nargs="*", help=questions)
    add("--state", metavar="FILE", type=Path, help="save to this file, and resume from it")
    add("--patience", type=float, default=math.inf, metavar="SECONDS", help="to keep reconnecting")
    add("--json", action="store_true", help="print a line of JSON for each changed answer")
    add_model_arguments(command)

    add = (command := new("app", "serve the web page on 127.0.0.1")).add_argument
    add("--port", type=int, metavar="N", help="default: the first free one from 7860")
    add_model_arguments(command)

    add = (command := new("eval", "score a table or a benchmark", "evaluate")).add_argument
    add("table", metavar="TABLE", help="a table, a dataset, or a benchmark's annotations")
    add("--predictions", metavar="FILE", type=Path, help="write each row with its prediction")
    add("--json", action="store_true", help="print the scores as JSON")
    add_recipe_arguments(command)
    add_cache_argument(command)
    add_model_arguments(command)

    add = new("cache", "show the cache's size, or clear it").add_argument
    add("--clear", action="store_true", help="delete it; saved streams and models stay")
    add("--json", action="store_true", help="print the sizes as JSON")

    add = (command := new("convert", "write a checkpoint from its source")).add_argument
    add("source", metavar="SOURCE", help="hierarq-base, hierarq-7b, any BLIP-VQA or InstructBLIP")
    add("out_dir", metavar="OUT_DIR")
    add("--dtype", choices=DTYPES, help="of the stored weights (default: the source's)")
    add("--image-size", type=int, metavar="PIXELS", help="the frames' side (default: 224)")
    add("--prompt-encoder", metavar="BERT", help="default: google-bert/bert-base-uncased")
    add("--revision", help="a branch, tag or commit of the source")
    add("--overwrite", action="store_true", help="replace the checkpoint in OUT_DIR")
    add_settings(command, "the model's config")
    return parser


def parse_command(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = build_parser()
    args, rest = parser.parse_known_args(argv)
    # argparse takes the questions right after the video, and would refuse any after an option.
    if rest and ("questions" not in args or any(text.startswith("--") for text in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        args.questions += rest
    return args
