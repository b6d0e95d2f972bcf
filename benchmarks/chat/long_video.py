"""A chat model's one-word answers about long videos: beside each clip alone, and buried in an hour.

The table is JSON Lines, with a `video`, `question`, `answer`, `clip` and `moment` in each row.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean
from typing import Any

import transformers

from hierarq_hf.asking.many_questions import answer_from_chunks
from hierarq_hf.data.metrics import score
from hierarq_hf.data.rows import fill_in
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.runtime.shared_arguments import add_settings
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.tables.rows import Row
from hierarq_hf.training_settings import Recipe
from hierarq_hf.video.reading import Clip

HOUR, BURIED_AFTER = 240, 75  # In chunks of up to 16 frames.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument(
        "--hour", type=Path, nargs="+", help="other footage, repeated if it is short"
    )
    parser.add_argument("--model", default="hierarq-chat")
    parser.add_argument("--ways", nargs="+", default=["alone", "long", "hour"])
    parser.add_argument("--answers", type=Path, help="append each answer to this file")
    add_settings(parser, "the model's config, such as glance_size=None")
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    model, processor = load_model(args.model, **dict(args.set)), load_processor(args.model)
    features = FeatureCache(model, processor, 0)

    @cache
    def chunks(video: Path) -> list[dict[str, Any]]:
        """Kept, so that each picture is encoded once however many ways show it."""
        return list(map(model.with_features, features.chunks(Clip(video))))

    def footage(way: str, video: Path) -> Iterator[dict[str, Any]]:
        filler = [chunk for path in args.hour for chunk in chunks(path)] if way == "hour" else []
        if filler and len(filler) < HOUR:
            filler = list(islice(cycle(filler), HOUR))
        yield from (*filler[:BURIED_AFTER], *chunks(video), *filler[BURIED_AFTER:])

    print("| Way | Questions | Exact | Refused | Top evidence in the clip |")
    for way in args.ways:
        by_video, rows, answers = defaultdict(list), [], []
        for cells in map(json.loads, args.table.read_text("utf-8").splitlines()):
            video = args.videos / cells["clip" if way == "alone" else "video"]
            by_video[video].append(
                Row("", video, "answer", cells["question"], (cells["answer"],), cells=cells)
            )
        for video, own in by_video.items():
            rows += (own := fill_in(own, processor, Recipe()))
            questions = [row.question for row in own]
            answers += answer_from_chunks(
                model, processor, footage(way, video), questions, max_new_tokens=12
            )
        exact = score(rows, [x.text for x in answers], Recipe(), in_sentences=True)["accuracy"]
        before = list(footage(way, video))[:BURIED_AFTER] if way == "hour" else []
        offset = sum(chunk["frame_times_ms"].shape[1] for chunk in before)
        middles = [fmean(x.evidence[0][:2]) - offset if x.evidence else -1 for x in answers]
        moments = [row.cells["moment"] for row in rows]
        found = fmean(a <= middle < b for middle, (a, b) in zip(middles, moments, strict=True))
        refused = fmean(not x.evidence for x in answers)
        cells = f"{exact:.1%}", f"{refused:.1%}", "" if way == "alone" else f"{found:.1%}"
        print("", way, len(rows), *cells, "", sep=" | ", flush=True)
        if args.answers:
            with args.answers.open("a") as file:
                for row, answer in zip(rows, answers, strict=True):
                    print(json.dumps(row.cells | {"way": way, "said": answer.text}), file=file)


if __name__ == "__main__":
    main()
