"""Finding and recognising the text of one picture, with PP-OCR through RapidOCR."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from ..telemetry import turn_off_telemetry

# Both are inside RapidOCR's wheel. Given their paths, it downloads nothing.
DETECTOR, RECOGNISER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
# Text is looked for in a picture with this longest side, and again in a larger one if any of it is
# small print: so many pixels high, at most. The second look costs five times as much.
COARSE_SIDE, FINE_SIDE, SMALL_PRINT = 640, 1280, 11
LEAST_SIDE = 32  # Of a picture that can have text.
LEAST_CONFIDENCE = 0.85  # Textures and icons are read as letters with less.


class ScreenError(ValueError):
    """The screen can't be read. The pictures can be looked at all the same."""


class Box(NamedTuple):
    """Where a piece of text is, in the picture's pixels."""

    left: int
    top: int
    right: int
    bottom: int
    corners: tuple[float, ...]  # x and y, anticlockwise from the top left. It may be tilted.

    @property
    def height(self) -> float:
        """Of its letters, however it is tilted."""
        return float(np.hypot(*np.subtract(self.corners[2:4], self.corners[:2])))


def text_boxes(picture: Image.Image) -> list[Box]:
    """Return the pieces of text, from top to bottom."""
    if min(picture.size) < LEAST_SIDE:
        return []
    boxes, shrinking = _boxes_at(picture, COARSE_SIDE), max(picture.size) / COARSE_SIDE
    if shrinking > 1 and any(box.height <= SMALL_PRINT * shrinking for box in boxes):
        return _boxes_at(picture, FINE_SIDE)
    return boxes


def text_in(picture: Image.Image, box: Box) -> str:
    """Return what a box says, or nothing if that is doubtful."""
    width = np.hypot(*np.subtract(box.corners[6:], box.corners[:2]))
    size = max(round(width), 1), max(round(box.height), 1)
    upright = picture.transform(size, Image.Transform.QUAD, box.corners, Image.Resampling.BICUBIC)
    result = _run("rec", upright)
    if not result.txts or result.scores[0] < LEAST_CONFIDENCE:
        return ""
    return " ".join(result.txts[0].split())


def _boxes_at(picture: Image.Image, side: int) -> list[Box]:
    scale = max(max(picture.size) / side, 1)
    size = [max(round(length / scale), LEAST_SIDE) for length in picture.size]
    found = _run("det", picture.resize(size, Image.Resampling.BILINEAR)).boxes
    boxes = []
    for clockwise in [] if found is None else found:
        corners = clockwise[[0, 3, 2, 1]] * np.divide(picture.size, size)
        (left, top), (right, bottom) = corners.min(0).astype(int), corners.max(0).astype(int)
        boxes.append(Box(left, top, right, bottom, tuple(corners.flatten().tolist())))
    return boxes


def _run(stage: str, picture: Image.Image) -> Any:
    try:
        return _engine(stage)(picture)
    except Exception as error:  # RapidOCR, OpenCV and onnxruntime share no other class.
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        raise ScreenError(f"RapidOCR failed with {cause}") from error


@cache
def _engine(stage: str) -> Any:
    """Return a RapidOCR that only detects ("det"), or only recognises ("rec")."""
    turn_off_telemetry()  # As a checkpoint's own code, this runs without the package's import.
    try:
        import rapidocr
    except ImportError as error:
        raise ImportError(f"{error}. Reading the screen needs: pip install rapidocr") from error
    models = Path(rapidocr.__file__).parent / "models"
    settings = {
        "Global.use_det": stage == "det",
        "Global.use_rec": stage == "rec",
        "Global.use_cls": False,  # It turns text that is upside down.
        "Global.use_preprocess_img": False,
        "Global.use_vertical_padding": False,
        "Global.log_level": "critical",
        "Det.model_path": str(models / DETECTOR),
        "Det.limit_type": "max",  # By default it enlarges a picture.
        "Det.limit_side_len": FINE_SIDE,
        "Rec.model_path": str(models / RECOGNISER),
        "Rec.rec_img_shape": [3, 48, 96],  # By default it pads a short word to 320 pixels.
        # The glances go on meanwhile.
        "EngineConfig.onnxruntime.intra_op_num_threads": max(torch.get_num_threads() // 2, 1),
    }
    return rapidocr.RapidOCR(params=settings)
