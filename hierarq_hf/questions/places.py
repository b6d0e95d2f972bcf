"""The part of a video that a question names: "at 1:30", "in the second half", "now"."""

import re
from typing import NamedTuple

from ..text.times import seconds_on_clock
from .about_now import is_about_now, without_now

FOREVER = 1e12  # Seconds.
CLOCK = r"(\d+(?::\d\d){1,2}(?!\d| ?[ap]\.?m)|(?:second|minute) \d+|[\d.]+ ?(?:sec|min)\w*)"
VIDEO = (
    r"(?:the|this|that|my) (?:whole |entire )?(?:video|clip|film|movie|footage|recording|lecture"
    r"|talk|presentation|podcast|episode|audio|tutorial)"
)
OF_THE_VIDEO = rf"(?: of {VIDEO}|(?! of ))"  # Not "the end of the road".
BETWEEN = re.compile(rf"\b(?:between|from) (?:{CLOCK}|(\d+)) (?:and|to|until) {CLOCK}")
STRETCH = re.compile(
    r"\b(?:in|during|within) the (first|last|final|past) (\d+ )?(second|minute|hour)s?\b(?! half)"
)
HALF = re.compile(rf"\b(?:in|during|(?:for )?most of) the (first|second|last) half{OF_THE_VIDEO}")
NEAR = re.compile(
    rf"\b(at|around|near|after|before) (?:about |around |the )?{CLOCK}(?: mark| in\b)?"
)
A_WAIT = re.compile(r"(?:after|before) .*\d ?(?:sec|min)\w*")  # "After 20 minutes" in the oven.
EDGE = (
    rf"\b(?:at|in|near|towards?|by) the (?:very )?(?:{{place}})\b{OF_THE_VIDEO}"
    r"|\b(?:in )?the (?:very )?(?:{order}) (?:thing|scene|frame)\b(?!.* (?:after|before|when) )"
    r"|\bin the (?:{order}) shot\b"
    rf"|\b{VIDEO} (?:{{verb}})$|\b(?:{{order}}) words$"
    r"|(?:(?<=^what )|(?<=^who ))(?:is shown|is seen|appears|do we see|comes) (?:{order})$"
)
BEGINNING = re.compile(
    EDGE.format(place="beginning|start|outset", order="first|opening", verb="begins?|starts?")
    + r"|at first$|\b(?:on|in) the (?:opening |first |title )+(?:slide|card|screen)\b"
)
END = re.compile(EDGE.format(place="end", order="last|final|closing", verb="ends?|finish(?:es)?"))


class Place(NamedTuple):
    window: tuple[float, float] | None = None  # Seconds. (0, 0) is "the beginning".
    # A part that is known only once the video is: shares of it, or minus seconds from its end.
    part: tuple[float, float] | None = None
    latest: str = ""  # "now" or "end", if it is about the latest frames.


def place_in(words: str) -> tuple[Place, str]:
    """Return the place that a question's words name, if any, and the other words."""
    if found := BETWEEN.search(words):
        first = found[1] or re.sub(r"[\d.:]+", found[2], found[3])  # "Between 10 and 20 seconds"
        start, stop = sorted([_seconds(first), _seconds(found[3])])
        place = Place(window=(start, stop))
    elif found := STRETCH.search(words):
        seconds = _seconds((found[2] or "1 ") + found[3])
        place = Place(window=(0, seconds)) if found[1] == "first" else Place(part=(-seconds, 1))
    elif found := HALF.search(words):
        place = Place(part=(0, 0.5) if found[1] == "first" else (0.5, 1))
    elif (found := NEAR.search(words)) and not A_WAIT.fullmatch(found[0]):
        at = _seconds(found[2])
        place = Place(window={"after": (at, FOREVER), "before": (0, at)}.get(found[1], (at, at)))
    elif found := BEGINNING.search(words):
        place = Place(window=(0, 0))
    elif found := END.search(words):
        place = Place(latest="end")
    else:
        return (
            (Place(latest="now"), without_now(words)) if is_about_now(words) else (Place(), words)
        )
    return place, " ".join(words.replace(found[0], "").split()).strip(" ,")


def _seconds(words: str) -> float:
    """Read "1:30", "2 minutes" or "second 5"."""
    number = re.search(r"\d+(?::\d\d)*(?:\.\d+)?", words)
    unit = 3600 if "hour" in words else 60 if "min" in words else 1
    return unit * seconds_on_clock(number[0]) if number else 0
