"""Generated slides, whose text the real OCR can read."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from hierarq_hf import Frame
from hierarq_hf.screen import ocr

from .clips import write_clip

SIZE = 384, 256  # Small, since OCR costs by the pixel.


def slide(title="", *rows, footer="", colour="white"):
    picture = Image.new("RGB", SIZE, colour)
    draw = ImageDraw.Draw(picture)
    draw.text((16, 12), title, "black", ImageFont.load_default(34))
    for number, row in enumerate(rows):
        draw.text((24, 72 + 36 * number), row, "black", ImageFont.load_default(20))
    draw.text((24, 226), footer, "black", ImageFont.load_default(18))
    return np.asarray(picture)


def shown(*showings):
    """Return a frame a second. Each showing is a picture and its seconds."""
    pictures = [picture for picture, seconds in showings for _ in range(seconds)]
    return [Frame(float(time), picture) for time, picture in enumerate(pictures)]


def write_slides(path, *showings):
    frames = shown(*showings)
    coming = iter([frames[0], *frames])  # The first only gives the size.
    return write_clip(path, range(0, 10 * len(frames), 10), store=lambda _: next(coming).image)


def count_ocr(monkeypatch):
    """The list that is returned gets "det" for each picture read, and "rec" for each line."""
    stages, run = [], ocr._run
    monkeypatch.setattr(ocr, "_run", lambda stage, x: stages.append(stage) or run(stage, x))
    return stages
