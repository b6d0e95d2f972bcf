"""Reading tables as people save them. A cell is always text: "007" and "NA" stay."""

import ast
import csv
import io
import json
import os
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any

TARGETS = ("answer", "label", "captions")
COLUMNS = ("video", "question", *TARGETS, "start", "end", "options", "type")
LAYOUT = "video, and either question and answer, or label, or captions"
MAX_BYTES, MAX_ROWS = 250 * 10**6, 10**6
TIME = re.compile(r"\d+(:[0-5]\d){0,2}([.,]\d+)?|\.\d+|\d(\.\d+)?[eE][+-]?0?\d")
Records = Iterator[tuple[str, dict[str, Any]]]  # Where in the file, and the cells by column.


class TableError(ValueError):
    """A table can't be used. The message names the file, the row and the cause."""

    def __init__(self, message: str, rows: Sequence["Row"] = ()) -> None:
        super().__init__(message)
        self.rows = rows  # Those without a fault so far, whose videos may be checked too.


@dataclass(frozen=True)
class Row:
    place: str  # Such as "qa.csv, row 7", for messages.
    video: Path
    kind: str  # One of TARGETS.
    question: str  # For labels and captions it may be empty, until a task prompt is filled in.
    answers: tuple[str, ...]  # Only captions have more than one.
    start: float | None = None
    end: float | None = None
    options: tuple[str, ...] = ()  # If there are any, the answer is the likeliest of them.
    type: str = ""  # Scores are also given for each type.
    cells: dict[str, Any] = field(default_factory=dict)  # As written, with any other columns.
    seconds: float | None = None  # The length from `start` to `end`, once the video is checked.
    num_frames: int | None = None  # So many frames of this row, whatever the recipe says.

    @property
    def clip(self) -> tuple[Path, float | None, float | None, int | None]:
        """Rows with the same clip have the same frames."""
        return self.video, self.start, self.end, self.num_frames


def read_table(path: str | os.PathLike, videos: str | os.PathLike | None = None) -> list[Row]:
    """Return the rows of a CSV, TSV, JSON or JSON Lines file. Every bad row is reported at once.

    Video names are relative to `videos`, by default the table's own folder.
    """
    path = Path(path)
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TableError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    is_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson") or re.match(
        r"\s*\[?\s*\{", text
    )
    records = (_json_records if is_json else _csv_records)(path, text)
    return to_rows(path, records, Path(videos or path.parent))


def to_rows(name: object, records: Iterable[tuple[str, dict[str, Any]]], videos: Path) -> list[Row]:
    rows, faults = [], []
    for number, (place, cells) in enumerate(records, 1):
        if number > MAX_ROWS:
            raise TableError(f"{name} is over the limit of {MAX_ROWS:,} rows. Split it.")
        try:
            rows.append(
                _to_row(f"{name}, {place}", {_column(k): v for k, v in cells.items()}, videos)
            )
            if rows[-1].kind != rows[0].kind:
                raise ValueError(f"it has {rows[-1].kind}, but the first row has {rows[0].kind}.")
        except ValueError as error:
            faults.append(f"{name}, {place}: {error}")
    if faults or not rows:
        raise TableError("\n".join(faults) or f"{name} has no rows.", rows)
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
        except RecursionError as error:
            raise TableError(f"{path}, line {line}: it is nested too deeply.") from error
        for number, item in enumerate(items, 1):
            place = f"item {number}" if whole else f"line {line}"
            if not isinstance(item, dict):
                raise TableError(f"{path}, {place}: expected an object with {LAYOUT}.")
            yield place, item


def _csv_records(path: Path, text: str) -> Records:
    # The header is the first line that has our columns; it also tells the delimiter.
    lines = io.StringIO(text)
    for skipped, line in enumerate(lines, 1):
        for delimiter in ",;\t":
            header = [_column(x) for x in next(csv.reader([line[:10_000]], delimiter=delimiter))]
            if "video" in header and any(name in header for name in TARGETS):
                return _csv_rows(
                    path, csv.reader(lines, delimiter=delimiter, strict=True), header, skipped
                )
    raise TableError(f"{path} has no header with the columns {LAYOUT}.")


