"""Evenly spaced pictures of a video, as JPEG files of a bounded size."""

import io
import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from ..video.reading import read_frames

SHEET_PICTURES, SHEET_COLUMNS, SHEET_SIDE = 12, 4, 256
LABEL_HEIGHT = 20


def pictures_of(
    file: Path, start: float, end: float | None, count: int, side: int
) -> list[tuple[float, Image.Image]]:
    """Return the time and picture at the middle of each of `count` equal parts."""
    pictures = []
    for time, pixels in read_frames(file, start=start, end=end, num_frames=count):
        picture = Image.fromarray(pixels)
        picture.thumbnail((side, side))
        pictures.append((time, picture))
    return pictures


def contact_sheet(file: Path) -> Image.Image:
    pictures = pictures_of(file, 0, None, SHEET_PICTURES, SHEET_SIDE)
    _, first = pictures[0]
    width, height = first.width, first.height + LABEL_HEIGHT
    rows = math.ceil(len(pictures) / SHEET_COLUMNS)
    sheet = Image.new("RGB", (SHEET_COLUMNS * width, rows * height))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(LABEL_HEIGHT - 4)
    for number, (time, picture) in enumerate(pictures):
        row, column = divmod(number, SHEET_COLUMNS)
        draw.text((column * width + 4, row * height), f"{time:.1f} s", "white", font)
        sheet.paste(picture, (column * width, row * height + LABEL_HEIGHT))
    return sheet


def as_jpeg(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return file.getvalue()
