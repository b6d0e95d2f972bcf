"""Running the command that was named."""

import argparse
from contextlib import nullcontext
from importlib import import_module

from ..runtime.errors import run_command
from ..runtime.progress_bar import progress_bar_of_a_command

ENDLESS = "app", "serve", "mcp", "watch"  # The servers tell their clients of progress.


def run_subcommand(args: argparse.Namespace) -> int:
    """Run the command that `args` names, and return its exit status."""

    def import_and_run(args: argparse.Namespace) -> None:
        command = import_module(f"{__package__}.{args.module}")  # It may need a missing extra.
        with nullcontext() if args.module in ENDLESS else progress_bar_of_a_command():
            command.run(args)

    return run_command(import_and_run, args)
