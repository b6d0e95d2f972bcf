"""Following an answer while it is worked out, and stopping it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from transformers import TextStreamer


class Stopped(Exception):
    """The listener wanted no more."""


def _ignore(*_: object) -> None:
    pass


@dataclass
class Listener:
    """Its functions are called by the thread that does the work. Any thread may set `stop`."""

    on_progress: Callable[[float], object] = _ignore  # Gets the seconds of video read so far.
    on_read: Callable[[], object] = _ignore  # The frames are over, and the looking begins.
    on_text: Callable[[str], object] = _ignore  # Gets the answer, piece by piece.
    stop: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.stop.is_set():
            raise Stopped


@contextmanager
def stoppable(model: Any, listener: Listener) -> Iterator[None]:
    """Within the block, this thread checks for a stop before each token and each look."""
    thread = threading.current_thread()

    def check(*_: object) -> None:
        if threading.current_thread() is thread:  # Others may be using the model too.
            listener.check()

    listener.check()
    with ExitStack() as hooks:
        for part in model.children():
            hooks.enter_context(part.register_forward_pre_hook(check))
        yield


class WordStreamer(TextStreamer):
    """Hands on an answer word by word, without the spaces before and after it."""

    def __init__(self, tokenizer: Any, on_text: Callable[[str], object]) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self.on_text = on_text
        self.written = ""
        self.sent = ""

    def on_finalized_text(self, text: str, stream_end: bool = False) -> None:
        self.written += text
        self.send_up_to(self.written.strip())

    def send_up_to(self, answer: str) -> None:
        """Hand on what is new in the answer so far."""
        if piece := answer[len(self.sent) :]:
            self.sent = answer
            self.on_text(piece)
