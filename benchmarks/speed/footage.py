"""Generated videos for the speed table, made from scikit-image's photographs."""

import tempfile
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageOps
from skimage import data

WORK = tempfile.TemporaryDirectory()
FOLDER = Path(WORK.name)
CACHE = FOLDER / "hierarq"  # Where the cache would be, if `FOLDER` were `HF_HOME`.
SIZE, RATE = (640, 360), 10
NOISE = 4  # Levels: the standard deviation of a sensor's.


@cache
def photos() -> list[Image.Image]:
    pictures = data.chelsea(), data.coffee(), data.rocket(), data.astronaut()
    pictures += data.stereo_motorcycle()[0], data.camera(), data.coins(), data.hubble_deep_field()
    return [ImageOps.fit(Image.fromarray(x).convert("RGB"), SIZE) for x in pictures]


def written(name: str, images: Iterable[Image.Image], rate: int = RATE) -> Path:
    with av.open(path := FOLDER / f"{name}.mp4", "w") as container:
        stream = container.add_stream("libx264", rate, options={"preset": "veryfast"})
        for number, image in enumerate(images):
            if number == 0:
                stream.codec_context.width, stream.codec_context.height = image.size
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return path


@cache
def looped(video: Path, times: int) -> Path:
    """Return a file that plays `video` so many times. Nothing is encoded again."""
    with av.open(path := video.with_stem(f"{video.stem}-{times}"), "w") as container:
        for turn in range(times):
            with av.open(video) as part:
                (source,) = part.streams
                if turn == 0:
                    stream = container.add_stream_from_template(source)
                for packet in filter(lambda x: x.size, part.demux()):
                    packet.pts += turn * source.duration
                    packet.dts += turn * source.duration
                    packet.stream = stream
                    container.mux(packet)
    return path


def zoomed(photo: Image.Image, progress: float, size: tuple[int, int] = SIZE) -> Image.Image:
    x, y = (0.2 * progress * side for side in photo.size)
    box = x, y, photo.width - x, photo.height - y
    return photo.resize(size, Image.Resampling.BILINEAR, box)


@cache
def moving(seconds: int = 120) -> Path:
    """Zooms into each of the photographs in turn, so that no frame repeats another."""
    ticks = seconds * RATE // len(photos())
    images = (zoomed(photo, tick / ticks) for photo in photos() for tick in range(ticks))
    return written(f"moving{seconds}", images)


@cache
def full_hd() -> Path:
    """96 seconds of 1080p at 30 frames a second."""
    images = (zoomed(photos()[4], tick / 240, (1920, 1080)) for tick in range(240))
    return looped(written("full-hd", images, 30), 12)


@cache
def slides() -> Path:
    """Ten minutes, with another slide every 30 seconds."""

    def slide(number: int) -> Image.Image:
        image = Image.new("RGB", SIZE, "white")
        ImageDraw.Draw(image).text((40, 40), f"Revenue in year {number}", "black", font_size=40)
        image.paste(photos()[number].resize((320, 180)), (40, 120))
        return image

    return looped(written("slides", (x for n in range(4) for x in [slide(n)] * 30 * RATE)), 5)


@cache
def idle_camera() -> Path:
    """Ten minutes of one noisy view, which something crosses for 3 seconds of each minute."""
    random, view = np.random.default_rng(0), np.asarray(photos()[4])
    noises = random.normal(0, NOISE, (37, *view.shape)).round().astype(np.int16)

    def picture(tick: int) -> Image.Image:
        image = Image.fromarray((view + noises[tick % len(noises)]).clip(0, 255).astype(np.uint8))
        if 0 <= (crossing := tick - 20 * RATE) < 3 * RATE:
            image.paste(photos()[0].resize((160, 90)), (16 * crossing, 200))
        return image

    return looped(written("idle", map(picture, range(60 * RATE))), 10)


@cache
def still() -> Path:
    photos()[0].save(path := FOLDER / "picture.png")
    return path
