"""Writing a table that a spreadsheet opens, in which text stays text."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from ..text.escaping import spreadsheet_text

Lines = Iterable[Sequence[Any]]  # The header, and then each row's cells.
NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


def free_name(name: str, columns: Iterable[str]) -> str:
    """A table keeps its own columns, so ours gives way."""
    taken = {column.strip().lower() for column in columns}
    while name in taken:
        name = f"hierarq_{name}"
    return name


def _as_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def _write_csv(path: Path, lines: Lines) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark.
        for cells in lines:
            texts = map(_as_text, cells)
            csv.writer(file).writerow(
                text if NUMBER.fullmatch(text) else spreadsheet_text(text) for text in texts
            )


def _write_excel(path: Path, lines: Lines) -> None:
    import openpyxl  # An extra.
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    workbook = openpyxl.Workbook()
    for row, cells in enumerate(lines, 1):
        for column, value in enumerate(cells, 1):
            if text := ILLEGAL_CHARACTERS_RE.sub(" ", _as_text(value)):
                workbook.active.cell(row, column, text).data_type = "s"  # Never a formula.
    workbook.save(path)


WRITERS: dict[str, Callable[[Path, Lines], None]] = {".csv": _write_csv, ".xlsx": _write_excel}
