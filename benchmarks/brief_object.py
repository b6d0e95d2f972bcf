"""Whether a small picture, shown for one second of a video, is seen in each precision."""

import argparse
from itertools import product

import numpy as np
from PIL import Image, ImageOps
from skimage import data

from hierarq_hf import Frame, answer_questions, read_frames
from hierarq_hf.commands.runtime import load_model, load_processor

OBJECTS = {"cat": data.chelsea, "cup of coffee": data.coffee, "astronaut": data.astronaut}
SIZES = 0.2, 0.3, 0.4  # Of the frame's height.
SECONDS, SHOWN = 30, 11


def with_object(frame: Frame, picture: np.ndarray, size: float) -> Frame:
    image = Image.fromarray(frame.image)
    side = round(size * image.height)
    image.paste(ImageOps.fit(Image.fromarray(picture), (side, side)), (image.width // 5, side // 2))
    return Frame(frame.time, np.asarray(image))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", help=f"at least {SECONDS} seconds of other things")
    footage = list(read_frames(parser.parse_args().video, 1, 0, SECONDS))
    processor = load_processor("hierarq-base")
    for dtype in "float32", "bfloat16":
        model = load_model("hierarq-base", dtype=dtype)
        for (name, picture), size in product(OBJECTS.items(), SIZES):
            frames = list(footage)
            frames[SHOWN] = with_object(frames[SHOWN], picture(), size)
            (answer,) = answer_questions(model, processor, frames, [f"Is there a {name}?"])
            start, end, _ = answer.evidence[0]
            print(dtype, name, size, answer.text, f"evidence {start:g}-{end:g} s", sep=" | ")


if __name__ == "__main__":
    main()
