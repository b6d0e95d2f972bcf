"""Starts the `hierarq` command.

This stands outside `hierarq_hf`, whose import must load PyTorch to register the models, so that
`--help` and a mistyped option are answered at once.
"""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

ARGUMENTS = Path(__file__).parent / "hierarq_hf" / "commands" / "arguments.py"


def main(argv: Sequence[str] | None = None) -> int:
    args = runpy.run_path(str(ARGUMENTS))["parse_command"](argv)
    try:
        from hierarq_hf.commands import run_subcommand
    except KeyboardInterrupt:
        print("hierarq: Interrupted.", file=sys.stderr)
        return 130
    return run_subcommand(args)
