"""Where chapters are cut in videos that were joined from clips, beside where the clips meet.

The table is JSON Lines, in which each row has a `video` and the `moment` when one of its clips
plays. No titles are written, so the VLM does no work.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import transformers

from hierarq_hf.asking.many_questions import Reading
from hierarq_hf.chat.recall.chapter_cuts import parts_of
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

TOLERANCE = 1  # Seconds.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--model", default="hierarq-chat")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    model, processor = load_model(args.model), load_processor(args.model)
    cache, starts = FeatureCache(model, processor), defaultdict(set)
    for row in map(json.loads, args.table.read_text("utf-8").splitlines()):
        starts[row["video"]].add(row["moment"][0])

    print("| Video | Joins | Found | Other cuts |")
    for video, own_starts in starts.items():
        reading = Reading.begin(model, processor, ["What happens?"])
        (group,) = reading.after_all(cache.chunks(Clip(args.videos / video))).groups
        parts = parts_of(group.state.rows[0], group.state.end_ms(0), model.config)
        cuts = [part.start / 1000 for part in parts[1:]]
        joins = own_starts - {0}
        found = sum(any(abs(cut - join) <= TOLERANCE for cut in cuts) for join in joins)
        print(f"| {video} | {len(joins)} | {found} | {len(cuts) - found} |", flush=True)


if __name__ == "__main__":
    main()
