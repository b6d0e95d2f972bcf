"""From CSV, JSON, Parquet or a dataset to records: each row's place, and its cells by column."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..storage.atomic_files import staged
from ..storage.cache_location_and_size import cache_folder
from .columns import NEEDED, find_layout, is_header
from .rows import MAX_ROWS, Records, TableError

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"


def text_records(path: Path) -> Records:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TableError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from error
    if path.suffix.lower() in JSON_SUFFIXES or re.match(r"\s*\[?\s*\{", text):
        return _json_records(path, text)
    return _csv_records(path, text)


def _json_records(path: Path, text: str) -> Records:
    items: Iterable[tuple[str, Any]]
    if text.lstrip().startswith("["):
        items = ((f"item {n}", item) for n, item in enumerate(_parse_json(path, text, 1), 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        items = (
            (f"line {n}", item) for n, line in lines for item in _parse_json(path, f"[{line}]", n)
        )
    for place, item in items:
        if not isinstance(item, dict):
            raise TableError(f"{path}, {place}: expected an object with {NEEDED}.")
        yield place, item


def _parse_json(path: Path, text: str, first_line: int) -> list[Any]:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise TableError(f"{path}, line {first_line + error.lineno - 1}: {error.msg}.") from error
    except RecursionError as error:
        raise TableError(f"{path}, line {first_line}: it is nested too deeply.") from error


def _csv_records(path: Path, text: str) -> Records:
    # The header is the first line that has our columns; it also tells the delimiter.
    lines = io.StringIO(text)
    for number, line in enumerate(lines, 1):
        if not re.search("vid|clip|file|path", line, re.IGNORECASE):  # A quick look is enough.
            continue
        for delimiter in ",;\t":
            dialect: Any = {"delimiter": delimiter, "skipinitialspace": True}
            header = next(csv.reader([line[:10_000]], **dialect))
            if is_header(header):
                reader = csv.reader(lines, strict=True, **dialect)
                remedy = f"Put quotes around text that contains {delimiter!r}."
                rows = _numbered_rows(path, reader, number + 1)
                return under_header(path, header, rows, remedy)
    raise TableError(f"{path} has no header with the columns {NEEDED}.")


def _numbered_rows(path: Path, reader: Any, number: int) -> Iterable[tuple[int, list[str]]]:
    try:
        for cells in reader:
            yield number, cells
            number += 1
    except csv.Error as error:
        raise TableError(f"{path}, row {number}: {error}. Check its quotes.") from error


def under_header(
    path: Path, header: Sequence[str], rows: Iterable[tuple[int, list[Any]]], remedy: str
) -> Records:
    """Name the cells of numbered rows. `remedy` is for a row that is longer than the header."""
    try:
        find_layout(tuple(header))  # Now, because a record can't show that a name came twice.
    except ValueError as error:
        raise TableError(f"{path}: {error}") from error
    width = max(place for place, name in enumerate(header, 1) if name.strip())
    for number, cells in rows:
        is_filled = [bool(str(cell).strip()) for cell in cells]
        if any(is_filled[width:]):
            raise TableError(f"{path}, row {number}: more cells than the header has. {remedy}")
        if any(is_filled):
            named = zip_longest(header, cells, fillvalue="")
            yield f"row {number}", {name: cell for name, cell in named if name.strip()}


def parquet_records(path: Path) -> Records:
    import pyarrow as pa  # Slow to import.
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:
            if file.metadata.num_rows > MAX_ROWS:
                raise TableError(f"{path} is over the limit of {MAX_ROWS:,} rows. Split it.")
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"{path} is no Parquet file, or is damaged.") from error
    for place, column in enumerate(table.schema):
        if column.type == pa.float32():  # By way of its digits, or 0.1 would be 0.10000000149.
            widened = table[place].cast(pa.string()).cast(pa.float64())
            table = table.set_column(place, column.name, widened)

    # `datasets` stores a label's number, and keeps the names here.
    notes = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = notes.get("info", {}).get("features", {})
    labels = {k: v["names"] for k, v in features.items() if isinstance(v, dict) and "names" in v}
    for number, record in enumerate(table.to_pylist(), 1):
        for name, value in record.items():
            if isinstance(value, float) and value.is_integer():  # As pandas has those beside a gap.
                record[name] = int(value)
        yield f"row {number}", _decoded(record, labels)


def dataset_records(dataset: Any) -> Records:
    import datasets  # Slow to import.

    labels = {}
    for name, feature in dataset.features.items():
        if isinstance(feature, datasets.Video):
            dataset = dataset.cast_column(name, datasets.Video(decode=False))
        elif isinstance(feature, datasets.ClassLabel):
            labels[name] = feature.names
    for index, record in enumerate(dataset):
        yield f"index {index}", _decoded(record, labels)


def _decoded(record: dict[str, Any], labels: dict[str, list[str]]) -> dict[str, Any]:
    """Turn labels and videos, as `datasets` stores them, into names and paths."""
    for name, value in record.items():
        if name in labels and isinstance(value, int):  # -1 stands for no label.
            record[name] = labels[name][value] if 0 <= value < len(labels[name]) else None
        elif name.lower() == "video" and isinstance(value, dict) and "bytes" in value:
            record[name] = _unpack(value["bytes"]) if value["bytes"] else value.get("path")
    return record


def _unpack(video: bytes) -> str:
    path = cache_folder("videos") / hashlib.sha256(video).hexdigest()
    if not path.exists():
        with staged(path) as draft:
            draft.write_bytes(video)
    return str(path)
