"""A clip made from three photographs in scikit-image: a cat, a coffee and a rocket.

The cat is by Stefan van der Walt and the coffee by Rachel Michetti, both CC0. The rocket is by
SpaceX, in the public domain.
"""

from pathlib import Path

import av
from PIL import Image

QUESTIONS = ["What animal is this?", "What is in the cup?", "What is about to launch?"]
RATE, SIZE = 10, (480, 320)


def write_demo_clip(path: Path, seconds: int = 12) -> Path:
    """Write a clip that zooms slowly into each photograph for 4 seconds, over and over."""
    from skimage import data  # Of the `demo` extra.

    photos = [Image.fromarray(load()) for load in (data.chelsea, data.coffee, data.rocket)]
    with av.open(path, "w") as container:
        options = {"preset": "veryfast"}
        stream = container.add_stream("libx264", RATE, options, width=SIZE[0], height=SIZE[1])
        for tick in range(seconds * RATE):
            shot, progress = divmod(tick / RATE / 4, 1)
            photo = photos[int(shot) % 3]
            x, y = (0.08 * progress * side for side in photo.size)
            view = photo.resize(SIZE, box=(x, y, photo.width - x, photo.height - y))
            container.mux(stream.encode(av.VideoFrame.from_image(view)))
        container.mux(stream.encode())
    return path
