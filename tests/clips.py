"""Generated video files whose every frame tells its own number and which way is up."""

from fractions import Fraction

import av
import numpy as np

from hierarq_hf import read_frames

RATE = 10
# By codec. The default coder of AAC never returns from some sounds.
OPTIONS = {"aac": {"aac_coder": "twoloop"}, "libx265": {"x265-params": "log-level=none"}}
WHITE, RED = (235, 235, 235), (200, 40, 40)


def picture(tick, width=128, height=64):
    """Eight bars count `tick` in binary along the bottom; the top left quarter is red."""
    rgb = np.full((height, width, 3), 20, np.uint8)
    rgb[: height // 2, : width // 2] = RED
    for bit in range(8):
        if tick >> bit & 1:
            rgb[height // 2 :, bit * width // 8 : (bit + 1) * width // 8] = WHITE
    return rgb


def tick_of(rgb):
    height, width, _ = rgb.shape
    assert np.abs(rgb[height // 4, width // 4].astype(int) - RED).max() <= 8, "wrong way or colour"
    bars = rgb[3 * height // 4, (2 * np.arange(8) + 1) * width // 16, 1] > 128
    return int(bars @ (1 << np.arange(8)))


def ticks(path, *args, **kwargs):
    return [tick_of(frame.image) for frame in read_frames(path, *args, **kwargs)]


def write_clip(
    path,
    ticks=range(40),
    codec="libx264",
    pix_fmt="yuv420p",
    size=(128, 64),
    offset=0,
    store=lambda rgb: rgb,
    colours=None,
    prepare=lambda container, stream: None,
    **open_options,
):
    """Write a frame at each tick, a tenth of a second. `prepare` may set tags and add streams."""
    with av.open(str(path), "w", **open_options) as container:
        stream = container.add_stream(codec, RATE, {"g": "12", **OPTIONS.get(codec, {})})
        context = stream.codec_context
        context.height, context.width, _ = store(picture(0, *size)).shape
        context.pix_fmt = pix_fmt
        prepare(container, stream)
        for tick in ticks:
            rgb = np.ascontiguousarray(store(picture(tick % 256, *size)))
            frame = av.VideoFrame.from_ndarray(rgb, "rgba" if rgb.shape[2] == 4 else "rgb24")
            frame = frame.reformat(format=pix_fmt, **colours or {})
            frame.pts, frame.time_base = tick + offset, Fraction(1, RATE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
