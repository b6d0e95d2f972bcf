"""Getting frames ready for a glance: shrinking them, noticing repeats, and reading ahead."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate

from ...configuration_hierarq_chat import HierarQChatConfig
from ...video.frames_at_times import Frame
from ...video.reading import Clip
from .pictures import Picture, VideoSource, is_held

# Frames are compared as thumbnails with this side. A cell is large enough to average a sensor's
# noise away, and smaller than anything that a glance could make out.
THUMBNAIL = 48


class Ready(NamedTuple):
    """A frame that is ready for its glance."""

    time: float  # Seconds.
    picture: Picture
    small: Frame  # What SigLIP is shown. A frame that repeats an earlier one has that very object.


def ready_frames(source: VideoSource, config: HierarQChatConfig) -> Generator[Ready]:
    """Lazily yield a video's frames.

    Only a file's frames count as repeats. It is always read from the same start, while frames in
    memory come in any pieces, and the result must not depend on those.
    """
    side = config.glance_size or config.glance_config.vision_config.image_size
    if is_held(source):
        return (Ready(x.time, Picture(x.image), shrunk(x, side)) for x in source.held)
    return _read_ahead(_of_file(source, side, config.glance_reuse), config.chunk_frames)


def _of_file(clip: Clip, side: int, tolerance: float) -> Generator[Ready]:
    # The comparison is with the last frame that was glanced at, so a slow change adds up.
    glanced_at = None
    with closing(clip.frames()) as frames:
        for frame in frames:
            thumbnail = _thumbnail(frame) if tolerance else None
            if thumbnail is None or glanced_at is None or _differ(glanced_at, thumbnail, tolerance):
                glanced_at, small = thumbnail, shrunk(frame, side)
            yield Ready(frame.time, Picture(clip=clip, seconds=frame.time), small)


def shrunk(frame: Frame, side: int) -> Frame:
    image = Image.fromarray(frame.image).resize((side, side), Image.Resampling.BILINEAR)
    return Frame(frame.time, np.asarray(image))


def _thumbnail(frame: Frame) -> Tensor:
    """Return (1, 3, THUMBNAIL, THUMBNAIL). PyTorch makes it five times as fast as Pillow."""
    pixels = torch.from_numpy(frame.image)[None].permute(0, 3, 1, 2)
    return interpolate(pixels, (THUMBNAIL, THUMBNAIL), mode="bilinear", antialias=True).short()


def _differ(one: Tensor, other: Tensor, tolerance: float) -> bool:
    """Whether any cell has changed by more than that share of the picture's contrast.

    A fixed number of levels would overlook whatever happens in a dim or faint picture.
    """
    contrast = (one.amax((2, 3)) - one.amin((2, 3))).max()
    return bool((one - other).abs().max() > tolerance * contrast)


def _read_ahead(frames: Generator[Ready], most: int) -> Generator[Ready]:
    """Yield `frames`, of which another thread decodes the next while these are glanced at."""
    thread = ThreadPoolExecutor(1)
    try:
        coming = deque(thread.submit(next, frames, None) for _ in range(most))
        while frame := coming.popleft().result():
            coming.append(thread.submit(next, frames, None))
            yield frame
    finally:
        thread.shutdown(cancel_futures=True)
        frames.close()
