"""The frames that the memory keeps for the VLM: where they are on disk, or else their pixels."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeIs
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from ...video.frames_at_times import Frame
from ...video.reading import Clip

MOST_FETCHED = 48  # Pictures.


@dataclass(frozen=True)
class HeldFrames:
    """A video in memory. No named tuple, because `BatchFeature.to` would take that apart."""

    held: tuple[Frame, ...]

    def frames(self) -> Iterator[Frame]:
        return iter(self.held)


VideoSource = Clip | HeldFrames


def is_held(source: VideoSource) -> TypeIs[HeldFrames]:
    """Not by its class: loaded as Hub code from a folder, the processor has classes of its own."""
    return hasattr(source, "held")


@dataclass(eq=False)
class Picture:
    """One frame. A file's is fetched again when it is needed, since an hour of them would not fit.

    What it shows never changes.
    """

    pixels: np.ndarray | None = None  # (height, width, 3)
    clip: Clip | None = None
    seconds: float = 0.0  # Its time in `clip`.
    is_kept: bool = False
    number: int = field(default_factory=count().__next__)  # No other picture has it.

    def keep(self, size: int) -> None:
        """Take a copy, as a camera reuses its buffer, without the detail that is never shown."""
        if self.pixels is not None and not self.is_kept:
            self.pixels, self.is_kept = np.array(_at_most(self.pixels, size)), True


# The pictures that were last fetched from files, oldest first, each by the size that it was
# shrunk to. A seek can take as long as a look, and the next question is often shown the same.
_fetched: WeakKeyDictionary[Picture, dict[int | None, np.ndarray]] = WeakKeyDictionary()
_fetching = threading.Lock()


def is_at_hand(picture: Picture, size: int | None) -> bool:
    return picture.pixels is not None or size in _fetched.get(picture, {})


def pixels_of(pictures: Sequence[Picture], size: int | None) -> list[np.ndarray]:
    """Return each picture, with no side longer than `size`. Each file is opened once."""
    with _fetching:
        by_clip = defaultdict(list)
        for picture in pictures:
            if not is_at_hand(picture, size):
                by_clip[picture.clip].append(picture)
        for clip, wanted in by_clip.items():
            assert clip is not None
            images = clip.pictures_at([x.seconds for x in wanted])
            for picture, image in zip(wanted, images, strict=True):
                _fetched[picture] = {size: _at_most(image, size)}
        found = [
            _fetched[x][size] if x.pixels is None else _at_most(x.pixels, size) for x in pictures
        ]
        for oldest in list(_fetched)[: -max(MOST_FETCHED, len(pictures))]:
            del _fetched[oldest]
    return found


def _at_most(pixels: np.ndarray, size: int | None) -> np.ndarray:
    if size is None or max(pixels.shape) <= size:
        return pixels
    height, width, _ = pixels.shape
    sides = [max(round(side * size / max(height, width)), 1) for side in (width, height)]
    return np.asarray(Image.fromarray(pixels).resize(sides))
