"""What has changed between two frames, as far as text goes. Pure functions of grey pictures."""

import numpy as np
from PIL import Image

from .ocr import Box

SIDE = 480  # Frames are compared with about this longest side,
CELL = 8  # in cells of so many pixels.
LEVELS = 48  # Of 255. Noise and compression change a pixel by less, and a letter by more.
SHARP = 72  # A cell may hold a letter if its shades differ by so much.
JITTER = 3  # Pixels by which the same text's box differs from one frame to another.


def small_grey(picture: Image.Image) -> np.ndarray:
    """Green stands for grey, and takes a fraction of the time."""
    return np.asarray(picture.getchannel("G").reduce(max(round(max(picture.size) / SIDE), 1)))


def changed_cells(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return (rows, columns)."""
    return _most_in_cells(_difference(one, other)) > LEVELS


def sharp_cells(grey: np.ndarray) -> np.ndarray:
    return _contrasts(grey) > SHARP


def is_plain(grey: np.ndarray) -> bool:
    """Whether most of a frame is an even background, as no camera's picture is."""
    return bool(np.median(_contrasts(grey)) <= 1)


def _contrasts(grey: np.ndarray) -> np.ndarray:
    least = 255 - _most_in_cells(255 - grey)
    return _most_in_cells(grey) - least


def looks_the_same(one: np.ndarray, other: np.ndarray, box: Box, scale: float) -> bool:
    """Whether two small frames have much the same in a box. They are `scale` times its frame."""
    left, top, right, bottom = (round(scale * edge) for edge in box[:4])
    inside = np.s_[top : bottom + 1, left : right + 1]
    differing = _difference(one[inside], other[inside]) > LEVELS
    return bool(differing.sum() <= 0.02 * differing.size)


def is_same_text(before: np.ndarray, old: Box, now: np.ndarray, new: Box) -> bool:
    """Whether a box holds what an earlier frame's did, to the letter. It may have scrolled."""
    sides = (
        old.left - new.left,
        old.right - new.right,
        (old.bottom - old.top) - (new.bottom - new.top),
    )
    if max(map(abs, sides)) > max(JITTER, old.height / 2):
        return False
    columns = slice(min(old.left, new.left), max(old.right, new.right))
    known = before[old.top : old.bottom, columns]
    for top in old.top, *range(max(new.top - JITTER, 0), new.top + JITTER + 1):
        found = now[top : top + len(known), columns]
        is_there = abs(top - new.top) <= max(JITTER, old.height / 2) and found.shape == known.shape
        if is_there and not (_difference(known, found) > LEVELS).any():
            return True
    return False


def _difference(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(one, other) - np.minimum(one, other)  # They have no sign.


def _most_in_cells(grey: np.ndarray) -> np.ndarray:
    rows, columns = (np.arange(0, length, CELL) for length in grey.shape)
    return np.maximum.reduceat(np.maximum.reduceat(grey, rows, 0), columns, 1)
