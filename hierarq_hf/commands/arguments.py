"""The arguments of the `hierarq` command.

This file imports only the standard library, and siblings that do the same. `hierarq_cli.py` loads
it alone, so that `--help` and a mistyped option are answered before PyTorch is imported.
"""

import argparse
import json
import math
import os
import re
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NoReturn

from .addresses import addresses_among, hide_addresses

DTYPES = ("float32", "bfloat16", "float16")
# An option, also with one hyphen too few, or with the dash that a word processor makes of two.
OPTION = re.compile(r"[-\u2010-\u2015\u2212]+[A-Za-z]\S*|--[\w-]+[ =].*")


class Parser(argparse.ArgumentParser):
    """Its errors show no address."""

    addresses: Sequence[str] = ()

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self.addresses = list(addresses_among(sys.argv[1:] if args is None else args))
        return super().parse_known_args(args, namespace)

    def error(self, message: str) -> NoReturn:
        if self.addresses and message.startswith("unrecognized arguments"):
            # Without quotes, the shell splits an address at its spaces. These may be its pieces.
            options = re.findall(r"(?<= )--?[a-z][a-z-]*(?=[ =]|$)", message)
            message = f"unrecognized arguments: {' '.join(options) or 'put the address in quotes'}"
        super().error(hide_addresses(message, self.addresses))


def setting(text: str) -> tuple[str, object]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value.lower() if value in ("True", "False") else value)
    except json.JSONDecodeError:
        return name, None if value == "None" else value


def add_model_arguments(parser: argparse.ArgumentParser, default: str = "hierarq-base") -> None:
    add = parser.add_argument
    add(
        "--model", default=default, help=f"a folder or Hub id, or any chat VLM (default: {default})"
    )
    add("--fps", type=float, help="frames a second to read")
    add("--device", help="cpu, cuda, mps... (default: the best there is)")
    dtype = os.environ.get("HIERARQ_DTYPE")
    add("--dtype", choices=DTYPES, default=dtype, help="default: what suits the model and machine")
    add("--quantize", choices=("4bit", "8bit"), help="shrink the language model with bitsandbytes")


def add_settings(parser: argparse.ArgumentParser, of: str) -> None:
    options = {"action": "append", "default": [], "help": f"a value of {of}"}
    parser.add_argument("--set", type=setting, metavar="KEY=VALUE", **options)  # type: ignore[arg-type]


def add_asking_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, "hierarq-chat")
    add_settings(parser, "the model's config, such as pictures=8")


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--videos", metavar="DIR", help="where the videos are (default: beside the table)")
    add("--prompt", help="the question for a table of labels or captions")
    add("--recipe", help="a TOML file, or a benchmark: breakfast, lvu, msvd-qa...")
    add("--ablation", metavar="NAME", help="a row of the paper's: full, both-fifo, no-lora...")
    add_settings(parser, "the recipe, or of the model's config")


def add_cache_argument(parser: argparse.ArgumentParser) -> None:
    size, text = os.environ.get("HIERARQ_CACHE_GB", "5"), "of frames' features to keep; 0: none"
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
    add_asking_arguments(command)

    add = (command := new("find", "list the moments that match a description")).add_argument
    add_footage_arguments(command)
    add("description", metavar="DESCRIPTION", help='such as "a dog on a skateboard"')
    add("--threshold", type=float, metavar="P", help="the least score to list, from 0 to 1")
    add("--json", action="store_true", help="print a line of JSON for each video")
    add_asking_arguments(command)

    add = (
        command := new("chapters", "cut a video into parts, and give each a sentence")
    ).add_argument
    add_footage_arguments(command)
    add("--output", metavar="FILE", type=Path, help="also write them as .vtt, .srt or .csv")
    add("--json", action="store_true", help="print a line of JSON for each chapter")
    add_asking_arguments(command)

    add = (command := new("watch", "keep answering as a live source plays")).add_argument
    add("source", metavar="SOURCE", help="a camera's number, a URL, a file, or - for a pipe")
    add("questions", metavar="QUESTION", nargs="*", help=questions)
    add("--state", metavar="FILE", type=Path, help="save to this file, and resume from it")
    add("--patience", type=float, default=math.inf, metavar="SECONDS", help="to keep reconnecting")
    add("--json", action="store_true", help="print a line of JSON for each changed answer")
    add_asking_arguments(command)
    command.set_defaults(model=None)  # A saved stream knows its family.

    add = (command := new("app", "serve the web page on 127.0.0.1")).add_argument
    add("--port", type=int, metavar="N", help="default: the first free one from 7860")
    add_asking_arguments(command)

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
    add(
        "source",
        metavar="SOURCE",
        help="hierarq-chat, -base or -7b; a VLM, BLIP-VQA or InstructBLIP",
    )
    add("out_dir", metavar="OUT_DIR")
    add("--dtype", choices=DTYPES, help="of the stored weights (default: the source's)")
    add("--image-size", type=int, metavar="PIXELS", help="the frames' side (default: 224)")
    add("--prompt-encoder", metavar="BERT", help="default: google-bert/bert-base-uncased")
    add("--glancer", metavar="SIGLIP", help="default: google/siglip2-base-patch16-224")
    add("--revision", help="a branch, tag or commit of the source")
    add("--overwrite", action="store_true", help="replace the checkpoint in OUT_DIR")
    add_settings(command, "the model's config")
    return parser


def parse_command(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser, words = build_parser(), list(sys.argv[1:] if argv is None else argv)
    args, unknown = parser.parse_known_args(words)
    if "questions" in args:
        # argparse takes the questions right after the video, and leaves any that follow an option.
        args.questions += [word for word in unknown if word != "--"]
        literal = words[words.index("--") :] if "--" in words else []
        texts = *args.questions, *getattr(args, "options", ())
        unknown = [text for text in texts if OPTION.fullmatch(text) and text not in literal]
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    return args
