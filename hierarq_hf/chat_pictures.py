"""The frames that the memory keeps for the VLM: where they are on disk, or else their pixels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from .video import Clip, Frame


@dataclass(frozen=True)
class HeldFrames:
    """A video in memory. No named tuple, because `BatchFeature.to` would take that apart."""

    held: tuple[Frame, ...]

    def frames(self) -> Iterator[Frame]:
        return iter(self.held)


VideoSource = Clip | HeldFrames


@dataclass(eq=False)
class Picture:
    """One frame. A file's is fetched again when it is needed, since an hour of them would not fit.

    What it shows never changes. `notes` only saves work: it holds what the VLM has made of the
    picture, for as long as a state keeps it.
    """

    pixels: np.ndarray | None = None  # (height, width, 3)
    clip: Clip | None = None
    seconds: float = 0.0  # Its time in `clip`.
    notes: dict[Any, Any] = field(default_factory=dict)
    is_kept: bool = False
    number: int = field(default_factory=count().__next__)  # No other picture has it.

    def keep(self, size: int) -> None:
        """Take a copy, as a camera reuses its buffer, without the detail that is never shown."""
        if self.pixels is not None and not self.is_kept:
            self.pixels, self.is_kept = np.array(_at_most(self.pixels, size)), True


def pixels_of(pictures: Iterable[Picture], size: int | None) -> list[np.ndarray]:
    """Return each picture, with no side longer than `size`. Each file is opened once."""
    pictures = list(pictures)
    by_clip = defaultdict(list)
    fetched: dict[Picture, np.ndarray] = {}
    for picture in pictures:
        if picture.pixels is None:
            by_clip[picture.clip].append(picture)
    for clip, wanted in by_clip.items():
        assert clip is not None
        fetched |= dict(zip(wanted, clip.pictures_at([x.seconds for x in wanted]), strict=True))
    whole = [fetched[x] if x.pixels is None else x.pixels for x in pictures]
    return [_at_most(pixels, size) if size else pixels for pixels in whole]


def _at_most(pixels: np.ndarray, size: int) -> np.ndarray:
    if max(pixels.shape) <= size:
        return pixels
    return np.asarray(ImageOps.contain(Image.fromarray(pixels), (size, size)))
