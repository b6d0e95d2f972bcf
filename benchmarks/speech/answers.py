"""Questions about what is said in the talks of talks.toml: each alone, or all within an hour."""

import argparse
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from hierarq_hf.asking.many_questions import answer_from_chunks
from hierarq_hf.asking.senses import recorded
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.text.times import parse_seconds
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sampling import Sampling
from hierarq_hf.video.sound import RATE

from .made_talks import TALKS, buried, sentences_of, write_video

SLACK = 2  # Seconds by which a time may be off.
FPS = 0.05  # The picture never changes.


def judged(talk: dict, starts: list[float], answers: list[str]) -> list[tuple[str, bool]]:
    """Return each answer's kind, and whether it is right. `starts` are the talk's lines' times."""
    coming, results = iter(answers), []
    for _, right in talk["questions"]:
        results.append(("facts", bool(re.search(right, next(coming), re.IGNORECASE))))
    for _, index in talk["mentions"]:
        text = next(coming)
        times = [parse_seconds(x) for x in re.findall(r"\d+(?::\d\d)+", text)]
        is_near = any(abs(time - starts[index]) <= SLACK + 1 for time in times)
        results.append(("times", is_near and text.startswith("At")))
    return results + [("unsaid", "don't hear" in next(coming)) for _ in talk["unsaid"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the videos that are made")
    parser.add_argument("--hour", action="store_true")
    parser.add_argument("--talks", nargs="+", help="their names (default: all)")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    sounds = [sentences_of(talk) for talk in TALKS]
    wholes = [np.concatenate(sentences) for sentences in sounds]
    if args.hour:
        samples, offsets = buried(wholes, 3600)
        videos = [write_video(args.folder / "hour.mp4", samples)] * len(TALKS)
    else:
        offsets = [0.0] * len(TALKS)
        pairs = zip(TALKS, wholes, strict=True)
        videos = [write_video(args.folder / f"{talk['name']}.mp4", x) for talk, x in pairs]

    model, processor = load_model("hierarq-chat"), load_processor("hierarq-chat")
    cache, scores = FeatureCache(model, processor), defaultdict(list)
    for talk, sentences, offset, video in zip(TALKS, sounds, offsets, videos, strict=True):
        if args.talks and talk["name"] not in args.talks:
            continue
        questions = [x for x, _ in talk["questions"] + talk["mentions"]] + talk["unsaid"]
        chunks = recorded(cache, Clip(video, Sampling(FPS)))
        answers = [x.text for x in answer_from_chunks(model, processor, chunks, questions)]
        starts = offset + np.cumsum([0, *map(len, sentences)]) / RATE
        group = "tuned on" if talk.get("tuned") else talk.get("voice", "held back")
        results = judged(talk, starts.tolist(), answers)
        for question, answer, (kind, is_right) in zip(questions, answers, results, strict=True):
            print(int(is_right), question, "->", answer, flush=True)
            scores[group, kind].append(is_right)
    for (group, kind), values in scores.items():
        print(f"{group}, {kind}: {sum(values)} of {len(values)}")


if __name__ == "__main__":
    main()
