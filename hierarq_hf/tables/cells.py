"""Reading one cell as text, as a list or as a time. Text stays as it is, "007" and "NA" too."""

import ast
import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import time, timedelta
from decimal import Decimal
from typing import Any

from ..text.times import parse_seconds

# Python parts a list's items by commas, and NumPy, whose notation `datasets` writes, by spaces.
ITEM = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+(?:\.\d*)?|None)"""
LIST = re.compile(rf"[\[(]\s*(?:{ITEM}(?:(?:\s*,\s*|\s+){ITEM})*\s*,?\s*)?[\])]")
# Brackets around quotes or commas. A caption such as "[music] A man sings." is not among them.
MEANT_AS_LIST = re.compile(r"""(array\()?[\[({]\s*['"‘“].*[\])}]|\[[^]]*[,'"][^]]*]""", re.DOTALL)


@dataclass(frozen=True)
class Unreadable:
    """A cell whose meaning the file has lost. It is a fault only in a column that is read."""

    value: Any
    cause: str

    def __str__(self) -> str:
        return str(self.value)


def is_nan(value: Any) -> bool:
    """Return whether `value` is a missing one as pandas has it, which JSON can't hold."""
    return isinstance(value, float) and math.isnan(value)


def read_text(value: Any, column: str) -> str:
    """Return a cell's text, which is empty for a missing value."""
    if isinstance(value, str):
        if re.search("[\ud800-\udfff]", value):
            raise ValueError(f"{column} holds half of a character, so it is no Unicode text.")
        return value.strip()
    if value is None or is_nan(value):
        return ""
    if isinstance(value, int) or isinstance(value, float) and math.isfinite(value):
        return json.dumps(value)  # A boolean is "true" or "false".
    if isinstance(value, Decimal | time | timedelta):
        return str(value)
    if isinstance(value, Unreadable):
        raise ValueError(f"{column} {value.cause}")
    if isinstance(value, list | tuple | dict):
        raise ValueError(f"{column} must be one value, not {str(value)[:80]}.")
    raise ValueError(f"{column} must be text or a finite number, not {str(value)[:80]}.")


def is_written_list(text: str) -> bool:
    """Return whether `text` is a list of strings, as a program writes one into a CSV file."""
    return bool(re.match(r"""\[\s*['"]""", text) and LIST.fullmatch(text))


def read_list(value: Any, column: str) -> list[str]:
    """Read a list, or a cell that holds one. Empty items keep their places."""
    items = value if isinstance(value, list) else _split(read_text(value, column), column)
    return [read_text(item, column) for item in items]


def _split(text: str, column: str) -> list[Any]:
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    if LIST.fullmatch(text):
        with suppress(ValueError, SyntaxError):
            return [ast.literal_eval(item) for item in re.findall(ITEM, text)]
    has_several_lines = "\n" in text and "|" not in text  # Of one item, or of one each?
    if MEANT_AS_LIST.fullmatch(text) or has_several_lines:
        raise ValueError(f'{column} is no clear list. Write ["one", "two"] or one | two.')
    return text.split("|")


def read_time(value: Any, column: str) -> float | None:
    text = read_text(value, column)
    try:
        return parse_seconds(text) if text else None
    except ValueError as error:
        raise ValueError(f"{column}: {error}") from error
