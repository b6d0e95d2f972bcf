"""The arguments of the `hierarq` command.

This file imports no large library, and nor do those that it imports. `hierarq_cli.py` loads it
alone, so that `--help` and a mistyped option are answered before PyTorch is imported.
"""

import argparse
import re
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ..runtime.shared_arguments import (
    DTYPES,
    Parser,
    add_cache_argument,
    add_model_arguments,
    add_recipe_arguments,
    add_sense_arguments,
    add_server_argument,
    add_settings,
    new_command,
)
from .arguments_asking import add_asking_commands
from .arguments_finding import add_finding_commands

# An option, also with one hyphen too few, or with the dash that a word processor makes of two.
OPTION = re.compile(r"[-\u2010-\u2015\u2212]+[A-Za-z]\S*|--[\w-]+[ =].*")


def build_parser() -> argparse.ArgumentParser:
    parser = Parser("hierarq", description="Ask questions about long video.")
    parser.add_argument("--version", action="version", version=metadata.version("hierarq_hf"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add_asking_commands(commands)
    add_finding_commands(commands)

    command = new_command(commands, "eval", "score a table or a benchmark", "evaluate")
    add = command.add_argument
    add("table", metavar="TABLE", help="a table, a dataset, or a benchmark's annotations")
    add("--predictions", metavar="FILE", type=Path, help="write each row with its prediction")
    add("--json", action="store_true", help="print the scores as JSON")
    add_recipe_arguments(command)
    add_cache_argument(command)
    add_model_arguments(command)
    add_sense_arguments(command, "a chat model does, except under a recipe")

    for name in "ask", "chat", "chapters", "find", "eval", "app", "serve":
        add_server_argument(commands.choices[name])
    parser.set_defaults(server=None)

    add = new_command(commands, "cache", "show the cache's size, or clear it").add_argument
    add(
        "--clear", action="store_true", help="delete it; models, and streams given as --state, stay"
    )
    add("--json", action="store_true", help="print the sizes as JSON")

    command = new_command(commands, "convert", "write a checkpoint from its source")
    add = command.add_argument
    add(
        "source",
        metavar="SOURCE",
        help="hierarq-chat, -small, -base or -7b; a VLM, BLIP-VQA or InstructBLIP",
    )
    add("out_dir", metavar="OUT_DIR")
    add("--dtype", choices=DTYPES, help="of the stored weights (default: the source's)")
    add(
        "--image-size",
        type=int,
        metavar="PIXELS",
        help="the frames' side (default: 224, or --vision's own)",
    )
    add("--vision", metavar="ID", help="hierarq-small's image encoder (default: SigLIP 2)")
    add("--language", metavar="ID", help="hierarq-small's causal model (default: SmolLM2-135M)")
    add("--prompt-encoder", metavar="BERT", help="default: BERT-base; for hierarq-small, MiniLM")
    add("--glancer", metavar="SIGLIP", help="default: google/siglip2-base-patch16-224")
    add("--revision", help="a branch, tag or commit of the source")
    add("--overwrite", action="store_true", help="replace the checkpoint in OUT_DIR")
    add_settings(command, "the model's config")
    return parser


def parse_command(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser, words = build_parser(), list(sys.argv[1:] if argv is None else argv)
    args, unknown = parser.parse_known_args(words)
    if (questions := getattr(args, "questions", getattr(args, "queries", None))) is not None:
        # argparse takes the questions right after the video, and leaves any that follow an option.
        questions += [word for word in unknown if word != "--"]
        literal = words[words.index("--") :] if "--" in words else []
        texts = *questions, *getattr(args, "options", ())
        unknown = [text for text in texts if OPTION.fullmatch(text) and text not in literal]
    if unknown:
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    if args.server is not None:
        _name_the_servers_model(parser, args)
    return args


def _name_the_servers_model(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    """Make `args.server` its URL and its model's name, which must never be looked up on the Hub."""
    if args.model in ("hierarq-chat", "hierarq-base"):
        parser.error("--server needs --model, with the name that the server gives its model")
    if args.quantize:
        parser.error("--quantize shrinks a model that runs here, and not one behind --server")
    args.server, args.model = (args.server, args.model), "hierarq-chat"
