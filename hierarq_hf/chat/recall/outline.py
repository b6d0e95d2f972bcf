"""The outline of one sense's lines, which no question shapes. Prompts about one video share it."""

from collections.abc import Mapping
from typing import NamedTuple

from ...text.lines import Line
from ...video.frames_at_times import milliseconds
from ..record.sentences import Sentences
from .timeline import Timeline, with_frame

EDGE_LINES = 12  # Kept from the beginning, and from the end.
USUAL_LETTERS = 50  # A sentence of this length or more weighs 1 in the outline, and "Okay." little.


class Outline(NamedTuple):
    file: str
    span: tuple[float, float]  # The seconds that were first taken in.
    # As for pictures, with a sentence's vector in place of a glance. Screens give only headings.
    timeline: Timeline = ()
    typical: Mapping[int, Line] = {}  # By time: the sentence that stands for each segment.
    latest: tuple[Line, ...] = ()
    sentences: int = 0  # How many there were in all.
    seconds: Mapping[str, float] = {}  # Of speech, by language.
    has_gaps: bool = False  # Whether some lines may be missing.


def outline_after(outline: Outline | None, found: Sentences, most: int) -> Outline:
    outline = outline or Outline(found.file, found.span)
    timeline, typical, seconds = outline.timeline, dict(outline.typical), dict(outline.seconds)
    for line, vector in zip(found.lines, found.vectors.float().numpy(), strict=True):
        time, length = milliseconds(line.start), line.end - line.start
        if not line.is_written:
            weight = min(len(line.text) / USUAL_LETTERS, 1)
        elif line.is_heading and time not in typical:
            weight = max(length, 1)
        else:
            continue
        timeline, typical[time] = with_frame(timeline, time, weight, vector, 0.0, most), line
        seconds[line.language] = seconds.get(line.language, 0) + length
    return outline._replace(
        timeline=timeline,
        typical={segment.frame_ms: typical[segment.frame_ms] for segment in timeline},
        latest=(*outline.latest, *found.lines)[-EDGE_LINES:],
        sentences=outline.sentences + len(found.lines),
        seconds=seconds,
        has_gaps=outline.has_gaps or found.has_gaps,
    )
