"""Showing progress in a terminal, as one line on standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from tqdm.auto import tqdm

from ..text.progress import Progress, heard_by, present_hearer

FEW_ITEMS = 100  # Of more, some are passed over, so that drawing costs no time.
WITH_A_TOTAL = "{desc} |{bar}| {elapsed} so far, {remaining} left"


class ProgressBar:
    """Each stage has a bar of its own, and so its own estimate of the time that is left."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._bar: Any = None
        self._latest = Progress("")
        self._is_drawn = False

    def show(self, progress: Progress) -> None:
        before, self._latest = self._latest, progress
        goes_on = progress.stage == before.stage and progress.total == before.total
        if goes_on and (progress.done or 0) >= (before.done or 0):
            self._bar.set_description_str(progress.text, refresh=not self._is_drawn)
            self._bar.update((progress.done or 0) - self._bar.n)
        else:
            self._begin(progress)
        self._is_drawn = True

    def _begin(self, progress: Progress) -> None:
        self.close()
        self._bar = tqdm(
            desc=progress.text,
            initial=progress.done or 0,
            total=progress.total,
            bar_format=WITH_A_TOTAL if progress.total else "{desc}",
            file=self._stream,
            leave=False,
            dynamic_ncols=True,
            smoothing=0,  # Whisper and the VLM work in bursts, so only the mean speed tells.
            miniters=0,
            mininterval=0.1 if (progress.total or 0) > FEW_ITEMS else 0,
            disable=os.environ.get("LOCAL_RANK", "0") != "0",
        )

    def wipe(self) -> None:
        """Leave its line empty until the next report."""
        if self._is_drawn:
            self._is_drawn = False
            self._bar.clear()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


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
