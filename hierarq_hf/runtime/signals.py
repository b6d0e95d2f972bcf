"""Being stopped. Like `arguments.py`, this file imports only the standard library."""

import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

STOPS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
# A closing terminal sends SIGHUP twice, and the second must not break off the last save.
SECONDS_TO_FINISH = 10


@contextmanager
def stops_as_ctrl_c() -> Iterator[None]:
    """Within the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`."""
    stopped_at = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal stopped_at
        if time.monotonic() - stopped_at > SECONDS_TO_FINISH:
            stopped_at = time.monotonic()
            raise KeyboardInterrupt

    # One that is ignored, as under nohup, or that has a handler already, is left so.
    taken = [number for number in STOPS if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        taken = []
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def report_interruption() -> int:
    """Say so, if there is still a terminal, and return the exit status."""
    with suppress(OSError):
        print("hierarq: Interrupted.", file=sys.stderr)
    return 130
