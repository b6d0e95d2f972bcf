"""Reading tables as people save them. What would take a guess is refused, by row and column."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..video.folders import PICTURE_SUFFIXES
from .cells import is_nan, is_written_list, read_list, read_text, read_time
from .columns import TARGETS, Layout, find_layout, tidy_name
from .conversations import split_conversation
from .excel import excel_records
from .file_formats import parquet_records, text_records
from .options import Choice, read_choice, read_options
from .rows import MAX_BYTES, MAX_ROWS, Row, TableError

READERS = {".parquet": parquet_records, ".xlsx": excel_records, ".xlsm": excel_records}
UNREAD_SUFFIXES = ".xls", ".xlsb", ".ods", ".numbers"
# What lies beside a video under its name. Any other file may be one.
NO_VIDEO_SUFFIXES = {
    *PICTURE_SUFFIXES,
    *(".csv", ".json", ".labels", ".npy", ".npz", ".pkl", ".pt", ".txt", ".xml"),
    *(".ass", ".srt", ".vtt"),
    *(".flac", ".m4a", ".mp3", ".wav"),
}


def read_table(
    path: str | os.PathLike, videos: str | os.PathLike | None = None, answered: bool = True
) -> list[Row]:
    """Return the rows of a CSV, TSV, JSON, JSON Lines, Parquet or Excel file.

    Every bad row is reported at once. Video names are relative to `videos`, by default the table's
    own folder. Unless it is `answered`, a row needs a question, and any answer is not read.
    """
    path = Path(path)
    if path.stat().st_size > MAX_BYTES:
        raise TableError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise TableError(
            f'{path} is in a format that is not read. Save it as .xlsx or "CSV UTF-8".'
        )
    read_records = READERS.get(path.suffix.lower(), text_records)
    return to_rows(path, read_records(path), Path(videos or path.parent), answered)


def to_rows(
    name: object, records: Iterable[tuple[str, dict[str, Any]]], videos: Path, answered: bool = True
) -> list[Row]:
    """Return the rows of the table `name`, from each record's place and cells."""
    folder, faults = VideoFolder(videos), []
    read: list[tuple[Row, Choice | None]] = []
    for number, (place, record) in enumerate(records, 1):
        if number > MAX_ROWS:
            raise TableError(f"{name} is over the limit of {MAX_ROWS:,} rows. Split it.")
        place = f"{name}, {place}"
        try:
            for cells in split_conversation(record):
                row, choice = _read_row(place, cells, folder, answered)
                if read and row.kind != read[0][0].kind:
                    raise ValueError(f"it has {row.kind}, but the first row has {read[0][0].kind}.")
                read.append((row, choice))
        except TableError:  # A fault of the columns, which every row would repeat.
            raise
        except ValueError as error:
            faults.append(f"{place}: {error}")

    # Where the answer "2" may be an option's text or its number, the other rows tell which.
    choices = [choice for _, choice in read if choice]
    ways = [way for way in ("text", "mark") if all(way in x.meanings for x in choices)]
    rows = []
    for row, choice in read:
        try:
            rows.append(replace(row, answers=(choice.right_option(ways),)) if choice else row)
        except ValueError as error:
            faults.append(f"{row.place}: {error}")
    if faults or not rows:
        raise TableError("\n".join(faults) or f"{name} has no rows.", rows)
    return rows


class VideoFolder:
    """Finds the file that a table names, with or without its suffix."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.found: dict[str, Path] = {}
        self.listings: dict[Path, dict[str, list[Path]]] = {}  # Each folder's files, by stem.

    def find(self, name: str) -> Path:
        if name not in self.found:
            path = self.path / name.replace("\\", "/")
            self.found[name] = path if os.path.exists(path) else self._with_suffix(path)
        return self.found[name]

    def _with_suffix(self, path: Path) -> Path:
        if path.parent not in self.listings:
            by_stem: dict[str, list[Path]] = defaultdict(list)
            for file in sorted(path.parent.iterdir()) if os.path.isdir(path.parent) else []:
                by_stem[file.stem].append(file)
            self.listings[path.parent] = by_stem
        files = self.listings[path.parent].get(path.name, [])
        videos = [file for file in files if file.suffix.lower() not in NO_VIDEO_SUFFIXES]
        # A picture beside a video of the same name is its thumbnail.
        files = videos or [file for file in files if file.suffix.lower() in PICTURE_SUFFIXES]
        if len(files) > 1:
            raise ValueError(f"video may be {files[0].name} or {files[1].name}. Add its suffix.")
        return files[0] if files else path  # A missing one is reported when videos are checked.


def _read_row(
    place: str, cells: dict[str, Any], folder: VideoFolder, answered: bool
) -> tuple[Row, Choice | None]:
    try:
        layout = find_layout(tuple(cells))
    except ValueError as error:
        raise TableError(f"{place}: {error}") from error
    kind = layout.kind if answered else "answer"
    if kind is None:
        raise ValueError(f"there is no {', '.join(TARGETS[:-1])} or {TARGETS[-1]}.")
    ours = {column: cells[name] for column, name in layout.names.items()}
    for column, names in layout.series.items():
        ours[column] = [cells[name] for name in names.values()]

    video = read_text(ours.get("video"), "video")
    question = read_text(ours.get("question"), "question")
    answers = _read_answers(ours[kind], kind) if answered else ()
    needed = {
        "video": video,
        "question": question or kind != "answer",
        kind: answers or not answered,
    }
    if empty := [column for column, value in needed.items() if not value]:
        raise ValueError(f"there is no {' or '.join(empty)}.")

    start, end = read_time(ours.get("start"), "start"), read_time(ours.get("end"), "end")
    if end is not None and end <= (start or 0):
        raise ValueError(f"end ({end:g} s) is not after start ({start or 0:g} s).")

    written, marks = _written_options(ours.get("options"), layout)
    choice = read_choice(answers[0], written, marks) if answered and any(written) else None
    kept = {name: None if is_nan(cell) else cell for name, cell in cells.items()}
    if answered:  # The cells keep their order, and gain our names where theirs are others.
        kept = {tidy_name(name): cell for name, cell in kept.items()}
        kept |= {column: cell for column, cell in ours.items() if column not in kept}
    row = Row(
        place=place,
        video=folder.find(video),
        kind=kind,
        question=question,
        answers=answers,
        start=start,
        end=end,
        options=read_options(written) if any(written) else (),
        type=read_text(ours.get("type"), "type"),
        cells=kept,
    )
    return row, choice


def _read_answers(value: Any, kind: str) -> tuple[str, ...]:
    if kind == "captions":
        return tuple(filter(None, read_list(value, kind)))
    text = read_text(value, kind)
    if is_written_list(text):
        raise ValueError(f"{kind} must be one value, not {text[:80]}.")
    return (text,) if text else ()


def _written_options(value: Any, layout: Layout) -> tuple[Sequence[str], list[str]]:
    """Return the options as written, and the marks of their places if the table has any."""
    marks = list(layout.series.get("options", ()))
    if isinstance(value, dict):  # {"A": "a dog", "B": "a cat"}
        marks, value = list(value), list(value.values())
    return read_list(value, "options"), marks
