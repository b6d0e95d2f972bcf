"""Choosing, among a video's subtitle files and tracks, the one that has what is said."""

import math
import os
import re
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import av
import pysubs2

from ..video.opening import open_tracks
from ..video.tracks import declared_seconds, player_origin, sound_tracks, text_tracks
from ..video.warnings import warn_about
from .languages import language_code
from .lines import Line
from .subtitle_files import subtitle_files
from .subtitle_formats import cues_of_file, cues_of_tracks
from .subtitle_lines import is_a_log, spoken_lines
from .times import clock

LATE = 5.0  # Seconds after a video's end, from which a cue can't be of it.
MOST_LATE = 0.1  # A share of the cues.
# A track of signs and foreign words is on screen for less than this share of a video,
LEAST_COVERED = 0.1
LEAST_OF_THE_FULLEST = 0.5  # and has less than this share of the letters of a full track.
PARTIAL_TITLE = re.compile(r"\b(?:forced|signs?|songs?|foreign|commentary)\b", re.IGNORECASE)


class Candidate(NamedTuple):
    name: str  # What a warning calls it.
    language: str | None
    read: Callable[[], list[Line]]  # Raises `ValueError`, with the reason, if it is of no use.


class Subtitles:
    """The candidates of one open video: files before tracks, and the likeliest of each first.

    Args:
        origin: The stamp of the video's time 0.
    """

    def __init__(
        self, path: str | os.PathLike, container: Any, origin: float, confined_to: Path | None
    ) -> None:
        self.path, self.container, self.origin = path, container, origin
        self.seconds, self.has_sound = declared_seconds(container), bool(sound_tracks(container))
        tracks = [track for track in text_tracks(container) if not _is_marked_as_partial(track)]
        self._tracks = sorted(
            tracks, key=lambda x: not x.disposition & av.stream.Disposition.default
        )
        self.candidates = [
            Candidate(str(file), language, partial(self._of_file, file))
            for file, language in subtitle_files(path, confined_to)
        ]
        self.candidates += [
            Candidate(
                f"Track {x.index} of {path}", language_code(x.language), partial(self._of_track, x)
            )
            for x in self._tracks
        ]

    @property
    def languages(self) -> set[str]:
        return {candidate.language for candidate in self.candidates if candidate.language}

    def lines(self, language: str | None, is_demanded: bool) -> list[Line]:
        """Return the lines of the first candidate that is of use, or none.

        One in another language than the sound's comes last: a sound's tag is often just a default.
        If the user has demanded the language, the sound is listened to instead.
        """

        def is_translated(candidate: Candidate) -> bool:
            return bool(language and candidate.language and candidate.language != language)

        for candidate in sorted(self.candidates, key=is_translated):
            try:
                if is_translated(candidate) and is_demanded and self.has_sound:
                    raise ValueError(f"is in another language than {language}")
                if lines := candidate.read():
                    return lines
            except (OSError, ValueError, pysubs2.Pysubs2Error) as error:
                reason = f"can't be read: {error.strerror}" if isinstance(error, OSError) else error
                warn_about(self.path, f"Not used as subtitles: {candidate.name} {reason}.")
        return []

    def _of_file(self, file: Path) -> list[Line]:
        cues, are_chapters, mistimed = cues_of_file(file)
        if are_chapters:
            return []
        if not cues:
            raise ValueError("has no cues of SRT, WebVTT or ASS")
        lines = self._checked(spoken_lines(cues), self.origin - player_origin(self.container))
        if mistimed:
            first = " ".join(mistimed[0].split())[:80]
            text = f"{file} has times that can't be read, in {len(mistimed)} of its cues. "
            text += f"Those are left out. The first is {first!r}."
            warn_about(self.path, text, loses_speech=True)
        return lines

    def _of_track(self, track: Any) -> list[Line]:
        lines = self._checked(self._lines_by_track[track.index], self.origin)
        alike = [x for x in self._tracks if x.language == track.language]
        fullest = max(_letters(self._lines_by_track[x.index]) for x in alike)
        if _letters(lines) < LEAST_OF_THE_FULLEST * fullest:
            return []
        if self.has_sound and sum(x.end - x.start for x in lines) < LEAST_COVERED * self.seconds:
            raise ValueError("covers too little to be all that is said")
        return lines

    @cached_property
    def _lines_by_track(self) -> dict[int, list[Line]]:
        with open_tracks(self.path) as container:
            tracks = [container.streams[track.index] for track in self._tracks]
            return {
                index: spoken_lines(x) for index, x in cues_of_tracks(container, tracks).items()
            }

    def _checked(self, lines: list[Line], origin: float) -> list[Line]:
        """Return the lines on the clock of the pictures, if they are speech and fit its length."""
        lines = [
            x._replace(start=round(max(x.start - origin, 0), 3), end=round(x.end - origin, 3))
            for x in lines
            if x.end > origin
        ]
        if not lines:
            raise ValueError("has no lines of speech")
        if is_a_log(lines):
            raise ValueError("has mostly numbers, as a camera's log does")
        end = self.seconds + LATE if self.seconds else math.inf
        in_time = [line for line in lines if line.start < end]
        if not in_time or len(lines) - len(in_time) > max(MOST_LATE * len(lines), 1):
            raise ValueError(f"goes on until {clock(int(lines[-1].end))}, past the video's end")
        return in_time


def _is_marked_as_partial(track: Any) -> bool:
    title = track.metadata.get("title", "") or track.metadata.get("handler_name", "")
    is_forced = track.disposition & av.stream.Disposition.forced
    return bool(is_forced or (PARTIAL_TITLE.search(title) and "full" not in title.lower()))


def _letters(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)
