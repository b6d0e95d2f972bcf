"""Reading a video's screens: which frames get OCR, and from when to when each line shows.

Slides build up and terminals fill, so a screen is read at the last moment: just before something
that has stood still, and is not read yet, goes. Footage that never stands still is read every few
seconds. The frames in between, which are kept small, tell when each line came and went.
"""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..text.lines import Line
from ..text.matching import key_of
from ..video.frames_at_times import Frame
from ..video.reading import Clip
from ..video.sampling import Sampling
from .changes import changed_cells, is_plain, is_same_text, looks_the_same, sharp_cells, small_grey
from .ocr import Box, text_boxes, text_in
from .rows import Piece, heading_among, lines_of

LEAST_STEP = 0.9  # Seconds. Frames that come sooner are passed over.
LEAST_CELLS = 8  # A short word fills so many. A pointer or a cursor fills fewer.
MOVING = 0.25  # Of a frame's sharp cells: so many have changed since the frame before.
CUT = 0.9  # And at a cut, so many.
MOVING_SECONDS = 5  # Between two readings of moving footage,
IDLE_SECONDS = 4  # and at least, once readings have twice found nothing new.
MOST_UNREAD = 30  # Frames. The next is read in any case, which bounds the memory.
HIDDEN_SECONDS = 10  # A line that is back within this time was only hidden, as by a hand.


class Grey(NamedTuple):
    time: float
    pixels: np.ndarray  # From `small_grey`.


class Screen(NamedTuple):
    """A frame that was read."""

    grey: Grey
    green: np.ndarray  # At its full size.
    shown: list[tuple[Piece, Box]]  # With where each is now. A box that said nothing has no text.


