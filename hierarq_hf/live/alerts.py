"""Telling when things arrive in front of a camera, and when they leave."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ..chat.recall.presence import FLICKER_MS
from ..families.choosing import family_of
from ..shared.calibration import Calibration
from ..video.frames_at_times import Frame, milliseconds

SURE = 0.25  # A frame that passes the test by less is believed only if the next passes too.


class Alert(NamedTuple):
    time: float  # Of the first frame with the thing or, if it has left, without it.
    description: str
    present: bool
    picture: np.ndarray  # That frame.


@dataclass
class Presence:
    """Whether one thing is there. It changes only on evidence that is no flicker."""

    is_present: bool = False
    edge: float = Calibration.edge  # A thing that is there stays, though a frame fails by so much.
    doubt: Frame | None = None  # The first of the latest frames that say otherwise.
    seen_ms: int | None = None  # When it was last there.

    def after(self, frame: Frame, margin: float) -> Frame | None:
        """Take in a frame's margin in the test. At a change, return the frame where that began."""
        now = milliseconds(frame.time)
        seems_present = margin >= (-self.edge if self.is_present else 0)
        if seems_present or self.seen_ms is None:
            self.seen_ms = now
        if seems_present == self.is_present:
            self.doubt = None
            return None
        if seems_present:
            has_changed = margin >= SURE or self.doubt is not None
        else:
            has_changed = now - self.seen_ms >= FLICKER_MS
        first = self.doubt or Frame(frame.time, frame.image.copy())  # A camera reuses its buffer.
        self.doubt = None if has_changed else first
        self.is_present ^= has_changed
        return first if has_changed else None


class Watcher:
    """Takes frames as they come, and tells of each arrival and departure. Its memory is bounded.

    Args:
        present: Those of the descriptions that are known to be there already.
    """

    def __init__(
        self, model: Any, processor: Any, descriptions: Sequence[str], present: Sequence[str] = ()
    ) -> None:
        descriptions = [descriptions] if isinstance(descriptions, str) else descriptions
        edge = getattr(model.config, "fitted", Calibration).edge
        self._things = {x: Presence(x in present, edge) for x in descriptions}
        if not descriptions:
            raise ValueError("Name at least one thing to watch for.")
        self._judge = family_of(model, processor).judge(list(self._things))

    @property
    def present(self) -> list[str]:
        return [name for name, thing in self._things.items() if thing.is_present]

    @torch.no_grad()
    def add_frame(self, frame: Frame) -> list[Alert]:
        margins = self._judge.margins(frame, [x.is_present for x in self._things.values()])
        alerts = []
        for (name, thing), margin in zip(self._things.items(), margins, strict=True):
            if first := thing.after(frame, margin):
                alerts.append(Alert(first.time, name, thing.is_present, first.image))
        return sorted(alerts, key=lambda alert: alert.time)


def watch_for(
    model: Any, processor: Any, frames: Iterable[Frame | list[Frame]], descriptions: Sequence[str]
) -> Iterator[Alert]:
    """Yield each arrival and departure as it happens in `read_frames` or a `LiveSource`."""
    watcher = Watcher(model, processor, descriptions)
    for item in frames:
        for frame in item if isinstance(item, list) else [item]:
            yield from watcher.add_frame(frame)
