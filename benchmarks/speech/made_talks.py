"""The talks of talks.toml in a synthetic voice, alone or among other speech. Needs espeak-ng."""

import io
import re
import subprocess
import tomllib
from collections.abc import Sequence
from fractions import Fraction
from itertools import cycle
from pathlib import Path
from pydoc_data.topics import topics

import av
import numpy as np
from PIL import Image, ImageDraw

from hierarq_hf.video.sound import RATE, sound_blocks

TALKS = tomllib.loads(Path(__file__).with_name("talks.toml").read_text("utf-8"))["talks"]
PAUSE = np.zeros(RATE // 2, np.float32)


def spoken(text: str, voice: str = "en-us") -> np.ndarray:
    command = ["espeak-ng", "-v", voice, "-s", "150", "--stdout"]
    wave = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    with av.open(io.BytesIO(wave)) as container:
        return np.concatenate([*sound_blocks("espeak", container, 0, 0, np.inf), PAUSE])


def sentences_of(talk: dict) -> list[np.ndarray]:
    return [spoken(line, talk.get("voice", "en-us")) for line in talk["text"].strip().splitlines()]


def filler() -> list[str]:
    """Return the plain sentences of the manual that comes with Python."""
    sentences = re.split(r"(?<=\.)\s+", " ".join(" ".join(topics.values()).split()))
    return list(dict.fromkeys(x for x in sentences if re.fullmatch(r"[A-Z][a-z ,'-]{40,200}\.", x)))


def buried(parts: Sequence[np.ndarray], seconds: int) -> tuple[np.ndarray, list[float]]:
    """Return the parts, spread evenly through other speech, and the second at which each begins."""
    others, pieces, starts, length = map(spoken, cycle(filler())), [], [], 0
    for number, part in enumerate([*parts, PAUSE], 1):
        while length < number * seconds * RATE / (len(parts) + 1):
            pieces.append(next(others))
            length += len(pieces[-1])
        starts.append(length / RATE)
        pieces.append(part)
        length += len(part)
    return np.concatenate(pieces), starts[:-1]


def write_video(path: Path, samples: np.ndarray) -> Path:
    """Write the sound under one slide that tells nothing."""
    slide = Image.new("RGB", (640, 360), "navy")
    ImageDraw.Draw(slide).text((220, 150), "Welcome", "white", font_size=48)
    with av.open(str(path), "w") as container:
        pictures = container.add_stream("libx264", 1, {"g": "30"}, width=640, height=360)
        sound = container.add_stream("aac", RATE, {"aac_coder": "twoloop"}, layout="mono")
        picture = av.VideoFrame.from_image(slide).reformat(format="yuv420p")
        for second, first in enumerate(range(0, len(samples), RATE)):
            picture.pts, picture.time_base = second, Fraction(1)
            block = samples[None, first : first + RATE].astype(np.float32)
            frame = av.AudioFrame.from_ndarray(block, "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = RATE, first, Fraction(1, RATE)
            container.mux([*pictures.encode(picture), *sound.encode(frame)])
        container.mux([*pictures.encode(), *sound.encode()])
    return path
