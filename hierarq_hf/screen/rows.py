"""Pieces of text with their times, and the lines that they make."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from ..text.lines import Line
from ..text.matching import key_of
from .ocr import Box

MOST_SHOWINGS = 2  # Of a text at one place. After so many, it is a menu, a footer or a logo.
LEAST_LETTERS = 2  # Of a line, with its digits.
# A heading is large, as a share of the frame's height, or fairly large and taller than most lines.
LARGE, FAIRLY_LARGE, TALLER = 1 / 18, 1 / 25, 1.15
HEADING = re.compile(r"(?=.*[^\W\d_]{3})[^@$=/\\]{3,80}")  # Words, and no code or address.
LEAST_HEADING_SECONDS = 2


@dataclass(eq=False)
class Piece:
    """The text of one box, for as long as it stays on screen."""

    text: str
    box: Box  # Where it first was.
    start: float  # Seconds.
    end: float
    is_heading: bool = False

    @property
    def key(self) -> str:
        return key_of(self.text)


def heading_among(shown: Sequence[tuple[Piece, Box]], frame_height: int) -> Piece | None:
    """Return the title of a screen, if a piece stands out in its upper part."""
    worded = [(piece, box) for piece, box in shown if HEADING.fullmatch(piece.text)]
    upper = [(piece, box) for piece, box in worded if box.top < frame_height / 2]
    if not upper:
        return None
    tallest = max(box.height for _, box in upper)
    # A box grows with letters such as "g", so of those that are nearly as tall the first is taken.
    piece, box = next(x for x in upper if TALLER * x[1].height >= tallest)
    stands_out = box.height >= TALLER * median(box.height for _, box in shown)
    return piece if box.height >= (FAIRLY_LARGE if stands_out else LARGE) * frame_height else None


def lines_of(pieces: Sequence[Piece]) -> list[Line]:
    """Return a line for each row of pieces that came at once, in order of time, then of place."""
    lines, showings = [], defaultdict[str, list[Box]](list)
    for _, together in groupby(sorted(pieces, key=lambda x: x.start), lambda x: x.start):
        rows = list(_rows(list(together)))
        for row in rows:
            key, box = key_of(_text_of(row)), row[0].box
            times_here = sum(_are_level(box, earlier) for earlier in showings[key])
            if times_here < MOST_SHOWINGS:
                showings[key].append(box)
            is_heading = any(x.is_heading and x.end - x.start >= LEAST_HEADING_SECONDS for x in row)
            # A caption that comes back alone is news each time, and so is a slide's title.
            is_furniture = times_here >= MOST_SHOWINGS and len(rows) > 1 and not is_heading
            if len(key) >= LEAST_LETTERS and not is_furniture:
                start, end = row[0].start, max(piece.end for piece in row)
                lines.append(
                    Line(start, end, _text_of(row), is_written=True, is_heading=is_heading)
                )
    return lines


def _rows(pieces: list[Piece]) -> Iterator[list[Piece]]:
    """Yield those that stand side by side, from left to right. A heading stands alone."""
    row: list[Piece] = []
    for piece in sorted(pieces, key=lambda x: x.box.top + x.box.bottom):
        if row and (row[0].is_heading or piece.is_heading or not _are_level(row[0].box, piece.box)):
            yield sorted(row, key=lambda x: x.box.left)
            row = []
        row.append(piece)
    yield sorted(row, key=lambda x: x.box.left)


def _are_level(one: Box, other: Box) -> bool:
    middles_apart = abs(one.top + one.bottom - other.top - other.bottom) / 2
    shorter, taller = sorted([one.height, other.height])
    return middles_apart < shorter / 2 and taller < 2 * shorter


def _text_of(row: list[Piece]) -> str:
    return " ".join(piece.text for piece in row)
