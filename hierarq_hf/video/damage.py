"""What was lost from a video: a little is reported, and most of it is refused."""

import os
from collections import deque

from .errors import VideoError
from .warnings import warn_about

MOST_KEPT, MOST_NAMED = 1000, 5  # Damaged spans.
NEAR = 1.0  # Seconds. Damaged spans that are closer than this are named as one.
HELD_BACK = 4  # Pictures from before a failure, which a decoder may give out after it.


class Damage:
    """The damage that one reading has met. It is told of each packet, picture and sample."""

    def __init__(self, name: str | os.PathLike, usual_duration: float) -> None:
        self.name, self.usual_duration = name, usual_duration
        self.packets = self.failures = 0
        self.failures_in_a_row = 0  # Since the last picture.
        self.samples = self.stand_ins = 0
        self.spans: deque[tuple[float, float]] = deque(maxlen=MOST_KEPT)
        self._unplaced = 0  # Failures for which no gap between two pictures has been seen yet,
        self._pictures_left = 0  # and among how many more pictures one may show.

    @property
    def is_unsettled(self) -> bool:
        return bool(self.failures_in_a_row or self._unplaced)

    def note_failure(self) -> None:
        self.failures += 1
        self.failures_in_a_row += 1

    def note_picture(self, previous_end: float, start: float, is_patched: bool = False) -> None:
        """Note a picture, which the decoder may have patched up, and the gap before it."""
        missing = max(round((start - previous_end) / self.usual_duration), 0)
        if self.failures_in_a_row or (self._unplaced and missing):
            self.spans.append((min(previous_end, start), start))
        elif is_patched:
            self.spans.append((start, start))
        if self.failures_in_a_row:
            self._unplaced += self.failures_in_a_row
            self._pictures_left, self.failures_in_a_row = HELD_BACK, 0
        elif self._unplaced:
            self._pictures_left -= 1
        self._unplaced = max(self._unplaced - missing, 0) if self._pictures_left else 0

    def note_sample(self, time: float) -> None:
        """Note a sample. Within a damaged span, an older picture stands in for its own."""
        self.samples += 1
        self.stand_ins += any(start <= time < end for start, end in self.spans)

    def refuse_if_mostly_lost(self) -> None:
        # One or two samples may fall on the only damage that there is.
        if self.failures > max(self.packets / 2, 1) or self.stand_ins > max(self.samples / 2, 2):
            raise VideoError(
                f"{self.name} is damaged: most of its pictures are lost, at about {self._places()}."
                " Copy or download it again."
            )

    def report(self, offset: float = 0.0) -> None:
        """Log the damage since the last report, if any. `offset` is added to its times."""
        if self.spans:
            warn_about(
                self.name,
                f"{self.name} is damaged at about {self._places(offset)}. The rest was read.",
            )
            self.spans.clear()

    def _places(self, offset: float = 0.0) -> str:
        merged: list[list[float]] = []
        for start, end in sorted(self.spans):
            if merged and start - merged[-1][1] < NEAR:
                merged[-1][1] = max(merged[-1][1], end)
            else:
                merged.append([start, end])
        names = []
        for start, end in merged[:MOST_NAMED]:
            first, last = f"{start + offset:.1f}", f"{end + offset:.1f}"
            names.append(f"{first} s" if first == last else f"{first}-{last} s")
        return ", ".join(names) + (" and later" if len(merged) > MOST_NAMED else "")
