"""Running the command that was named."""

import argparse
from importlib import import_module

from ..runtime.errors import run_command


def run_subcommand(args: argparse.Namespace) -> int:
    """Run the command that `args` names, and return its exit status."""

    def import_and_run(args: argparse.Namespace) -> None:
        import_module(f"{__package__}.{args.module}").run(args)  # It may need a missing extra.

    return run_command(import_and_run, args)
