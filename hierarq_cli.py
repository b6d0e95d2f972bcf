"""Starts the `hierarq` command.

This stands outside `hierarq_hf`, whose import must load PyTorch to register the models, so that
`--help` and a mistyped option are answered at once.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

COMMANDS = Path(__file__).parent / "hierarq_hf" / "commands"


def import_alone(name: str) -> ModuleType:
    """Import a module of `hierarq_hf.commands` without running any `__init__.py` above it."""
    package = sys.modules.setdefault("_hierarq_commands", ModuleType("_hierarq_commands"))
    package.__path__ = [str(COMMANDS)]
    return import_module(f"{package.__name__}.{name}")


def main(argv: Sequence[str] | None = None) -> int:
    args = import_alone("arguments").parse_command(argv)
    signals = import_alone("signals")
    try:
        with signals.stops_as_ctrl_c():
            from hierarq_hf.commands import run_subcommand
    except KeyboardInterrupt:
        return signals.report_interruption()
    return run_subcommand(args)
