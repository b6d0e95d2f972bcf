"""How a command ends: a mistake or a fault of the machine gets one line, and an exit status."""

import argparse
import io
import os
import sys
from collections.abc import Callable

import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError

from .data.tables import TableError

OUT_OF_MEMORY = MemoryError, torch.OutOfMemoryError
EXPECTED = ValueError, OSError, ModuleNotFoundError, SafetensorError, StrictDataclassError


def one_line(text: str) -> str:
    """Keep line breaks and terminal escapes in a question, answer or file name from acting."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def describe(error: BaseException) -> list[str]:
    """Return the lines to show for an error: one, or one for each bad row of a table."""
    if isinstance(error, TableError):
        return str(error).split("\n")
    if isinstance(error, OSError) and error.strerror:
        return [f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."]
    if isinstance(error, OUT_OF_MEMORY):
        return ["Out of memory. Try --quantize 4bit, fewer questions, or a lower micro_batch_size."]
    if isinstance(error, SafetensorError):
        return [f"A weights file is damaged, or can't be written: {error}"]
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
    except (*EXPECTED, *OUT_OF_MEMORY) as error:
        for line in describe(error):
            print(f"hierarq: {one_line(line)}", file=sys.stderr)
        return 1
    return 0
