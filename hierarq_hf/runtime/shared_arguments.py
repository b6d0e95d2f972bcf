"""Arguments that several commands and the trainer have. It loads no large library."""

import argparse
import json
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ..storage.cache_location_and_size import GIGABYTES
from .addresses import addresses_among, hide_addresses

DTYPES = ("float32", "bfloat16", "float16")
VIDEO_HELP = "a video, a picture, or a folder of videos or of frames"
QUESTIONS_HELP = "in quotes; a fine-tuned model has its own"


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


def new_command(
    commands: Any, name: str, text: str, module: str | None = None
) -> argparse.ArgumentParser:
    """Add a command, which is run by the module of `commands` that has its name."""
    command = commands.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")
    command.set_defaults(module=module or name)
    return command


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


def add_sense_arguments(parser: argparse.ArgumentParser, default: str) -> None:
    text = f"listen, or read subtitles (default: {default})"
    parser.add_argument("--speech", action=argparse.BooleanOptionalAction, help=text)
    text = f"read the text on screen (default: {default})"
    parser.add_argument("--text", action=argparse.BooleanOptionalAction, help=text)


def add_asking_arguments(parser: argparse.ArgumentParser, may_listen: bool = True) -> None:
    add_model_arguments(parser, "hierarq-chat")
    if may_listen:
        add_sense_arguments(parser, "a chat model does")
    add_settings(parser, "the model's config, such as pictures=8")


def add_server_argument(parser: argparse.ArgumentParser) -> None:
    text = "an OpenAI-compatible base URL, whose --model reads the evidence in place of a VLM here"
    parser.add_argument("--server", metavar="URL", help=text)


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--videos", metavar="DIR", help="where the videos are (default: beside the table)")
    add("--prompt", help="the question for a table of labels or captions")
    add("--recipe", help="a TOML file, or a benchmark: breakfast, lvu, msvd-qa...")
    add("--ablation", metavar="NAME", help="a row of the paper's: full, both-fifo, no-lora...")
    add_settings(parser, "the recipe, or of the model's config")


def add_cache_argument(parser: argparse.ArgumentParser) -> None:
    size = os.environ.get("HIERARQ_CACHE_GB", f"{GIGABYTES:g}")
    text = "of frames' features to keep; 0: none"
    parser.add_argument(
        "--cache-gb", type=float, default=size, metavar="GB", help=f"{text} (default: %(default)s)"
    )


def add_footage_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", metavar="VIDEO", help=VIDEO_HELP)
    add_reading_arguments(parser)


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--start", metavar="TIME", help="where to begin: 90 or 1:30")
    add("--end", metavar="TIME", help="where to stop")
    add_cache_argument(parser)