class ScreenReader:
    """Is given a video's frames in turn, and then returns their lines."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._recent: dict[str, Piece] = {}  # By key.
        self._screen: Screen | None = None
        self._unread: list[Grey] = []  # The frames since `_screen`.
        self._latest: Image.Image | None = None
        self._settled: np.ndarray | None = None  # The latest frame's cells that are as before it.
        self._vain_readings = 0
        self._step = 1.0

    def see(self, frame: Frame) -> None:
        before = self._unread[-1] if self._unread else None
        if before and frame.time - before.time < LEAST_STEP:
            return
        picture = Image.fromarray(frame.image)
        grey, settled = Grey(frame.time, small_grey(picture)), None
        if before:
            self._step = frame.time - before.time
            settled = ~changed_cells(before.pixels, grey.pixels)
            if self._is_due(before, going=~settled):
                self._read_the_latest()
        self._unread.append(grey)
        self._latest, self._settled = picture, settled

    def lines(self) -> list[Line]:
        """Return all lines, once the last frame has been seen."""
        if self._unread:
            self._read_the_latest()
        return lines_of(self._pieces)

    def _is_due(self, latest: Grey, going: np.ndarray) -> bool:
        """Whether to read the latest frame, given its cells that the next one changes."""
        if len(self._unread) >= MOST_UNREAD:
            return True
        sharp = unread = sharp_cells(latest.pixels)
        if self._screen:
            unread = sharp & changed_cells(self._screen.grey.pixels, latest.pixels)
        waited = latest.time - self._unread[0].time + self._step
        if (unread & going).sum() < LEAST_CELLS:
            return False
        # Of frames that are seconds apart, none can be seen to stand still.
        if self._settled is None or self._step >= MOVING_SECONDS / 2:
            return True
        is_a_cut = (sharp & going).sum() >= CUT * sharp.sum()
        if is_a_cut and is_plain(latest.pixels):  # A title card may show for a single frame.
            return True
        if self._vain_readings >= 2 and waited < IDLE_SECONDS and not is_a_cut:
            return False
        if (unread & going & self._settled).sum() >= LEAST_CELLS:
            return True
        is_moving = (sharp & ~self._settled).sum() > MOVING * sharp.sum()
        return bool(is_moving) and waited >= MOVING_SECONDS

    def _read_the_latest(self) -> None:
        assert self._latest is not None
        picture, grey, before = self._latest, self._unread[-1], self._screen
        scale = grey.pixels.shape[1] / picture.width
        green, count = np.asarray(picture.getchannel("G")), len(self._pieces)
        if before:
            self._prolong(before, scale)
            have_stayed = all(piece.end > grey.time for piece, _ in before.shown)
            if have_stayed and not changed_cells(before.grey.pixels, grey.pixels).any():
                self._unread = []
                return
        shown = []
        for box in text_boxes(picture):
            piece = self._piece(self._text(picture, green, box), box, grey, scale)
            piece.end = grey.time + self._step
            shown.append((piece, box))
        if heading := heading_among([x for x in shown if x[0].text], picture.height):
            heading.is_heading = True
        self._recent = {k: x for k, x in self._recent.items() if x.end + HIDDEN_SECONDS > grey.time}
        self._vain_readings = 0 if len(self._pieces) > count else self._vain_readings + 1
        self._screen, self._unread = Screen(grey, green, shown), []

    def _prolong(self, screen: Screen, scale: float) -> None:
        """End each of its pieces where it went. One that is back after a long time is new."""
        for piece, box in screen.shown:
            for time in self._times_showing(screen.grey, box, scale):
                if time < piece.end + HIDDEN_SECONDS:
                    piece.end = max(piece.end, time + self._step)

    def _since(self, grey: Grey, box: Box, scale: float) -> float:
        """Return when what the latest frame has in a box came, or came back after a long time."""
        start = grey.time
        for time in reversed(self._times_showing(grey, box, scale)):
            if start < time + self._step + HIDDEN_SECONDS:
                start = time
        return start

    def _times_showing(self, known: Grey, box: Box, scale: float) -> list[float]:
        """Return the times of the unread frames that have in a box what `known` has."""
        return [x.time for x in self._unread if looks_the_same(known.pixels, x.pixels, box, scale)]

    def _text(self, picture: Image.Image, green: np.ndarray, box: Box) -> str:
        """A line that has stayed, or only scrolled, is not recognised again."""
        for piece, old in self._screen.shown if self._screen else ():
            assert self._screen is not None
            if is_same_text(self._screen.green, old, green, box):
                return piece.text
        return text_in(picture, box)

    def _piece(self, text: str, box: Box, grey: Grey, scale: float) -> Piece:
        """Return the piece that a box goes on with, or else a new one."""
        start, key = self._since(grey, box, scale), key_of(text)
        if key in self._recent and start < self._recent[key].end + HIDDEN_SECONDS:
            return self._recent[key]
        if not key:
            return Piece("", box, start, start)
        for piece, old in self._screen.shown if self._screen else ():
            assert self._screen is not None
            if not (piece.text and _overlap(old, box)):
                continue
            frames = self._screen.grey.pixels, grey.pixels
            has_shrunk = key in piece.key and key != piece.key
            if has_shrunk and looks_the_same(*frames, box, scale):  # The rest is hidden.
                return Piece("", box, start, start)
            has_grown = piece.key in key and piece.key != key
            was_unfinished = has_grown and looks_the_same(*frames, old, scale)
            if was_unfinished and self._recent.pop(piece.key, None) is piece:
                self._pieces.remove(piece)
        self._recent[key] = new = Piece(text, box, start, start)
        self._pieces.append(new)
        return new


def _overlap(one: Box, other: Box) -> bool:
    middle = (other.top + other.bottom) / 2
    return one.top < middle < one.bottom and one.left < other.right and other.left < one.right


def lines_in(frames: Iterable[Frame]) -> list[Line]:
    reader = ScreenReader()
    for frame in frames:
        reader.see(frame)
    return reader.lines()


def read_screens(
    path: str | os.PathLike, start: float | None = None, end: float | None = None
) -> list[Line]:
    """Return the lines that are written on a video's screen, each for as long as it shows.

    Raises:
        VideoError: The file can't be read.
        ScreenError: RapidOCR is missing, or fails.
    """
    return lines_in(Clip(path, Sampling(1, start, end)).frames())
