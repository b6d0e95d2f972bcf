"""Starts the `hierarq` command.

This stands outside `hierarq_hf`, whose import must load PyTorch to register the models, so that
`--help` and a mistyped option are answered at once.
"""

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

PACKAGE = Path(__file__).parent / "hierarq_hf"


def import_alone(name: str) -> ModuleType:
    """Import a module of `hierarq_hf` without running the package's own `__init__.py`."""
    package = sys.modules.setdefault("_hierarq_alone", ModuleType("_hierarq_alone"))
    package.__path__ = [str(PACKAGE)]
    return import_module(f"{package.__name__}.{name}")


@contextmanager
def long_lived_objects() -> Iterator[None]:
    """Spare the garbage collector what the block makes, which saves a second of PyTorch's import.

    A program that has imported the package already, and only calls `main`, is left as it is.
    """
    if "hierarq_hf" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    args = import_alone("commands.arguments").parse_command(argv)
    signals = import_alone("runtime.signals")
    try:
        with signals.stops_as_ctrl_c(), long_lived_objects():
            from hierarq_hf.commands.dispatch import run_subcommand
    except KeyboardInterrupt:
        return signals.report_interruption()
    return run_subcommand(args)


def run() -> None:
    """Run the command, and end the process once every library's handler of `atexit` has run.

    Taking PyTorch's modules apart would cost a second, or else Triton would report them as leaks.
    """
    status = None

    @atexit.register  # The first to be registered runs last.
    def end_at_once() -> None:
        if status is not None:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    status = main()
    raise SystemExit(status)
