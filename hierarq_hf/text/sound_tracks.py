"""Hearing every sound track that may have a voice, and saying once what several of them have."""

import heapq
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import repeat
from typing import Any

from .languages import language_code
from .lines import Line

NEAR = 1.0  # Seconds by which two tracks' lines for the same words may differ.
AT_ONCE = 0.3  # The share of the shorter of them that must lie within the other.
SAME_WORDS = 0.6  # A line is another track's if that has this share of its letters, in order.
LONGEST_STRETCH = 120.0  # Seconds of unbroken speech that are compared at a time.


def tracks_to_hear(tracks: Sequence[Any], language: str | None) -> list[list[int]]:
    """Return the tracks' indexes by language. Later groups are dubs, unless the first has no voice.

    A screen recorder may have the microphone on any track, so the first has all without a tag. Its
    language is the one given or, if no track can have that, the first that any has.
    """
    tags = [language_code(track.language) for track in tracks]
    may_be_there = language and (language in tags or None in tags)
    wanted = language if may_be_there else next(filter(None, tags), None)
    groups: dict[str | None, list[int]] = {wanted: []}
    for track, tag in zip(tracks, tags, strict=True):
        groups.setdefault(tag or wanted, []).append(track.index)
    return list(groups.values())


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
            if its_number < number and _are_at_once(line, other)
        )
        if _share_found(line.text, meanwhile) < SAME_WORDS:
            yield line


def _are_at_once(one: Line, other: Line) -> bool:
    """A reply may have much the same words, but it comes afterwards."""
    both = min(one.end, other.end) - max(one.start, other.start)
    return both >= AT_ONCE * min(one.end - one.start, other.end - other.start)


def _share_found(text: str, within: str) -> float:
    """Single letters match by chance, so only runs of three count."""
    text, within = (re.sub(r"\W", "", x.casefold()) for x in (text, within))
    blocks = SequenceMatcher(None, text, within, autojunk=False).get_matching_blocks()
    return sum(block.size for block in blocks if block.size >= min(3, len(text))) / len(text)
