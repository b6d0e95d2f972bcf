"""Questions that no single moment answers, under our default memory and the paper's.

Each video is a main clip, looped for 24 seconds, between 6 seconds each of two others. The table
has `video` and `captions`. A word counts as right if the captions of the right clip use it more
than those of the other two.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import torch

from hierarq_hf.answering import answer_from_chunks
from hierarq_hf.data.metrics import words
from hierarq_hf.data.recipes import PAPER_BANKS
from hierarq_hf.prompts import extract_nouns

from .long_video import Asker

SECONDS = 6, 24, 6
# Each prompt's kind, and which of the three clips it is about.
PROMPTS = {
    "What is the video about?": ("Whole video", 1),
    "What is the main activity?": ("Whole video", 1),
    "Describe the video.": ("No question", 1),
    "What happens at the beginning?": ("Order", 0),
    "What happens at the end?": ("Order", 2),
}
FILLERS = {"a", "an", "the", "is", "are", "in", "on", "of", "to", "and", "with"}
PEOPLE = {"man", "woman", "person", "someone", "lady", "girl", "boy", "guy", "men", "people"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--videos", type=Path, required=True)
    args = parser.parse_args()
    clips = [json.loads(line) for line in args.table.read_text("utf-8").splitlines()]
    random.Random(0).shuffle(clips)
    for clip in clips:
        text = " ".join(clip["captions"])
        clip["words"] = Counter(word for word in words(text) if word not in FILLERS)
        clip["noun"] = Counter(x for x in extract_nouns(text) if x not in PEOPLE).most_common(1)[0][
            0
        ]
    asker, right = Asker("hierarq-base"), defaultdict(lambda: defaultdict(list))
    for memory, banks in ("Ours", {}), ("The paper's", PAPER_BANKS):
        asker.model.config.update(banks)
        for three in zip(clips[::3], clips[1::3], clips[2::3], strict=False):
            parts = [asker.features(args.videos / clip["video"]) for clip in three]
            frames = [x[torch.arange(n) % len(x)] for x, n in zip(parts, SECONDS, strict=True)]
            absent = next(
                x["noun"]
                for x in random.Random(three[0]["video"]).sample(clips, len(clips))
                if not any(x["noun"] in y["words"] for y in three)
            )
            yes_no = {f"Is there a {three[0]['noun']}?": "yes", f"Is there a {absent}?": "no"}
            chunks, prompts = [{"frame_features": torch.cat(frames)[None]}], [*PROMPTS, *yes_no]
            answers = answer_from_chunks(asker.model, asker.processor, chunks, prompts)
            for prompt, answer in zip(prompts, answers, strict=True):
                if prompt in yes_no:
                    kind = f"Yes or no, where it is {yes_no[prompt]}"
                    right[kind][memory].append(answer.text == yes_no[prompt])
                    continue
                kind, target = PROMPTS[prompt]
                uses = [
                    sum(x["words"][word] for word in words(answer.text)) / len(x["captions"])
                    for x in three
                ]
                right[kind][memory].append(uses.pop(target) > max(uses))
    for kind, scores in right.items():
        print(kind, *(f"{k} {fmean(v):.0%} of {len(v)}" for k, v in scores.items()), sep=" | ")


if __name__ == "__main__":
    main()
