"""`watch --for`: printing alerts, saving their pictures, and staying level with a live source."""

import argparse
import time
from functools import partial
from typing import Any

from PIL import Image

from ..asking.display import json_line
from ..live.alerts import Alert, Watcher
from ..storage.new_files import add_file
from ..text.escaping import one_line
from ..text.times import clock
from ..video.frames_at_times import Frame
from .shared_steps import say

MOST_LATE = 2.0  # Seconds. A frame that has waited longer is dropped, if a newer one has come.


class Alerting:
    """`notes` are a stream's. They keep what is watched for and what is there, to resume with."""

    def __init__(
        self, model: Any, processor: Any, args: argparse.Namespace, notes: dict[str, Any]
    ) -> None:
        self.args, self.notes, self.dropped = args, notes, 0
        notes["for"] = list(dict.fromkeys([*notes.get("for", []), *args.descriptions]))
        self.watcher = Watcher(model, processor, notes["for"], notes.get("present", []))
        self._epoch: float | None = None  # The `monotonic` moment of the source's time 0.

    def add_frames(self, frames: list[Frame]) -> None:
        if self._epoch is None:
            self._epoch = time.monotonic() - frames[0].time
        for frame in frames:
            is_late = time.monotonic() - self._epoch - frame.time > MOST_LATE
            if is_late and frame is not frames[-1]:
                self.dropped += 1
                continue
            alerts = self.watcher.add_frame(frame)
            self.notes["present"] = self.watcher.present
            for alert in alerts:
                self._print(alert)

    def _print(self, alert: Alert) -> None:
        at, description, is_present, _ = alert
        row = {"time": round(at, 3), "description": description, "present": is_present}
        line = f"{clock(at)} {description}: {'arrived' if is_present else 'left'}"
        if is_present and self.args.pictures and (picture := self._save_picture(alert)):
            row, line = row | {"picture": picture}, f"{line} ({picture})"
        print(json_line(row) if self.args.json else one_line(line), flush=True)

    def _save_picture(self, alert: Alert) -> str | None:
        name = f"{time.strftime('%Y%m%d-%H%M%S')} {alert.description[:40]} {clock(alert.time)}"
        try:
            save = partial(Image.fromarray(alert.picture).save, quality=90)
            file = add_file(self.args.pictures, name, ".jpg", save)
        except OSError as error:  # A full disk must not silence the alerts.
            say(f"A picture could not be saved in {self.args.pictures}: {error.strerror}.")
            return None
        return str(file)
