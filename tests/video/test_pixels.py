"""Colour, transparency and depth: every picture looks as a viewer shows it."""

import av
import numpy as np
import pytest
from PIL import Image

from hierarq_hf import VideoError, read_frames
from hierarq_hf.video import pixels
from hierarq_hf.video.reading import frames_of

from ..clips import picture, tick_of, ticks, write_clip


def bars(*values, dtype=np.uint8):
    """A picture of four upright bars."""
    row = np.array(values, dtype).repeat(32, axis=0)
    return np.stack([row] * 64)


def assert_shows(image, colours):
    assert image.dtype == np.uint8 and image.shape == (64, 128, 3)
    assert np.abs(image[32, 16::32].astype(int) - np.reshape(colours, (4, -1))).max() <= 8


def with_key(image, colour):
    image.info["transparency"] = colour
    return image


COLOURS = [(0, 0, 0), (200, 40, 40), (40, 40, 200), (128, 128, 128)]
RGB = Image.fromarray(bars(*COLOURS))
RGBA = Image.fromarray(bars((0, 0, 0, 0), (0, 0, 0, 128), (0, 0, 0, 255), (200, 40, 40, 255)))
ON_WHITE = [(255,) * 3, (127,) * 3, (0,) * 3, (200, 40, 40)]
GREYS = [0, 64, 128, 255]
DEEP = [257 * grey for grey in GREYS]
# The picture, what it shows, and the formats that can hold it.
MODES = {
    "RGBA": (RGBA, ON_WHITE, "png tiff webp avif"),
    "LA": (RGBA.convert("LA"), [255, 127, 0, 88], "png tiff"),
    "La": (RGBA.convert("LA").convert("La"), [255, 127, 0, 88], ""),
    "RGBa": (RGBA.convert("RGBa"), ON_WHITE, ""),
    "palette with alpha": (RGBA.quantize(), ON_WHITE, "png"),
    "palette with a key": (
        with_key(RGB.quantize(), RGB.quantize().getpixel((0, 0))),
        [(255,) * 3, *COLOURS[1:]],
        "png gif",
    ),
    "RGB with a key": (with_key(RGB.copy(), (0, 0, 0)), [(255,) * 3, *COLOURS[1:]], "png"),
    "palette": (RGB.quantize(), COLOURS, "png gif bmp tiff"),
    "CMYK": (RGB.convert("CMYK"), COLOURS, "jpeg tiff"),
    "YCbCr": (RGB.convert("YCbCr"), COLOURS, "jpeg tiff"),
    "LAB": (RGB.convert("LAB"), COLOURS, "tiff"),
    "1 bit": (Image.fromarray(bars(0, 1, 0, 1, dtype=bool)), [0, 255, 0, 255], "png tiff bmp"),
    "16 bits": (Image.fromarray(bars(*DEEP, dtype=np.uint16)), GREYS, "png tiff ppm"),
    "32 bits": (Image.fromarray(bars(*DEEP, dtype=np.int32)), GREYS, "tiff"),
    "float": (Image.fromarray(bars(0, 0.25, 0.5, 1, dtype=np.float32)), GREYS, "tiff pfm"),
    "float to 255": (Image.fromarray(bars(*GREYS, dtype=np.float32)), GREYS, "tiff pfm"),
}


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_looks_the_same_from_a_path_and_from_pil(tmp_path, mode):
    image, colours, formats = MODES[mode]
    sources = [[image]]
    for suffix in formats.split():
        if f".{suffix}" in Image.registered_extensions():  # AVIF needs a recent Pillow.
            image.save(path := tmp_path / f"a.{suffix}")
            with Image.open(path) as opened:
                sources += [path, [opened.copy()]]
    for source in sources:
        (frame,) = frames_of(source, 1, None, None, None)
        assert_shows(frame.image, colours)


def test_a_grey_exr_has_its_levels(tmp_path):
    codec = av.CodecContext.create("exr", "w")
    codec.width, codec.height, codec.pix_fmt = 128, 64, "grayf32le"
    frame = av.VideoFrame.from_ndarray(bars(0, 0.125, 0.25, 1, dtype=np.float32), "grayf32le")
    (path := tmp_path / "a.exr").write_bytes(bytes(codec.encode(frame)[0]))
    assert_shows(next(read_frames(path)).image, [0, 32, 64, 255])


def write_transparent(path, codec, pix_fmt, pixels):
    return write_clip(path, range(20), codec, pix_fmt, store=lambda _: pixels)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.webm", "libvpx-vp9", "yuva420p"),
        ("a.mov", "prores_ks", "yuva444p10le"),
        ("a.mkv", "ffv1", "bgra"),
    ],
)
def test_transparent_video_is_on_black_unless_it_would_vanish(tmp_path, name, codec, pix_fmt):
    bright = bars((0, 200, 0, 0), (255, 255, 255, 128), (0, 0, 0, 255), (200, 40, 40, 255))
    path = write_transparent(tmp_path / name, codec, pix_fmt, bright)
    on_black = [(0,) * 3, (128,) * 3, (0,) * 3, (200, 40, 40)]
    assert_shows(next(read_frames(path, start=1.5)).image, on_black)
    write_transparent(path, codec, pix_fmt, bars(*[(0, 0, 0, x) for x in (0, 128, 255, 0)]))
    assert_shows(next(read_frames(path, start=1.5)).image, [255, 127, 0, 255])


