"""The picture files that Pillow shows rightly and FFmpeg does not."""

import io
import os
from typing import BinaryIO

from PIL import Image

from .errors import VideoError
from .pixels import check_size, picture_to_rgb

# FFmpeg misreads some modes of these, such as Lab and float TIFFs and transparent AVIFs.
FORMATS = "AVIF", "BMP", "JPEG", "PPM", "TIFF", "WEBP"


def plain_still(name: str | os.PathLike, file: BinaryIO) -> io.BytesIO | None:
    """Return the file as a plain RGB picture that FFmpeg can read, or None if it is no such one."""
    Image.init()
    try:
        image = Image.open(file, formats=[kind for kind in FORMATS if kind in Image.OPEN])
    except Image.DecompressionBombError:
        raise VideoError(f"{name} has too many pixels.") from None
    except OSError, ValueError:
        return None
    if not _is_still(image):
        return None
    check_size(name, *image.size)
    try:
        rgb = picture_to_rgb(image)
    except (OSError, ValueError, SyntaxError) as error:
        raise VideoError(f"{name} is damaged or cut short: {error}.") from None
    Image.fromarray(rgb).save(plain := io.BytesIO(), "PPM")
    return plain


def _is_still(image: Image.Image) -> bool:
    if image.format in ("JPEG", "MPO"):
        # A bare JPEG may be the first frame of an MJPEG video. A photo has tags, and what follows
        # it (a gain map, or a motion photo's clip) is no further frame.
        return bool({"exif", "mp", "xmp"} & set(image.info))
    if image.format == "PPM":  # Those of whole numbers may follow one another, as a video.
        return image.mode == "F"
    return image.format == "TIFF" or not getattr(image, "is_animated", False)
