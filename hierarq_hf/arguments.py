"""The options that commands share."""

import argparse
import json

from .data.recipes import ABLATIONS, NAMES, Recipe, load_recipe

DTYPES = ("float32", "bfloat16", "float16")
SHORTCUTS = ("fps", "prompt", "epochs", "max_steps", "batch_size", "learning_rate", "seed")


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
    add("--dtype", choices=DTYPES, help="default: float32, or bfloat16 for a large model")
    add("--quantize", choices=("4bit", "8bit"), help="shrink the language model with bitsandbytes")


def add_settings(parser: argparse.ArgumentParser, of: str) -> None:
    parser.add_argument(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"a value of {of}",
    )


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--videos", metavar="DIR", help="where the videos are (default: beside the table)")
    add("--prompt", help="the question for a table of labels or captions")
    add("--recipe", help=f"a TOML file, or one of {', '.join(NAMES)}")
    add("--ablation", choices=ABLATIONS, metavar="NAME", help=f"one of {', '.join(ABLATIONS)}")
    add_settings(parser, "the recipe, or of the model's config")


def recipe_from(args: argparse.Namespace) -> Recipe:
    given = [
        (name, value) for name in SHORTCUTS if (value := getattr(args, name, None)) is not None
    ]
    return load_recipe(args.recipe, args.ablation, [*given, *args.set])