@pytest.mark.parametrize("suffix", ["gif", "apng"])
def test_a_transparent_animation_is_on_white(tmp_path, suffix):
    first, second = (
        Image.fromarray(bars((0, 0, 0, 0), *[(*colour, 255)] * 3)) for colour in COLOURS[:2]
    )
    first.save(
        path := tmp_path / f"a.{suffix}", save_all=True, append_images=[second], duration=1000
    )
    assert_shows(next(read_frames(path, start=1.5)).image, [(255,) * 3, *[COLOURS[1]] * 3])


def test_a_screen_recorders_unused_fourth_byte_hides_nothing(tmp_path):
    pixels = bars(*[(*colour, 0) for colour in COLOURS])
    path = write_transparent(tmp_path / "a.avi", "rawvideo", "bgra", pixels)
    assert_shows(next(read_frames(path)).image, COLOURS)


def test_a_motion_photo_is_its_picture_and_mjpeg_is_a_video(tmp_path, clip):
    exif = Image.Exif()
    exif[0x010F] = "A phone's maker"
    Image.fromarray(picture(7)).save(photo := tmp_path / "photo.jpg", quality=95, exif=exif)
    photo.write_bytes(photo.read_bytes() + clip.read_bytes())
    assert ticks(photo, None) == [7]
    video = write_clip(tmp_path / "a.mjpeg", range(5), "mjpeg", "yuvj420p")
    assert ticks(video, None) == [0, 1, 2, 3, 4]


def test_an_icon_is_a_picture(tmp_path):
    RGBA.save(path := tmp_path / "a.ico", sizes=[RGBA.size])
    for num_frames in None, 1:
        (frame,) = read_frames(path, num_frames=num_frames)
        assert_shows(frame.image, ON_WHITE)


def test_a_cut_picture_is_refused(tmp_path):
    RGB.save(path := tmp_path / "a.bmp")
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(VideoError, match="a.bmp is damaged or cut short"):
        ticks(path)


def tagged(**tags):
    def prepare(_, stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return prepare


@pytest.mark.parametrize("matrix", [8, 10, 11, 12, 13, 14])
def test_a_rare_colour_matrix_is_read(tmp_path, matrix):
    colours = {"dst_colorspace": "BT2020"} if matrix in pixels.LIKE_BT2020 else {}
    path = write_clip(tmp_path / "a.mp4", prepare=tagged(colorspace=matrix), colours=colours)
    assert ticks(path) == [0, 10, 20, 30]


def test_true_ycgco_has_its_colours(tmp_path):
    red, green, blue = np.moveaxis(picture(9).astype(float), 2, 0)
    sides = (red + blue) / 4
    planes = [green / 2 + sides, green / 2 - sides + 128, (red - blue) / 2 + 128]
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 10, width=128, height=64, pix_fmt="yuv444p")
        tagged(colorspace=8, color_range=2)(container, stream)
        frame = av.VideoFrame.from_ndarray(np.uint8(planes), "yuv444p")
        container.mux([*stream.encode(frame), *stream.encode()])
    assert tick_of(next(read_frames(tmp_path / "a.mkv")).image) == 9


def test_hdr_is_brought_to_the_standard_range_with_one_set_up(tmp_path, monkeypatch):
    # In PQ: BT.709's pure red, white at 200 and at 1000 nits, and black.
    stored = bars((136, 83, 56), (148,) * 3, (192,) * 3, (0,) * 3)
    options = {
        "pix_fmt": "yuv420p10le",
        "prepare": tagged(color_trc=16, color_primaries=9, colorspace=9),
        "colours": {"dst_colorspace": "BT2020"},
    }
    large = write_clip(tmp_path / "large.mp4", range(2), store=lambda _: stored, **options)
    red, white, highlight, black = next(read_frames(large)).image[32, 16::32].tolist()
    assert red[0] > 3 * max(red[1:])  # Read as it is stored, it would be brown.
    assert 148 < white[1] < highlight[1] - 20 and max(black) < 8

    monkeypatch.delattr(pixels, "_make_tone_table")
    small = write_clip(tmp_path / "small.mp4", range(2), store=lambda _: stored[:32], **options)
    assert next(read_frames(small)).image[16, 48].tolist() == white


def test_an_animated_webp_has_its_frames_as_a_gif_does(tmp_path):
    first, *rest = (Image.new("RGBA", (32, 16), x) for x in ("red", "blue", (0, 0, 0, 0)))
    options = {"append_images": rest, "duration": [1000, 2000, 1000], "lossless": True}
    first.save(tmp_path / "a.webp", save_all=True, **options)
    colours = [frame.image[8, 8].tolist() for frame in read_frames(tmp_path / "a.webp")]
    assert colours == [[255, 0, 0], [0, 0, 255], [0, 0, 255], [255, 255, 255]]
