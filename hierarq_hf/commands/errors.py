"""How a command ends: a mistake or a fault of the machine gets one line, and an exit status."""

import argparse
import errno
import io
import os
import pickle
import re
import sys
from collections.abc import Callable

import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError

from ..asking.display import one_line
from ..data.tables import TableError

EXPECTED = ValueError, OSError, ModuleNotFoundError, SafetensorError, StrictDataclassError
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
    if not isinstance(error, EXPECTED):
        return []
    if isinstance(error, TableError):
        return str(error).split("\n")
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return [f"{place}{error.strerror}. {REMEDIES.get(error.errno or 0, '')}".strip()]
    if isinstance(error, SafetensorError):
        if "while serializing" in str(error):
            return [f"{error}. {NO_ROOM}"]
        return [f"A weights file is damaged ({error}). Copy or download it again."]
    if isinstance(error, ModuleNotFoundError):
        return [f"{error}. Install it, or this package's extras: pip install '.[all]'"]
    return [" ".join(str(error).split())]


def run_command(command: Callable[[argparse.Namespace], None], args: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack the letters of a question.
        sys.stdout.reconfigure(errors="backslashreplace")
    transformers.logging.set_verbosity_error()
    try:
        command(args)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has what it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("hierarq: Interrupted.", file=sys.stderr)
        return 130
    except Exception as error:
        if not (lines := describe(error)):
            raise
        for line in lines:
            # A URL, with or without its scheme, may hold a password. C:/a@b is a file.
            line = re.sub(r"[\w.+-]{2,}:(/+\S*[@=]|[^\s/\\]\S*@)\S*", "The address", line)
            print(f"hierarq: {one_line(line)}", file=sys.stderr)
        return 1
    return 0
