"""From the stamps on pictures, which may jump, to times that run on from 0."""

import math
from dataclasses import dataclass
from time import monotonic

JITTER = 0.25  # Seconds by which a stamp may go back without marking a new recording.
BROADCAST_LEAP = 10.0  # Seconds. In a broadcast format, a longer gap marks a new recording.
LONGEST_HOLE = 3600.0  # Seconds. The same, where bytes are known to be lost.
LIVE_LEAP = 1.0  # Seconds. A longer gap in a live source must really have gone by.


@dataclass
class Clock:
    """Gives each picture, in display order, its start and end in seconds.

    Args:
        origin: The stamp of time 0.
        longest_gap: A longer gap between two pictures marks a joined recording, and is closed.
        live_since: For a live source, the `monotonic` moment at which it was opened.
        recorded: For a live source, the seconds that it is known to have recorded beforehand.
    """

    origin: float
    longest_gap: float = math.inf
    live_since: float | None = None
    recorded: float = 0.0
    start: float = 0.0  # Of the latest picture.
    end: float = 0.0

    def advance(self, stamp: float | None, duration: float, after_hole: bool) -> None:
        """Go on to the next picture. `after_hole`, unreadable bytes explain a gap before it."""
        if stamp is None:
            self.start = self.end
        else:
            claimed = stamp - self.origin
            believed = self._believed(claimed, after_hole)
            self.origin += claimed - believed
            self.start = max(believed, self.start)
        self.end = self.start + duration

    def _believed(self, claimed: float, after_hole: bool) -> float:
        gap = claimed - self.end
        longest_gap = max(self.longest_gap, LONGEST_HOLE if after_hole else 0)
        if claimed <= self.start - JITTER or gap >= longest_gap:
            return self.end
        if self.live_since is not None and gap > LIVE_LEAP and claimed > self.recorded:
            gone_by = monotonic() - self.live_since
            return max(self.end, min(claimed, gone_by))
        return claimed
