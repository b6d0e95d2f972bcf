"""How often a chat model sees what is not there, and denies what a question takes for granted."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import transformers

from hierarq_hf.asking.answering import Reading
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="JSON Lines, with a video and a question a row")
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--model", default="hierarq-chat")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    model, processor = load_model(args.model), load_processor(args.model)
    cache, by_video = FeatureCache(model, processor), defaultdict(list)
    rows = [json.loads(line) for line in args.table.read_text("utf-8").splitlines()]
    for row in rows:
        if processor(text=row["question"])["questions"][0].subjects:  # No other is ever denied.
            by_video[row["video"]].append(row)
    denied = 0
    for video, own in by_video.items():
        reading = Reading.begin(model, processor, [row["question"] for row in own])
        ((questions, state),) = reading.after_all(cache.chunks(Clip(args.videos / video))).groups
        evidence = dict(zip(questions, model.evidence(state), strict=True))
        for row in own:
            denied += not (spans := evidence[row["question"]])
            print(json.dumps(row | {"seen at": spans[0].start if spans else None}), flush=True)
    print(f"I don't see it: {denied} of {len(rows)} questions ({denied / len(rows):.1%}).")


if __name__ == "__main__":
    main()
