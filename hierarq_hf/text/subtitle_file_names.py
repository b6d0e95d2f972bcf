"""Which files beside a video are its subtitles, by their names alone."""

import os
import re
import time
from bisect import bisect_left
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..video.folders import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from ..video.tracks import tracks_of
from .languages import is_known_language, language_code

SUFFIXES = ".srt", ".vtt", ".ass", ".ssa"
# Between the video's name and the suffix: a language, and what kind of subtitles they are.
KINDS = "sdh|cc|default|auto|full|transcript|captions?|subtitles?|subs?"
KIND = re.compile(rf"[._ -](?:{KINDS})(?![^._ -])", re.IGNORECASE)
LANGUAGE = re.compile(r"([._ -])([a-z]+)(?:[-_][a-z0-9]{2,4})*(?:\.hi)?", re.IGNORECASE)
# Other ways to give it: with the id of YouTube's track, as a second download, or in brackets.
WITH_MORE = re.compile(
    r"(\.)([a-z]{2})(?:[-\w]{12,}|[-\w]* \(\d+\))|( )\(([a-z]+)\)", re.IGNORECASE
)
# Zoom adds a recording's view and size to the video's name, but not to its transcript's.
VIEW_AND_SIZE = re.compile(r"(?:_(?:as|avo|gvo|gallery|speaker))?_\d+x\d+$")
SETTLED = 2.0  # Seconds after a change, within which a file's times may not show another.


class SubtitleFile(NamedTuple):
    path: Path
    language: str | None  # A code, if its name gives one.


def subtitle_files(video: str | os.PathLike, confined_to: Path | None = None) -> list[SubtitleFile]:
    """Return the files such as talk.srt and talk.en.vtt for talk.mp4, plainest name first."""
    video, found = Path(video), []
    names = _names_in(video.parent)
    prefix = VIEW_AND_SIZE.sub("", video.stem)
    near = list(takewhile(lambda x: x.startswith(prefix), names[bisect_left(names, prefix) :]))
    # talk.de.srt is not for talk.mp4 if there is a talk.de.mp4.
    videos = [Path(x) for x in near if Path(x).suffix.lower() in VIDEO_SUFFIXES]
    longer = [other for other in videos if len(other.stem) > len(video.stem)]
    for name in sorted(near, key=len):
        path, tags = video.parent / name, _tags_after(name, video)
        if tags is None or any(is_named_after(name, other) for other in longer):
            continue
        if confined_to is None or Path(os.path.realpath(path)).is_relative_to(confined_to):
            found.append(SubtitleFile(path, language_code(tags)))
    return found


def is_named_after(name: str, video: Path) -> bool:
    """Whether a file of this name, beside `video`, would be taken for its subtitles."""
    return _tags_after(name, video) is not None


def _tags_after(name: str, video: Path) -> str | None:
    """Return the language in a name, or "" if it has none. None: it is not `video`'s subtitles."""
    stem, suffix = os.path.splitext(name)
    beginnings = video.name, video.stem, VIEW_AND_SIZE.sub("", video.stem)
    beginning = next(filter(stem.startswith, beginnings), None)
    if suffix.lower() not in SUFFIXES or beginning is None:
        return None
    if not (tags := KIND.sub("", stem.removeprefix(beginning))):
        return ""
    if not (language := LANGUAGE.fullmatch(tags) or WITH_MORE.fullmatch(tags)):
        return None
    separator, word = filter(None, language.groups())
    if is_known_language(word) or (separator == "." and len(word) == 2):
        return word
    return "" if separator == "." and len(word) == 3 else None  # Such as talk.raw.srt.


def media_subtitled_by(file: Path) -> list[Path]:
    """Return the videos and sounds beside a file, which need not exist, that it is named after."""
    if file.suffix.lower() not in SUFFIXES:
        return []
    others = [file.parent / name for name in _names_in(file.parent) if name[:1] == file.name[:1]]
    named = [other for other in others if is_named_after(file.name, other)]
    return list(filter(_is_media, named))


def media_named_like(file: Path) -> list[Path]:
    """Return the videos and sounds for which any player may take a file as subtitles.

    Players take more names than we do: with any tags, in any case, and in a folder such as Subs.
    """
    name = file.name.casefold()
    if file.suffix.lower() not in SUFFIXES or re.search(r"[._ -]chapters\.", name):
        return []
    folders = file.parent, file.absolute().parent.parent
    others = [folder / other for folder in folders for other in _names_in(folder)]
    named = [x for x in others if _begins_with(name, x.stem.casefold())]
    return media_subtitled_by(file) + list(filter(_is_media, named))


def _begins_with(name: str, words: str) -> bool:
    return name.startswith(words) and not name.removeprefix(words)[:1].isalnum()


def _is_media(file: Path) -> bool:
    """A video that is still being downloaded counts too."""
    if file.suffix.lower() in VIDEO_SUFFIXES:
        return True
    if file.suffix.lower() in PICTURE_SUFFIXES or not file.is_file():
        return False
    return tracks_of(file).has_pictures or tracks_of(file).has_sound


def _names_in(folder: Path) -> list[str]:
    """In a folder of thousands, listing it anew for each video would take minutes."""
    try:
        changed = folder.stat().st_mtime
        is_settled = abs(time.time() - changed) > SETTLED
        return _listed(folder.absolute(), changed if is_settled else time.time())
    except OSError:
        return []


@lru_cache(16)
def _listed(folder: Path, version: float) -> list[str]:
    return sorted(os.listdir(folder))
