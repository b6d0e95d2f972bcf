"""A decoded frame, or a PIL image, as a viewer shows it: upright, opaque RGB."""

import os
from fractions import Fraction
from typing import Any

import av
import av.filter
import numpy as np
from av.video.reformatter import ColorRange, ColorTrc, VideoReformatter
from PIL import Image, ImageFilter, ImageOps

from .errors import VideoError

MAX_PIXELS = 2**27  # About four 8K frames.
HDR = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67
DARK = 48  # Of 255.
TABLE_SIDE = 52  # Levels of each primary in a tone-mapping table: every fifth of the 256.
# Colour matrices, by their numbers in ITU-T H.273.
BT601, YCGCO, BT2020 = 6, 8, 9
CONVERTIBLE = {0, 1, 2, 4, 5, BT601, 7, BT2020}
LIKE_BT2020 = {10, 13, 14}

_tone_tables: dict[tuple[int, int, bytes], ImageFilter.Color3DLUT] = {}


def check_size(name: str | os.PathLike, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise VideoError(f"{name} is {width}x{height}; the limit is {MAX_PIXELS:,} pixels.")


def frame_to_rgb(
    frame: av.VideoFrame, width: int, reformatter: VideoReformatter, container: str
) -> np.ndarray:
    """Return the frame stretched to `width`, upright, opaque, and in standard dynamic range.

    `container` is FFmpeg's name for the file's format, which says what shows through transparency.
    """
    # Subsampled pictures that claim YCgCo are nearly always mislabelled.
    is_ycgco = frame.colorspace == YCGCO and frame.format.name.startswith("yuv444p")
    if frame.colorspace not in CONVERTIBLE:  # FFmpeg would refuse it, so take the nearest.
        frame.colorspace = BT2020 if frame.colorspace in LIKE_BT2020 else BT601

    def converted(layout: str) -> np.ndarray:
        result = reformatter.reformat(frame, width, frame.height, layout, threads=1)
        return result.to_ndarray(channel_last=True)

    if is_ycgco:
        pixels = _from_ycgco(converted("yuv444p"), frame.color_range == ColorRange.JPEG)
    elif frame.format.has_palette or any(part.is_alpha for part in frame.format.components):
        pixels = converted("rgba")
    elif frame.format.name.startswith("grayf32"):  # On the way to RGB, 0.06 would become black.
        pixels = np.dstack([converted("gray")] * 3)
    else:
        pixels = converted("rgb24")

    if frame.color_trc in HDR:
        pixels = np.array(Image.fromarray(pixels).filter(_tone_table(frame)))
    if pixels.shape[2] == 4:
        pixels = _opaque(pixels, container)
    return np.ascontiguousarray(_upright(pixels, frame.side_data.get("DISPLAYMATRIX")))


def picture_to_rgb(picture: Any) -> np.ndarray:
    """Return a PIL image of any mode as uint8 RGB. An array must be that already."""
    if isinstance(picture, Image.Image):
        return _image_to_rgb(ImageOps.exif_transpose(picture))
    array = np.asarray(picture)
    if array.ndim == 3 and array.shape[0] == 3 != array.shape[2]:  # As torchvision has it.
        array = array.transpose(1, 2, 0)
    if array.dtype != np.uint8 or array.ndim != 3 or array.shape[2] != 3:
        raise ValueError(
            f"A frame must be uint8 RGB of shape (height, width, 3), not {array.dtype} of shape "
            f"{array.shape}. A video is a (frames, height, width, 3) array."
        )
    return array


def _image_to_rgb(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    elif image.mode == "La":  # Pillow converts it to nothing else.
        image = image.convert("LA")
    if image.has_transparency_data:
        return _laid_on("white", image.convert("RGBA"))
    return np.array(image.convert("RGB"))


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep grey, which Pillow would clip at 255."""
    levels = np.nan_to_num(np.asarray(image))
    if image.mode.startswith("I;16") or levels.max() > 255:
        white = max(65535, levels.max())
    elif image.mode == "F" and levels.max() <= 1:
        white = 1
    else:
        white = 255
    grey = np.clip(np.round(levels / white * 255), 0, 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[levels == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _opaque(pixels: np.ndarray, container: str) -> np.ndarray:
    colours, alpha = pixels[..., :3], pixels[..., 3]
    if alpha.min() == 255:
        return colours
    if container in ("gif", "apng", "ico", "webp_anim") or container.endswith(
        "_pipe"
    ):  # The formats of pictures.
        return _laid_on("white", Image.fromarray(pixels))
    if not alpha.any():  # Screen recorders leave the fourth byte of their pixels at zero.
        return colours
    # Players show a video on black, where dark lettering or a dark logo would vanish.
    is_dark = np.average(colours.max(axis=2), weights=alpha) < DARK
    return _laid_on("white" if is_dark else "black", Image.fromarray(pixels))


def _laid_on(background: str, image: Image.Image) -> np.ndarray:
    page = Image.new("RGB", image.size, background)
    page.paste(image, mask=image)
    return np.array(page)


def _upright(pixels: np.ndarray, matrix: Any) -> np.ndarray:
    if matrix is None:
        return pixels
    # `frame.rotation` can't tell a mirror from a half turn. (x, y) shows at (ax+cy, bx+dy).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        pixels, a, d = pixels.transpose(1, 0, 2), c, b
    return pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]


def _from_ycgco(pixels: np.ndarray, is_full_range: bool) -> np.ndarray:
    luma, green, orange = np.moveaxis(pixels - np.array([0, 128, 128], np.float32), 2, 0)
    rgb = np.stack([luma - green + orange, luma + green, luma - green - orange], axis=2)
    if not is_full_range:
        rgb = (rgb - 16) * 255 / 219
    return rgb.round().clip(0, 255).astype(np.uint8)


def _tone_table(frame: av.VideoFrame) -> ImageFilter.Color3DLUT:
    """Return the table from this kind of HDR to sRGB.

    FFmpeg takes seconds to set up its tone mapping, and does so anew for each size of picture.
    So it maps one chart of colours, and the result is kept for the life of the process.
    """
    mastering: Any = frame.side_data.get("MASTERING_DISPLAY_METADATA")
    kind = frame.color_trc, frame.color_primaries, b"" if mastering is None else bytes(mastering)
    if kind not in _tone_tables:
        _tone_tables[kind] = _make_tone_table(frame)
    return _tone_tables[kind]


def _make_tone_table(frame: av.VideoFrame) -> ImageFilter.Color3DLUT:
    levels = np.linspace(0, 255, TABLE_SIDE).round().astype(np.uint8)
    blue, green, red = np.meshgrid(levels, levels, levels, indexing="ij")  # Red changes fastest.
    colours = np.stack([red, green, blue], axis=-1).reshape(TABLE_SIDE, TABLE_SIDE**2, 3)
    # The chart is painted over a copy of the frame, and so has its tags.
    chart = frame.reformat(TABLE_SIDE**2, TABLE_SIDE, "rgb24")
    rows = np.frombuffer(chart.planes[0], np.uint8).reshape(TABLE_SIDE, -1)
    rows[:, : colours[0].size] = colours.reshape(TABLE_SIDE, -1)

    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_buffer(None, chart.width, chart.height, chart.format, None, Fraction(1)),
        graph.add("sidedata", "mode=delete:type=DYNAMIC_HDR_PLUS"),  # It holds for one scene only.
        graph.add("scale", "out_transfer=bt709:out_primaries=bt709:intent=perceptual"),
        graph.add("format", "rgb24"),
        graph.add("buffersink"),
    ).configure()
    graph.vpush(chart)
    mapped = graph.vpull().to_ndarray().reshape(-1, 3).astype(np.float32) / 255
    return ImageFilter.Color3DLUT(TABLE_SIDE, mapped)
