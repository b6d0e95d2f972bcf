"""What a VLM's processor is given, so that each picture costs one pass and is taken as it is."""

from typing import Any

import numpy as np
from PIL import Image

# The arguments by which processors cut a picture into many tiles, and the values that stop it.
NO_TILES = {
    "crop_to_patches": False,
    "do_image_splitting": False,
    "do_pan_and_scan": False,
    "max_num_tiles": 1,
    "slice_mode": False,
    "split_image": False,
}
# By the VLM's model type. SmolVLM would enlarge a picture for its tiles, and then shrink it again.
BY_MODEL_TYPE = {"smolvlm": {"size": {"longest_edge": 512}}}
MOST_ELONGATED, LEAST_SIDE = 8, 8


def picture_options(processor: Any, model_type: str) -> dict[str, Any]:
    switches = {k: v for k, v in NO_TILES.items() if hasattr(processor.image_processor, k)}
    return switches | BY_MODEL_TYPE.get(model_type, {})


def as_shown(pixels: np.ndarray) -> Image.Image:
    """Stretch a sliver, which processors pad or refuse. Of an array, they'd guess the layout."""
    image = Image.fromarray(pixels)
    least = max(max(image.size) // MOST_ELONGATED, LEAST_SIDE)
    return image.resize((max(image.width, least), max(image.height, least)))
