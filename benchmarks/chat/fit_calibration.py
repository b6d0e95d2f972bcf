"""Fit the test of presence for a VLM, and print the setting that gives it computed answers.

The table is JSON Lines, with a `video` (relative to the table), a `thing` such as "a dog", and
whether it is `present`, in each row. A few dozen of each kind are needed.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import torch

from hierarq_hf.chat.recall.moments import Asked
from hierarq_hf.chat.recall.presence import MOST_MISSES, look_for
from hierarq_hf.questions.recognising import looking_for
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.shared.calibration import Calibration
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

WEIGHTS = np.arange(0, 2.01, 0.25).tolist()


class Case(NamedTuple):
    is_present: bool
    scenes: int
    frames: Sequence[Sequence[float]]  # The glance and the look of each that "Is there...?" tests.

    def margin(self, calibration: Calibration) -> float:
        return max(calibration.margin(glance, look, self.scenes) for glance, look in self.frames)


def accuracy(cases: Sequence[Case], calibration: Calibration) -> float:
    """Things that are there weigh as much in all as those that are not."""
    found = fmean(x.margin(calibration) >= 0 for x in cases if x.is_present)
    denied = fmean(x.margin(calibration) < 0 for x in cases if not x.is_present)
    return (found + denied) / 2


def fit(cases: Sequence[Case]) -> Calibration:
    """Try each weight of the glance, with each threshold that lies midway between two cases."""
    if len({case.is_present for case in cases}) < 2:
        raise ValueError("The table needs things that are present, and things that are not.")
    tried = []
    for weight in WEIGHTS:
        unfitted = Calibration(glance_weight=weight, threshold=0)
        sums = np.unique([case.margin(unfitted) for case in cases])
        for below, above in zip(sums, sums[1:], strict=False):
            calibration = replace(unfitted, threshold=float(below + above) / 2)
            clearance = (above - below) / sums.std()  # It settles ties.
            tried.append((accuracy(cases, calibration), clearance, calibration))
    return max(tried, key=lambda x: x[:2])[2]


@torch.no_grad()
def recorded_cases(table: Path, model: Any, processor: Any) -> Iterator[Case]:
    cache, rows_by_video = FeatureCache(model, processor), defaultdict(list)
    for row in map(json.loads, table.read_text("utf-8").splitlines()):
        rows_by_video[row["video"]].append(row)
    for video, rows in rows_by_video.items():
        things = [row["thing"] for row in rows]
        state = model.start(processor(text=things, questions=list(map(looking_for, things))))
        for chunk in cache.chunks(Clip(table.parent / video)):
            state = model.step(chunk, state)
        for number, row in enumerate(rows):
            search = Asked(model.reader(), state, number).search()
            frames = []
            for run, _ in search.runs[:MOST_MISSES]:
                look = look_for(search.reader, search.subject, search.pictures[run.frame_ms])
                frames.append((round(run.peak, 2), round(look, 2)))
            yield Case(row["present"], search.scenes, frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", default="hierarq-chat")
    parser.add_argument("--scores", type=Path, help="also write the scores, as JSON Lines")
    args = parser.parse_args()
    model = load_model(args.model, small_glances=False)
    cases = list(recorded_cases(args.table, model, load_processor(args.model)))
    if args.scores:
        args.scores.write_text("".join(f"{json.dumps(case)}\n" for case in cases))
    fitted = fit(cases)
    before, after = (accuracy(cases, x) for x in (Calibration(), fitted))
    print(f"Right on these cases: {before:.0%} with the default, {after:.0%} once fitted.")
    values = {"glance_weight": fitted.glance_weight, "threshold": round(fitted.threshold, 2)}
    print(f"--set calibration='{json.dumps(values)}'")


if __name__ == "__main__":
    main()
