"""How far long work has got. The work reports it here, and each face shows it in its own way.

A report goes to whoever is hearing in that thread, and else nowhere, so no function in between
needs an argument for it. A hearer may raise, to stop the work.
"""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from ..video.tracks import tracks_of
from .times import clock


class Progress(NamedTuple):
    stage: str  # Such as "Listening", or "Answering question".
    done: float | None = None  # Items that are finished, or seconds.
    total: float | None = None
    in_seconds: bool = False
    within: Progress | None = None  # How far the work on the present item is.

    @property
    def share(self) -> float | None:
        return min(self.done / self.total, 1) if self.done is not None and self.total else None

    @property
    def text(self) -> str:
        """Such as "Listening: 1:20 of 4:00", or "Titling chapter 2 of 9: Looking at picture 3"."""
        if self.done is None:
            own = self.stage
        elif self.in_seconds:
            whole = f" of {clock(int(self.total))}" if self.total else ""
            own = f"{self.stage}: {clock(int(self.done))}{whole}"
        else:
            whole = f" of {int(self.total)}" if self.total else ""
            own = f"{self.stage} {int(self.done) + 1}{whole}"
        return f"{own}: {self.within.text}" if self.within else own


Hearer = Callable[[Progress], object]
_hearer: ContextVar[Hearer | None] = ContextVar("hearer", default=None)


@contextmanager
def heard_by(hearer: Hearer) -> Iterator[None]:
    """Send this thread's reports to `hearer`. No generator may yield within the block."""
    with _hearer.set(hearer):
        yield


def present_hearer() -> Hearer | None:
    return _hearer.get()


def report(progress: Progress) -> None:
    if hearer := _hearer.get():
        hearer(progress)


def report_time(stage: str, path: str | os.PathLike, span: Sequence[float], time: float) -> None:
    """Report that the work on the `span` of a file, in seconds, has got to `time`."""
    if _hearer.get():  # Else the file is not opened for its length.
        start, end = span
        seconds = tracks_of(path).seconds
        total = max(min(end, seconds) - start, 0) or None
        done = max(min(time - start, total or math.inf), 0)
        report(Progress(stage, done, total, in_seconds=True))


@contextmanager
def working_on(stage: str, done: int, total: int) -> Iterator[None]:
    """Report the work on one of several items, with what the block reports as a part of it."""
    if total == 1 or not (hearer := _hearer.get()):
        yield
        return
    item = Progress(stage, done, total)
    hearer(item)
    with heard_by(lambda inner: hearer(item._replace(within=inner))):
        yield
