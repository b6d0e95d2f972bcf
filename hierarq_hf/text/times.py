"""Reading and writing a time as a player shows it."""

import re

TIME = re.compile(r"\d+(:[0-5]\d){0,2}([.,]\d+)?|\.\d+|\d(\.\d+)?[eE][+-]?0?\d")
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def parse_seconds(text: str) -> float:
    """Read seconds ("90", "1.5", "1,5") or a player's clock ("1:30", "0:01:30.5")."""
    text = text.strip()
    if not TIME.fullmatch(text):
        raise ValueError(f"{text!r} is no time. Write seconds, or minutes and seconds as 1:30.")
    if THOUSANDS.fullmatch(text):
        whole, decimal = text.replace(",", ""), text.replace(",", ".")
        raise ValueError(f"{text!r} may be {whole} or {decimal} seconds. Write one of those.")
    return seconds_on_clock(text.replace(",", "."))


def seconds_on_clock(text: str) -> float:
    """Return the seconds of "90", "1:30" or "0:01:30.5"."""
    seconds = 0.0
    for part in text.split(":"):
        seconds = 60 * seconds + float(part)
    return seconds


def clock(seconds: float) -> str:
    """Write a time as a player does, and as `--start` takes it: 1:30, 0:04.5 or 1:02:03."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}".removesuffix(".0")