def _csv_rows(path: Path, reader: Any, header: list[str], skipped: int) -> Records:
    if twice := [name for name in COLUMNS if header.count(name) > 1]:
        raise TableError(f"{path} has two columns called {twice[0]}.")
    width, number = max(i for i, name in enumerate(header, 1) if name.strip()), skipped
    try:
        for number, cells in enumerate(reader, skipped + 1):
            if any(map(str.strip, cells[width:])):
                raise TableError(
                    f"{path}, row {number}: more cells than the header has. Put quotes around "
                    f"text that contains {reader.dialect.delimiter!r}."
                )
            if any(map(str.strip, cells)):
                yield (
                    f"row {number}",
                    {k: v for k, v in zip_longest(header, cells, fillvalue="") if k.strip()},
                )
    except csv.Error as error:
        raise TableError(f"{path}, row {number + 1}: {error}. Check its quotes.") from error


def _text(value: Any, name: str) -> str:
    if isinstance(value, list | dict):
        raise ValueError(f"{name} must be one value, not {value}.")
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _texts(value: Any, name: str) -> tuple[str, ...]:
    """Read a list, or a cell that holds one: in JSON or Python's notation, or parted by "|"."""
    if isinstance(value, str) and re.fullmatch(r"\s*\[\s*['\"].*\]\s*", value, re.DOTALL):
        try:
            value = ast.literal_eval(value.strip())
        except (ValueError, SyntaxError) as error:
            raise ValueError(f'{name} is no list. Write ["one", "two"] or one | two.') from error
    items = value if isinstance(value, list) else _text(value, name).split("|")
    return tuple(filter(None, (_text(item, name) for item in items)))


def parse_seconds(text: str) -> float:
    """Read seconds ("90", "1.5", "1,5") or a player's clock ("1:30", "0:01:30.5")."""
    if not TIME.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is no time. Write seconds, or minutes and seconds as 1:30.")
    parts = reversed(text.replace(",", ".").split(":"))
    return sum(float(part) * 60**place for place, part in enumerate(parts))


def _choose(answer: str, options: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """Return the right option and all of them, without any "A." in front."""
    letters = list(string.ascii_uppercase[: len(options)])
    marks = [re.match(rf"\(?{x}[.):]\s*", text) for x, text in zip(letters, options, strict=False)]
    plain = tuple(mark.string[mark.end() :] for mark in marks if mark) if all(marks) else options
    for names in plain, options, letters:
        if (said := answer.casefold()) in (known := [name.casefold() for name in names]):
            return plain[known.index(said)], plain
    raise ValueError(
        f"the answer {answer!r} is not among the options. Give its text or its letter."
    )


def _to_row(place: str, cells: dict[str, Any], videos: Path) -> Row:
    values = {x: _text(cells.get(x), x) for x in COLUMNS if x not in ("captions", "options")}
    kind = next((name for name in TARGETS if name in cells), None)
    if kind is None:
        raise ValueError(f"there is no {', '.join(TARGETS[:-1])} or {TARGETS[-1]}.")
    answers = _texts(cells[kind], kind) if kind == "captions" else (values[kind],)
    needed = {"video": values["video"], "question": values["question"] or kind != "answer"}
    if empty := [name for name, value in {**needed, kind: any(answers)}.items() if not value]:
        raise ValueError(f"there is no {' or '.join(empty)}.")
    if options := _texts(cells.get("options"), "options"):
        answer, options = _choose(answers[0], options)
        answers = (answer,)
    start, end = (parse_seconds(values[x]) if values[x] else None for x in ("start", "end"))
    if end is not None and end <= (start or 0):
        raise ValueError(f"end ({end:g} s) is not after start ({start or 0:g} s).")
    video = videos / values["video"].replace("\\", "/")
    return Row(
        place, video, kind, values["question"], answers, start, end, options, values["type"], cells
    )
