"""Showing progress in a terminal, as one line on standard error."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from tqdm import tqdm

from ..text.progress import Progress, heard_by, present_hearer

FEW_ITEMS, PAUSE = 100, 0.1  # More items are drawn only every so many seconds, to cost no time.
WITH_A_TOTAL = "{desc} |{bar}| {elapsed} so far, {remaining} left"
USUAL_WIDTH = 100


class ProgressBar:
    """tqdm only formats it. As one of tqdm's bars, it would displace those of downloads."""

    def __init__(self) -> None:
        self._stream, self._is_quiet = sys.stderr, os.environ.get("LOCAL_RANK", "0") != "0"
        self._first = self._latest = Progress("")  # Of the stage.
        self._began_at = self._drawn_at = 0.0
        self._drawn_letters = 0

    def show(self, progress: Progress) -> None:
        before, self._latest, now = self._latest, progress, time.monotonic()
        is_its_stage = (progress.stage, progress.total) == (before.stage, before.total)
        # Seconds are all drawn: Whisper's come in bursts, and the last of one stays for long.
        has_many_items = not progress.in_seconds and (progress.total or 0) > FEW_ITEMS
        if not is_its_stage or (progress.done or 0) < (before.done or 0):
            self._first, self._began_at = progress, now
        elif has_many_items and now - self._drawn_at < PAUSE:
            return
        self._drawn_at = now
        self._draw(self._line(progress, now - self._began_at))

    def _line(self, progress: Progress, seconds: float) -> str:
        return tqdm.format_meter(
            progress.done or 0,
            progress.total,
            seconds,
            ncols=_width_of(self._stream) - 1,  # A full line would wrap.
            prefix=progress.text,
            ascii="utf" not in (self._stream.encoding or "").lower(),
            bar_format=WITH_A_TOTAL if progress.total else "{desc}",
            initial=self._first.done or 0,
        )

    def _draw(self, line: str) -> None:
        if not self._is_quiet:
            self._stream.write(f"\r{line.ljust(self._drawn_letters)}\r")
            with suppress(OSError):  # The terminal has hung up.
                self._stream.flush()
        self._drawn_letters = len(line)

    def wipe(self) -> None:
        """Leave its line empty until the next report."""
        if self._drawn_letters:
            self._draw("")

    close = wipe


def _width_of(stream: TextIO) -> int:
    try:
        return os.get_terminal_size(stream.fileno()).columns or USUAL_WIDTH
    except OSError:  # It is a file, a pipe or a notebook.
        return USUAL_WIDTH


class AfterWiping:
    """Stands in for a stream, so that no answer or warning is written into the bar's line."""

    def __init__(self, stream: TextIO, bar: ProgressBar) -> None:
        self.stream, self.bar = stream, bar

    def write(self, text: str) -> int:
        self.bar.wipe()
        return self.stream.write(text)

    def flush(self) -> None:
        self.bar.wipe()  # `input` writes its prompt past this object, but flushes it first.
        self.stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show what the block reports, unless a command, a page or an agent is shown it already."""
    if present_hearer():
        yield
        return
    with closing(ProgressBar()) as bar, heard_by(bar.show):
        yield


@contextmanager
def progress_bar_of_a_command() -> Iterator[None]:
    """Show what the block reports, and keep it apart from all that the block prints."""
    bar = ProgressBar()
    out: Any = AfterWiping(sys.stdout, bar)
    err: Any = AfterWiping(sys.stderr, bar)
    with closing(bar), heard_by(bar.show), redirect_stdout(out), redirect_stderr(err):
        yield
