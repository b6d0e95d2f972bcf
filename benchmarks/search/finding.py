"""Does `find` list the things that are in a long video, and only those?

python -m benchmarks.search.finding MSVD_FOLDER

The folder has videos/, long.jsonl (when each `clip` plays in each `video`) and captions.jsonl. A
thing is there if a quarter of some clip's captions name it, and absent if no caption of any of the
video's clips has one of its words. It is found if a match overlaps a clip that names it.
"""

import json
import random
import re
import sys
from collections import defaultdict
from pathlib import Path

from hierarq_hf import Archive
from hierarq_hf.runtime.loading import load_model

from ..measure import machine

# Each description, and the words by which a caption may mean it.
THINGS = {
    "a baby": "baby|infant|toddler|child|kid",
    "a ball": "ball|football|soccer|basketball",
    "a bicycle": "bicycle|bike|cycle",
    "a bird": "bird|parrot|owl|duck",
    "a boat": "boat|ship",
    "a bowl": "bowl|dish|container",
    "a car": "car|vehicle|truck|van",
    "a cat": "cat|kitten|kitty",
    "a dog": "dog|puppy|bulldog|puppies",
    "a fish": "fish|shrimp",
    "a flute": "flute",
    "a guitar": "guitar|band",
    "a gun": "gun|pistol|rifle|shoot|shooting",
    "a horse": "horse|pony",
    "a keyboard": "keyboard|piano|typing",
    "a monkey": "monkey|gibbon|ape|chimp",
    "a motorcycle": "motorcycle|motorbike|bike",
    "a panda": "panda",
    "a phone": "phone|telephone|mobile",
    "a potato": "potato",
    "a rabbit": "rabbit|bunny",
    "a skateboard": "skateboard",
    "a tomato": "tomato",
    "a train": "train",
    "a violin": "violin",
    "an airplane": "airplane|plane|jet",
    "an egg": "egg",
    "an elephant": "elephant",
    "an onion": "onion",
    "meat": "meat|beef|pork|chicken",
    "rice": "rice",
}
ABSENT = 15  # Things for each video.


def share_naming(captions: list[str], words: str) -> float:
    named = [re.search(rf"\b(?:{words})(?:e?s)?\b", text, re.IGNORECASE) for text in captions]
    return sum(map(bool, named)) / len(captions)


def read_rows(file: Path) -> list[dict]:
    return [json.loads(line) for line in file.read_text("utf-8").splitlines()]


def main(folder: Path) -> None:
    captions = {row["video"]: row["captions"] for row in read_rows(folder / "captions.jsonl")}
    videos = defaultdict(dict)
    for row in read_rows(folder / "long.jsonl"):
        videos[row["video"]][tuple(row["moment"])] = captions[row["clip"]]
    model, hits, false_matches, inside = (
        load_model("hierarq-chat", small_glances=False),
        [],
        [],
        [],
    )
    for video, clips in videos.items():
        archive, absent = Archive(model, folder / "videos" / video), []
        for thing, words in THINGS.items():
            named = [span for span, texts in clips.items() if share_naming(texts, words)]
            if not named:
                absent.append(thing)
            elif any(share_naming(texts, thing.split()[-1]) >= 0.25 for texts in clips.values()):
                matches = archive.find(thing)
                seconds = [t for x in matches for t in range(int(x.start), int(x.end))]
                right = [any(start <= t < end for start, end in named) for t in seconds]
                hits.append(any(right))
                inside += right
                print(
                    video, thing, "is at", named, "; found", [x[1:3] for x in matches], flush=True
                )
        for thing in random.Random(video).sample(absent, ABSENT):
            false_matches.append(bool(matches := archive.find(thing)))
            if matches:
                print(video, thing, "is absent; found", [x[1:] for x in matches], flush=True)
    print(machine(), model.dtype)
    print(f"Found {sum(hits)} of {len(hits)} things that are there.")
    print(f"{sum(inside) / len(inside):.0%} of the seconds listed for them are in a right clip.")
    print(f"A false match for {sum(false_matches)} of {len(false_matches)} that are not.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
