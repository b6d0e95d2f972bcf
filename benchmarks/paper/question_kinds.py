"""Questions that no single moment answers, under our default memory and the paper's.

Each video is a main clip, looped for 24 seconds, between 6 seconds each of two others. The table
has `video` and `captions`. A clip stands for the thing that its captions name most. Yes/no
questions ask for those things, and for others that the three lack; the rest choose among the three.
"""

import argparse
import json
import random
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

import torch

from hierarq_hf.asking.many_questions import answer_from_chunks
from hierarq_hf.data.metrics import words
from hierarq_hf.data.recipes import PAPER_BANKS
from hierarq_hf.qformer.tokenizing import extract_nouns

from .long_video import Asker

SECONDS = 6, 24, 6
# Each prompt's kind, and which of the three clips it is about.
PROMPTS = {
    "What is the video about?": ("Whole video", 1),
    "What is mostly shown?": ("Whole video", 1),
    "Describe the video.": ("No question", 1),
    "What is shown at the beginning?": ("Order", 0),
    "What is shown at the end?": ("Order", 2),
}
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
        nouns = Counter(x for x in extract_nouns(text) if x not in PEOPLE)
        clip["words"], clip["noun"] = set(words(text)), nouns.most_common(1)[0][0]
    asker, right = Asker("hierarq-base"), defaultdict(lambda: defaultdict(list))
    for memory, banks in ("Ours", {}), ("The paper's", PAPER_BANKS):
        asker.model.config.update(banks)
        for three in zip(clips[::3], clips[1::3], clips[2::3], strict=False):
            parts = [asker.features(args.videos / clip["video"]) for clip in three]
            frames = [x[torch.arange(n) % len(x)] for x, n in zip(parts, SECONDS, strict=True)]
            names = [clip["noun"] for clip in three]
            others = random.Random(three[0]["video"]).sample([x["noun"] for x in clips], len(clips))
            absent = [x for x in others if not any(x in clip["words"] for clip in three)][:3]
            asked = [(text, kind, names[at], names) for text, (kind, at) in PROMPTS.items()]
            for truth, nouns in ("yes", names), ("no", absent):
                asked += [(f"Is there a {x}?", f"Is there...? {truth}", truth, []) for x in nouns]
            prompts, kinds, truths, options = zip(*asked, strict=True)
            chunks = [{"frame_features": torch.cat(frames)[None]}]
            answers = answer_from_chunks(asker.model, asker.processor, chunks, prompts, options)
            for kind, truth, answer in zip(kinds, truths, answers, strict=True):
                right[kind][memory].append(answer.text == truth)
    for kind, scores in right.items():
        print(kind, *(f"{k} {fmean(v):.0%} of {len(v)}" for k, v in scores.items()), sep=" | ")


if __name__ == "__main__":
    main()
