"""Whether small pictures, each shown for one second of a video, are found as `hierarq ask` runs."""

import argparse
import tempfile
from itertools import product
from pathlib import Path

from PIL import Image, ImageOps
from skimage import data

from hierarq_hf import read_frames
from hierarq_hf.asking.answering import answer_from_chunks
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.runtime.shared_arguments import add_asking_arguments
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

# By the second in which each is shown.
OBJECTS = {
    3: ("a cat", data.chelsea),
    11: ("a cup of coffee", data.coffee),
    22: ("an astronaut", data.astronaut),
}
SIZES = 0.2, 0.3, 0.4  # Of the frame's height.
SECONDS = 30


def write_frames(video: str, size: float, folder: Path) -> None:
    """On disk, since only there does an unchanged frame reuse a glance."""
    for second, frame in enumerate(read_frames(video, 1, 0, SECONDS)):
        image = Image.fromarray(frame.image)
        if second in OBJECTS:
            side, (_, picture) = round(size * image.height), OBJECTS[second]
            small = ImageOps.fit(Image.fromarray(picture()), (side, side))
            image.paste(small, (image.width // 5, side // 2))
        image.save(folder / f"{second}.bmp")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", help=f"at least {SECONDS} seconds of other things")
    add_asking_arguments(parser)
    args = parser.parse_args()
    model = load_model(args.model, args.device, args.dtype, args.quantize, **dict(args.set))
    processor, found = load_processor(args.model), []
    questions = [f"Is there {name}?" for name, _ in OBJECTS.values()]
    for video, size in product(args.videos, SIZES):
        with tempfile.TemporaryDirectory() as folder:
            write_frames(video, size, Path(folder))
            chunks = FeatureCache(model, processor, 0).chunks(Clip(folder))
            answers = answer_from_chunks(model, processor, chunks, questions)
        for second, question, (text, _, evidence) in zip(OBJECTS, questions, answers, strict=True):
            found.append(any(x.start <= second < x.end for x in evidence[:1]))
            print(Path(video).name, size, question, text, found[-1], sep=" | ", flush=True)
    print(f"The top evidence is the right second in {sum(found)} of {len(found)} trials.")


if __name__ == "__main__":
    main()
