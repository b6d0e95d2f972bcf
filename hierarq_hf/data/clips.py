"""Which frames of a row's video a recipe takes, and how it varies them in training."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..tables.rows import Row
from ..training_settings import Recipe
from ..video.frames_at_times import Frame
from ..video.reading import Clip
from ..video.sampling import Sampling


def folder_rate(recipe: Recipe, processor: Any) -> float | None:
    """Return the rate at which a folder of frames plays."""
    return recipe.folder_fps if recipe.num_frames else processor.fps


def clip_of(
    row: Row, recipe: Recipe, fps: float | None, rng: np.random.Generator | None = None
) -> Clip:
    """Return which frames the row has. With `rng`, they are jittered if the recipe says so."""
    count = row.num_frames or recipe.num_frames
    if not count:
        return Clip(row.video, Sampling(fps, row.start, row.end))
    if rng and recipe.jitter:  # One from each equal part.
        shares = (np.arange(count) + rng.random(count)) / count
    else:
        shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    return Clip(row.video, Sampling(recipe.folder_fps, row.start, row.end, tuple(shares.tolist())))


def read_clip(
    row: Row, recipe: Recipe, fps: float | None, rng: np.random.Generator | None = None
) -> Iterator[Frame]:
    """Yield the row's frames. With `rng`, they are jittered and augmented if the recipe says so."""
    frames = clip_of(row, recipe, fps, rng).frames()
    return _crop_and_flip(frames, rng) if rng and recipe.augment else frames


def _crop_and_flip(frames: Iterator[Frame], rng: np.random.Generator) -> Iterator[Frame]:
    """Keep half to all of the area, mirrored half of the time, and the same in every frame."""
    area, aspect = rng.uniform(0.5, 1), math.exp(rng.uniform(math.log(3 / 4), math.log(4 / 3)))
    corner, direction = rng.random(2), rng.choice([1, -1])
    for time, image in frames:
        size = np.array(image.shape[:2])
        crop = np.sqrt(area * size.prod() * np.array([1 / aspect, aspect]))
        # Where one side won't fit, the other makes up the area.
        crop = np.minimum(np.maximum(crop, area * size.prod() / size[::-1]), size)
        height, width = np.ceil(crop).astype(int)
        top, left = (corner * (size - (height, width))).astype(int)
        yield Frame(time, image[top : top + height, left : left + width][:, ::direction])
