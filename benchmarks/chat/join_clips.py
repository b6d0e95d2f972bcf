"""Join short clips into long videos, at one frame a second, with a table of questions about them.

The table is for `hierarq eval`. Each row also names its `clip`, and the `moment` when that plays.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import av
from PIL import Image, ImageOps

from hierarq_hf import read_frames


def join(clips: Sequence[Path], target: Path, size: tuple[int, int]) -> list[tuple[int, int]]:
    """Write the clips one after another, and return the seconds in which each plays."""
    moments, written = [], 0
    with av.open(target, "w") as container:
        options = {"preset": "ultrafast", "crf": "20", "g": "10"}
        stream = container.add_stream("libx264", 1, options, width=size[0], height=size[1])
        for clip in clips:
            start = written
            for frame in read_frames(clip):
                picture = ImageOps.pad(
                    Image.fromarray(frame.image), size, Image.Resampling.BILINEAR
                )
                container.mux(stream.encode(av.VideoFrame.from_image(picture)))
                written += 1
            moments.append((start, written))
        container.mux(stream.encode())
    return moments


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="JSON Lines, with a video and a question a row")
    parser.add_argument("folder", type=Path, help="for the videos, and for joined.jsonl")
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--clips", type=int, default=13, help="in each long video")
    parser.add_argument("--questions", type=int, default=2, help="about each clip")
    args = parser.parse_args()
    by_clip, chance = defaultdict(list), random.Random(0)
    for row in map(json.loads, args.table.read_text("utf-8").splitlines()):
        by_clip[row["video"]].append(row)
    names = chance.sample(list(by_clip), len(by_clip))
    args.folder.mkdir(exist_ok=True)
    with (args.folder / "joined.jsonl").open("w") as table:
        for number in range(len(names) // args.clips):
            clips, video = names[number * args.clips :][: args.clips], f"joined{number}.mp4"
            moments = join([args.videos / x for x in clips], args.folder / video, (320, 240))
            for clip, moment in zip(clips, moments, strict=True):
                for row in chance.sample(by_clip[clip], min(args.questions, len(by_clip[clip]))):
                    print(
                        json.dumps(row | {"video": video, "clip": clip, "moment": moment}),
                        file=table,
                    )


if __name__ == "__main__":
    main()
