"""The command line of examples/finetune.py."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ..runtime.shared_arguments import Parser, add_model_arguments, add_recipe_arguments


def parse_arguments(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = Parser(
        "finetune.py",
        description="Fine-tune HierarQ. Run the same command again to resume it. With no --train, "
        "it learns from generated clips.",
    )
    add = parser.add_argument
    add("--train", metavar="TABLE", help="a table, a dataset, or a benchmark's annotations")
    add("--eval", metavar="TABLE", help="scored now and then, to keep the best weights")
    add("--output", metavar="DIR", type=Path, default="hierarq-finetuned", help="%(default)s")
    add("--epochs", type=int, help="default: enough to see about 500 examples")
    add("--max-steps", type=int, metavar="N", help="in place of --epochs")
    add(
        "--batch-size", type=int, metavar="N", help="examples a step, over all devices (default: 4)"
    )
    add("--learning-rate", type=float, metavar="RATE", help="default: 5e-5")
    add("--seed", type=int)
    add("--feature-cache", metavar="DIR", type=Path, help="keep frames' features for later runs")
    add("--report-to", nargs="+", metavar="TRACKER", help="tensorboard, wandb, trackio...")
    add("--push-to-hub", nargs="?", const="", metavar="REPO", help="default: the output's name")
    add("--public", action="store_true", help="create a public repository, or allow one that is")
    add_recipe_arguments(parser)
    add_model_arguments(parser)
    return parser.parse_args(argv)
