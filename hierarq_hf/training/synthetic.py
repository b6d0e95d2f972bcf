"""Generated clips whose label no single frame can tell: which of two shapes came first."""

import csv
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

PROMPT = "which shape comes first?"


def draw(shape: str | None, side: int, rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (side, side), "white")
    size = rng.uniform(0.4, 0.7) * side
    left, top = rng.uniform(0, side - size, 2)
    box = left, top, left + size, top + size
    if shape == "circle":
        ImageDraw.Draw(image).ellipse(box, "red")
    elif shape == "square":
        ImageDraw.Draw(image).rectangle(box, "blue")
    return image


def write_order_clips(
    folder: Path, name: str, count: int, filler: int = 1, side: int = 128
) -> Path:
    """Write clips of two shapes, then `filler` blank seconds, and return their table."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, rows = np.random.default_rng(list(name.encode())), [("video", "question", "label")]
    for index in range(count):
        order = ["circle", "square"][:: 1 if index % 2 else -1]
        rows.append((f"{name}{index}.mp4", PROMPT, order[0]))
        with av.open(folder / rows[-1][0], "w") as container:
            stream = container.add_stream("libx264", 1, {"qp": "0"}, width=side, height=side)
            for shape in *order, *[None] * filler:
                container.mux(stream.encode(av.VideoFrame.from_image(draw(shape, side, rng))))
            container.mux(stream.encode())
    with (table := folder / f"{name}.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return table
