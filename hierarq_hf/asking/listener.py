"""Following an answer while it is worked out, and stopping it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from torch import nn
from transformers import TextStreamer

from ..text.progress import Hearer, Progress, heard_by, present_hearer
from ..text.streaming import GrowingText


class Stopped(Exception):
    """The listener wanted no more."""


def _ignore(*_: object) -> None:
    pass


@dataclass
class Listener:
    """Its functions are called by the thread that does the work. Any thread may set `stop`."""

    on_progress: Hearer | None = None  # By default, whoever hears it outside the work.
    on_text: Callable[[str], object] = _ignore  # Gets the answer, piece by piece.
    stop: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.stop.is_set():
            raise Stopped


@contextmanager
def followed_by(listener: Listener, model: nn.Module | None = None) -> Iterator[None]:
    """Tell the listener of the block's progress, and stop at a report or a layer if it says so."""
    thread, latest = threading.current_thread(), None
    on_progress = listener.on_progress or present_hearer() or _ignore

    def hear(progress: Progress) -> None:
        nonlocal latest
        if progress != latest:
            on_progress(latest := progress)
        listener.check()

    def check(*_: object) -> None:
        if threading.current_thread() is thread:  # Others may be using the model too.
            listener.check()

    listener.check()
    with heard_by(hear), ExitStack() as hooks:
        for part in _parts_of(model) if model else ():
            hooks.enter_context(part.register_forward_pre_hook(check))
        yield


def _parts_of(model: nn.Module) -> Iterator[nn.Module]:
    """Its layers too, since one picture takes a CPU seconds."""
    yield from model.children()
    for module in model.modules():
        if isinstance(module, nn.ModuleList):
            yield from module


class WordStreamer(TextStreamer):
    """Hands on an answer word by word, without the spaces before and after it."""

    def __init__(self, tokenizer: Any, on_text: Callable[[str], object]) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self.text = GrowingText(on_text, str.strip)

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        self.text.add(text)
