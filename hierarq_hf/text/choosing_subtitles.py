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
from .subtitle_file_names import subtitle_files
from .subtitle_formats import cues_of_file, cues_of_tracks
from .subtitle_lines import is_a_log, spoken_lines
from .times import clock

LATE = 5.0  # Seconds after a video's end, from which a cue can't be of it.
MOST_LATE = 0.1  # A share of the cues.
# A track of signs and foreign words is on screen for less than this share of a video,
LEAST_COVERED = 0.1
LEAST_OF_THE_FULLEST = 0.5  # and has less than this share of the letters of a full track.
PARTIAL_TITLE = re.compile(r"\b(?:forced|signs?|songs?|foreign|commentary)\b", re.IGNORECASE)
WHOLE_TITLE = re.compile(r"full|dialog|no[nt].?forced", re.IGNORECASE)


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

        def rank(candidate: Candidate) -> tuple[bool, bool]:
            return is_translated(candidate), is_demanded and candidate.language != language

        chosen: tuple[Candidate, list[Line]] | None = None
        for candidate in sorted(self.candidates, key=rank):
            if is_translated(candidate) and is_demanded and self.has_sound:
                self._pass_over(candidate, f"is in another language than {language}")
            elif lines := self._read(candidate):
                if chosen is None or _letters(chosen[1]) < LEAST_OF_THE_FULLEST * _letters(lines):
                    chosen = candidate, lines
                if not self._is_sparse(lines):  # Else it may have only signs, so we look on.
                    break
        if chosen and is_translated(chosen[0]):
            text = f"{chosen[0].name} is read, though the sound's language seems to be {language}."
            warn_about(self.path, f"{text} To listen instead, pass --set subtitles=false.")
        return chosen[1] if chosen else []

    def _read(self, candidate: Candidate) -> list[Line]:
        try:
            return candidate.read()
        except OSError as error:
            self._pass_over(candidate, f"can't be read: {error.strerror}")
        except (ValueError, pysubs2.Pysubs2Error) as error:
            self._pass_over(candidate, str(error))
        return []

    def _pass_over(self, candidate: Candidate, reason: str) -> None:
        warn_about(self.path, f"Not used as subtitles: {candidate.name} {reason}.")

    def _is_sparse(self, lines: list[Line]) -> bool:
        return sum(line.end - line.start for line in lines) < LEAST_COVERED * self.seconds

    def _of_file(self, file: Path) -> list[Line]:
        cues, are_chapters, unreadable, guessed_encoding = cues_of_file(file)
        if are_chapters:
            return []
        if not cues:
            raise ValueError("has no cues of SRT, WebVTT or ASS")
        origin = self.origin - player_origin(self.container)
        lines = self._checked(spoken_lines(cues), origin, str(file))
        if unreadable:
            first = " ".join(unreadable[0].split())[:80]
            text = f"{len(unreadable)} of the cues of {file} can't be read, and are left out."
            warn_about(self.path, f"{text} The first is {first!r}.", loses_speech=True)
        if guessed_encoding:
            text = f"{file} is not all UTF-8, and {guessed_encoding} is only a guess."
            warn_about(self.path, f"{text} If its letters are wrong, save it as UTF-8.")
        return lines

    def _of_track(self, track: Any) -> list[Line]:
        lines = self._checked(
            self._lines_by_track[track.index], self.origin, f"track {track.index}"
        )
        alike = [x for x in self._tracks if x.language == track.language]
        fullest = max(_letters(self._lines_by_track[x.index]) for x in alike)
        if _letters(lines) < LEAST_OF_THE_FULLEST * fullest:
            return []
        if self.has_sound and self._is_sparse(lines):
            raise ValueError("covers too little to be all that is said")
        return lines

    @cached_property
    def _lines_by_track(self) -> dict[int, list[Line]]:
        with open_tracks(self.path) as container:
            tracks = [container.streams[track.index] for track in self._tracks]
            return {
                index: spoken_lines(x) for index, x in cues_of_tracks(container, tracks).items()
            }

    def _checked(self, lines: list[Line], origin: float, name: str) -> list[Line]:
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
        if late := lines[len(in_time) :]:
            text = f"{len(late)} of the cues of {name} are past the video's end, and are left out."
            warn_about(
                self.path, f"{text} The first is at {clock(late[0].start)}.", loses_speech=True
            )
        return in_time


def _is_marked_as_partial(track: Any) -> bool:
    title = track.metadata.get("title", "") or track.metadata.get("handler_name", "")
    is_forced = track.disposition & av.stream.Disposition.forced
    return bool(is_forced or (PARTIAL_TITLE.search(title) and not WHOLE_TITLE.search(title)))


def _letters(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)
