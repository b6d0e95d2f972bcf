"""Reading tables of questions as people save them. A cell is always text: "007" and "NA" stay."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

REQUIRED = ("video", "question", "answer")
COLUMNS = (*REQUIRED, "start", "end")
TIME = re.compile(r"\d+(:[0-5]\d){0,2}([.,]\d+)?|\.\d+")
Records = Iterator[tuple[str, dict[str, Any]]]  # Where in the file, and the cells by column.


class TableError(ValueError):
    """A table can't be used. The message names the file, the row and the cause."""


@dataclass(frozen=True)
class Row:
    place: str  # Such as "qa.csv, row 7", for messages.
    video: Path
    question: str
    answer: str
    start: float | None
    end: float | None
    cells: dict[str, Any]  # The whole row, with any other columns.


def read_table(path: str | os.PathLike, videos: str | os.PathLike | None = None) -> list[Row]:
    """Return the rows of a CSV, TSV, JSON or JSON Lines file. Every bad row is reported at once.

    Video names are relative to `videos`, by default the table's own folder.
    """
    path = Path(path)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TableError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(
        r"\s*\[?\s*\{", text
    )
    rows, faults = [], []
    for place, cells in (_json_records if is_json else _csv_records)(path, text):
        try:
            rows.append(_to_row(f"{path}, {place}", cells, Path(videos or path.parent)))
        except ValueError as error:
            faults.append(f"{path}, {place}: {error}")
    if faults or not rows:
        raise TableError("\n".join(faults) or f"{path} has no rows.")
    return rows


def _column(name: str) -> str:
    return name.strip().lower() if name.strip().lower() in COLUMNS else name


def _json_records(path: Path, text: str) -> Records:
    whole = text.lstrip().startswith("[")
    for line, part in enumerate([text] if whole else text.split("\n"), 1):
        try:
            items = json.loads(part if whole else f"[{part}]")
        except json.JSONDecodeError as error:
            raise TableError(f"{path}, line {line + error.lineno - 1}: {error.msg}.") from error
        for number, item in enumerate(items, 1):
            place = f"item {number}" if whole else f"line {line}"
            if not isinstance(item, dict):
                raise TableError(f"{path}, {place}: expected an object with {', '.join(REQUIRED)}.")
            yield place, {_column(name): value for name, value in item.items()}


def _csv_records(path: Path, text: str) -> Records:
    # The header is the first line that has our columns; it also tells the delimiter.
    lines = io.StringIO(text)
    for skipped, line in enumerate(lines, 1):  # noqa: B007
        splits = {
            d: [_column(x) for x in next(csv.reader([line[:10_000]], delimiter=d))] for d in ",;\t"
        }
        if delimiter := next((d for d, names in splits.items() if {*REQUIRED} <= {*names}), None):
            break
    else:
        raise TableError(f"{path} has no header with the columns {', '.join(REQUIRED)}.")
    header = splits[delimiter]
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise TableError(f"{path} has two columns called {twice[0]}.")
    width, number = max(i for i, name in enumerate(header, 1) if name.strip()), skipped
    try:
        for number, cells in enumerate(
            csv.reader(lines, delimiter=delimiter, strict=True), skipped + 1
        ):
            if any(map(str.strip, cells[width:])):
                raise TableError(
                    f"{path}, row {number}: more cells than the header has. Put quotes around "
                    f"text that contains {delimiter!r}."
                )
            if any(map(str.strip, cells)):
                yield (
                    f"row {number}",
                    {k: v for k, v in zip(header, cells, strict=False) if k.strip()},
                )
    except csv.Error as error:
        raise TableError(f"{path}, row {number + 1}: {error}. Check its quotes.") from error


def _text(cells: dict[str, Any], name: str) -> str:
    value = cells.get(name)
    if isinstance(value, list | dict):
        raise ValueError(f"{name} must be one value, not {value}.")
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def parse_seconds(text: str) -> float:
    """Read seconds ("90", "1.5", "1,5") or a player's clock ("1:30", "0:01:30.5")."""
    if not TIME.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is no time. Write seconds, or minutes and seconds as 1:30.")
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts))


def _to_row(place: str, cells: dict[str, Any], videos: Path) -> Row:
    values = {name: _text(cells, name) for name in COLUMNS}
    if empty := [name for name in REQUIRED if not values[name]]:
        raise ValueError(f"there is no {' or '.join(empty)}.")
    if cells.get("options"):
        raise ValueError("multiple-choice options are not supported.")
    start, end = (parse_seconds(values[x]) if values[x] else None for x in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise ValueError(f"end ({end:g} s) is not after start ({start or 0:g} s).")
    video = videos / values["video"].replace("\\", "/")
    return Row(place, video, values["question"], values["answer"], start, end, cells)
