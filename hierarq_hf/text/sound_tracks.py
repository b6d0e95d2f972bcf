"""Hearing every sound track that may have a voice, and saying once what several of them have."""

import heapq
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import repeat
from typing import Any

from ..video.tracks import sound_tracks
from .languages import language_code
from .lines import Line

NEAR = 1.0  # Seconds by which two tracks' lines for the same words may differ.
SAME_WORDS = 0.6  # A line is another track's if that has this share of its letters, in order.
LONGEST_STRETCH = 120.0  # Seconds of unbroken speech that are compared at a time.


def tracks_to_hear(container: Any, language: str | None) -> list[Any]:
    """Return the sound tracks less those that are tagged as another language, which are dubs.

    A screen recorder may have the microphone on any track. If no track has the `language` that
    the user gave, it is that of the first track with a tag.
    """
    tracks = sound_tracks(container)
    tags = [language_code(track.language) for track in tracks]
    wanted = language if language and language in tags else next(filter(None, tags), None)
    return [track for track, tag in zip(tracks, tags, strict=True) if tag in (wanted, None)]


def merged(by_track: Sequence[Iterator[Line]]) -> Iterator[Line]:
    """Yield all tracks' lines in order of time, less those that an earlier track has too."""
    if len(by_track) == 1:
        yield from by_track[0]
        return
    numbered = [zip(lines, repeat(number)) for number, lines in enumerate(by_track)]
    stretch: list[tuple[Line, int]] = []
    for line, number in heapq.merge(*numbered, key=lambda pair: pair[0].start):
        if stretch and _begins_anew(line, [earlier for earlier, _ in stretch]):
            yield from _without_doubles(stretch)
            stretch = []
        stretch.append((line, number))
    yield from _without_doubles(stretch)


def _begins_anew(line: Line, stretch: list[Line]) -> bool:
    pause = line.start - max(earlier.end for earlier in stretch)
    return pause > (NEAR if line.start - stretch[0].start < LONGEST_STRETCH else -NEAR / 2)


def _without_doubles(stretch: list[tuple[Line, int]]) -> Iterator[Line]:
    for line, number in stretch:
        meanwhile = " ".join(
            other.text
            for other, its_number in stretch
            if its_number < number
            and other.start < line.end + NEAR
            and other.end > line.start - NEAR
        )
        if _share_found(line.text, meanwhile) < SAME_WORDS:
            yield line


def _share_found(text: str, within: str) -> float:
    """Single letters match by chance, so only runs of three count."""
    text, within = (re.sub(r"\W", "", x.casefold()) for x in (text, within))
    blocks = SequenceMatcher(None, text, within, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks if block.size >= min(3, len(text))) / len(text)
