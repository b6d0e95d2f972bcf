"""How a command ends: a mistake or a fault of the machine gets one line, and an exit status."""

import argparse
import errno
import io
import os
import pickle
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr

import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError

from ..tables.rows import TableError
from ..text.escaping import one_line
from .addresses import Discreet, addresses_among, hide_addresses, refuse_addresses
from .signals import report_interruption, stops_as_ctrl_c

EXPECTED = ValueError, OSError, SafetensorError, StrictDataclassError
NO_ROOM, NO_RIGHT = "Free some space, or write to another disk.", "Choose another place."
REMEDIES = {errno.ENOSPC: NO_ROOM, errno.EACCES: NO_RIGHT, errno.EROFS: NO_RIGHT}


def describe(error: Exception) -> list[str]:
    """Return the lines to show: one, one for each bad row of a table, or none if it is a bug."""
    # On a CPU and on MPS, PyTorch raises a plain RuntimeError.
    if isinstance(error, MemoryError) or (
        isinstance(error, RuntimeError)
        and re.search("out of memory|CPUAllocator|allocate memory", str(error))
    ):
        return ["Out of memory. Try --quantize 4bit, fewer questions, or a lower micro_batch_size."]
    if isinstance(error, pickle.UnpicklingError):
        return ["A weights file holds more than tensors, or is damaged. Use one in safetensors."]
    if isinstance(error, ImportError) and not error.name:  # Transformers names what a model needs.
        return [" ".join(str(error).split())]
    if not isinstance(error, (*EXPECTED, ModuleNotFoundError)):
        return []
    if isinstance(error, TableError):
        return str(error).split("\n")
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return [f"{place}{error.strerror}. {REMEDIES.get(error.errno or 0, '')}".strip()]
    if isinstance(error, SafetensorError):
        if "while serializing" in str(error):
            return [f"{error}. {NO_ROOM}"]
        return [f"A file of tensors is damaged ({error})."]
    if isinstance(error, UnicodeEncodeError) and error.encoding == "utf-8":
        return [f"{error.object[:200]!r} holds a byte that is not UTF-8. Rename or retype it."]
    if isinstance(error, ModuleNotFoundError):
        return [f"{error}. Install it, or this package's extras: pip install '.[all]'"]
    return [" ".join(str(error).split())]


@contextmanager
def reading_weights(model: object) -> Iterator[None]:
    """Blame a damaged file on the model. The error names none, and only weights can be fetched."""
    try:
        yield
    except SafetensorError as error:
        if "while serializing" in str(error):
            raise
        raise OSError(
            f"A weights file is damaged in {model} ({error}). Copy or download it again."
        ) from error


def run_command(command: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> int:
    """Run a command, and return its exit status."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A console may lack the letters of a question. A file or a pipe has them all.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    transformers.logging.set_verbosity_error()
    addresses = list(addresses_among([*sys.argv[1:], *vars(args).values()]))
    with stops_as_ctrl_c(), redirect_stderr(Discreet(sys.stderr, addresses)):
        try:
            refuse_addresses(args)
            command(args)
            sys.stdout.flush()
        except BrokenPipeError:  # The reader, such as `head`, has what it wants.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KeyboardInterrupt:
            return report_interruption()
        except Exception as error:
            lines = describe(error)
            for line in lines:
                print(f"hierarq: {one_line(line)}", file=sys.stderr)
            if not lines:  # A bug. Python may print its traceback only if that shows no address.
                report = traceback.format_exc()
                if hide_addresses(report, addresses) == report:
                    raise
                print(report, file=sys.stderr)
            return 1
    return 0
