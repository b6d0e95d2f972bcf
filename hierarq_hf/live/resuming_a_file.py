"""Reading a file for `watch`, so that a saved stream knows it again and goes on where it was.

These notes are saved with the stream:
    file: The file's `of_status`, and the stream's time at its first frame.
    marks: A `Mark` of frame 0, of each frame whose number is a power of two, and of the latest two.
    bytes: The file's size.
"""

import hashlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..storage.fingerprints import of_status
from ..video.errors import VideoError
from ..video.frames_at_times import Frame
from ..video.reading import Clip, read_frames
from ..video.sampling import Sampling

ROUNDING = 0.0006  # Seconds. A stream keeps its times in whole milliseconds.


class Mark(NamedTuple):
    """What a frame looked like, exactly."""

    number: int
    time: float  # Seconds into the file.
    width: int
    height: int
    digest: str

    def fits(self, picture: np.ndarray) -> bool:
        # Where a video changes size, its frames were read at the size that the reading began with.
        resized = Image.fromarray(picture).resize((self.width, self.height))
        return _digest(np.asarray(resized)) == self.digest


def _digest(picture: np.ndarray) -> str:
    return hashlib.sha256(picture.tobytes()).hexdigest()[:32]


def unread_frames(path: Path, fps: float, start: float, notes: dict[str, Any]) -> Iterator[Frame]:
    """Yield the frames that a stream has not read, timed from `start`, and keep its `notes`."""
    if _is_same_file(path, fps, notes):
        _, began = notes["file"]
    else:
        forget_file(notes)
        began = start
    notes["file"], notes["bytes"] = (of_status(path), began), path.stat().st_size
    # The frames so far, counted at this rate, which need not be the one that they were read at.
    done = math.floor((start - began + ROUNDING) * fps)
    first = max(done - 1, 0)  # From the last frame that was read, since there may be none after it.
    for number, frame in enumerate(read_frames(path, fps, first / fps), first):
        _add_mark(notes, number, frame)
        if number >= done:
            yield Frame(began + frame.time, frame.image)


def forget_file(notes: dict[str, Any]) -> None:
    for name in "file", "marks", "bytes":
        notes.pop(name, None)


def _marks(notes: dict[str, Any]) -> list[Mark]:
    return [Mark(*values) for values in notes.get("marks", [])]


def _add_mark(notes: dict[str, Any], number: int, frame: Frame) -> None:
    earlier = [mark for mark in _marks(notes) if mark.time < frame.time]
    lasting = [mark for mark in earlier[:-1] if mark.number.bit_count() <= 1]
    height, width, _ = frame.image.shape
    latest = Mark(number, frame.time, width, height, _digest(frame.image))
    notes["marks"] = [*lasting, *earlier[-1:], latest]


def _is_same_file(path: Path, fps: float, notes: dict[str, Any]) -> bool:
    if "file" in notes and notes["file"][0] == of_status(path):  # Nothing has touched it.
        return True
    marks = _marks(notes)
    if not marks:
        return False
    if len(marks) > 1 and path.stat().st_size > notes["bytes"]:
        marks.pop()  # If the file has grown, its latest frame may have been only half written.
    clip = Clip(path, Sampling(fps))
    try:
        return all(mark.fits(clip.pictures_at([mark.time])[0]) for mark in marks)
    except VideoError:  # It is over before one of them.
        return False
