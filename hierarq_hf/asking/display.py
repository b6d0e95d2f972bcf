"""How results are written for people and for programs."""

from collections.abc import Iterable

from PIL import Image, ImageOps

from ..evidence import Span
from ..video import Clip


def one_line(text: str) -> str:
    """Keep line breaks and terminal escapes in a question, answer or file name from acting."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def clock(seconds: float) -> str:
    """Write a time as a player does, and as `--start` takes it: 1:30, 0:04.5 or 1:02:03."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}".removesuffix(".0")


def span_text(span: Span) -> str:
    times = dict.fromkeys(map(clock, span[:2]))
    return f"{'-'.join(times)} ({span.score:.0%})"


def span_records(spans: Iterable[Span]) -> list[dict[str, float]]:
    return [span._replace(score=round(span.score, 4))._asdict() for span in spans]


def thumbnail(clip: Clip, time: float) -> Image.Image:
    (picture,) = clip.pictures_at([time])
    return ImageOps.contain(Image.fromarray(picture), (480, 480))
