"""Does `watch --for` tell of each arrival in time, and of nothing else? And at what cost?

python -m benchmarks.search.alerts EVENTS.json

The file gives, for each video beside it and each description, the seconds in which that is in view.
An arrival is told in time if its alert is timed, and also comes, within 2 s of it.
"""

import json
import sys
import time
from pathlib import Path

from hierarq_hf import Watcher, read_frames
from hierarq_hf.runtime.loading import load_model, load_processor

from ..measure import machine

IN_TIME = 2.0  # Seconds.


def main(file: Path) -> None:
    model, processor = (
        load_model("hierarq-chat", small_glances=False),
        load_processor("hierarq-chat"),
    )
    told = arrivals = false_alerts = 0
    for video, events in json.loads(file.read_text("utf-8")).items():
        watcher, began = Watcher(model, processor, list(events)), time.process_time()
        alerts = []  # Each with the time of the frame at which it came.
        for frame in read_frames(file.parent / video):
            alerts += [(frame.time, alert) for alert in watcher.add_frame(frame)]
        cost = (time.process_time() - began) / (frame.time + 1)
        print(f"{video}: {cost:.2f} CPU-s for each second, with {len(events)} descriptions")
        for description, spans in events.items():
            own = [(came, x) for came, x in alerts if x.description == description]
            arrived = [(came, x.time) for came, x in own if x.present]
            in_time = [
                any(start - IN_TIME <= at and came <= start + IN_TIME for came, at in arrived)
                for start, _ in spans
            ]
            told, arrivals = told + sum(in_time), arrivals + len(spans)
            false_alerts += len(arrived) - sum(in_time)
            changes = " ".join(f"{'+' if x.present else '-'}{x.time:g}" for _, x in own)
            print(f"  {description}: in view {spans}; alerts {changes or 'none'}", flush=True)
    print(machine(), model.dtype)
    print(f"{told} of {arrivals} arrivals told in time; {false_alerts} other alerts of an arrival.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
