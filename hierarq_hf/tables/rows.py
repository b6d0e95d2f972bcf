"""What reading a table gives: rows, or an error that names the bad ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MAX_BYTES, MAX_ROWS = 250 * 10**6, 10**6
Records = Iterator[tuple[str, dict[str, Any]]]  # Where in the file, and the cells by column.


class TableError(ValueError):
    """A table can't be used. The message names the file, the row and the cause."""

    def __init__(self, message: str, rows: Sequence[Row] = ()) -> None:
        super().__init__(message)
        self.rows = rows  # Those without a fault so far, whose videos may be checked too.


@dataclass(frozen=True)
class Row:
    place: str  # Such as "qa.csv, row 7", for messages.
    video: Path
    kind: str  # "answer", "label" or "captions".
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
