"""Subtitles, from a file beside the video or from one of its tracks. FFmpeg reads both."""

import html
import logging
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse, pairwise
from pathlib import Path
from typing import Any

import av

from ..video.errors import NotMediaError, VideoError
from ..video.folders import VIDEO_SUFFIXES
from ..video.opening import open_tracks
from ..video.tracks import declared_seconds, player_origin, text_tracks
from .lines import Line

# After the video's name: a language and "for the hard of hearing", if any, and the format.
SUFFIX = re.compile(r"\.(?:srt|vtt|ass|ssa)$", re.IGNORECASE)
TAGS = re.compile(r"(?:\.[a-z]{2,3}(?:[-_][a-z0-9]{2,4})*|\.english)?(?:\.(?:sdh|cc))?", re.I)
NOT_SPOKEN = re.compile(r"\[[^]]*]|^\W*\([^)]*\)\W*$|[♪♫]|^\s*(?:-|>>)\s*")
MOST_BYTES = 50 * 10**6  # A week of speech.
MOST_DIGITS = 0.3  # A share. Drones and dashcams write their time and place as subtitles.
# Chapters are written in the same formats. WebVTT can name its cues so. Other chapters follow each
# other without a gap through the whole video, and have fewer letters a second than speech.
NAMED_CHAPTER = re.compile(rb"^Chapter \d+\r?\n[\d:.]+ -->", re.MULTILINE | re.IGNORECASE)
MOST_CHAPTERS, CHAPTER_LETTERS = 24, 9
HEAD_BYTES = 4096
SETTLED = 2.0  # Seconds after a change, within which a folder's time may not show another.
logger = logging.getLogger(__name__)


def subtitle_files(video: str | os.PathLike) -> list[Path]:
    """Return the files such as talk.srt and talk.en.vtt for talk.mp4, plainest name first."""
    video = Path(video)
    try:
        changed = video.parent.stat().st_mtime
        # In a folder of thousands, listing it anew for each video would take minutes.
        is_settled = abs(time.time() - changed) > SETTLED
        by_name = _listed(video.parent.absolute(), changed if is_settled else time.time())
    except OSError:
        return []
    near = by_name.get(video.name.partition(".")[0].lower(), [])
    # talk.de.srt is not for talk.mp4 if there is a talk.de.mp4.
    others = {Path(x).stem for x in near if not SUFFIX.search(x)} - {video.stem}
    names = [x for x in near if is_named_after(x, video) and Path(x).stem not in others]
    return [video.parent / name for name in sorted(names, key=lambda name: (len(name), name))]


def is_named_after(name: str, video: Path) -> bool:
    """Whether a file of this name, beside `video`, would be taken for its subtitles."""
    if not SUFFIX.search(name):
        return False
    stem = SUFFIX.sub("", name)
    beginnings = [x for x in (video.name, video.stem) if stem.startswith(x)]
    return any(TAGS.fullmatch(stem.removeprefix(beginning)) for beginning in beginnings)


@lru_cache(16)
def _listed(folder: Path, version: float) -> dict[str, list[str]]:
    """Return the names of a folder's videos and subtitles, by what comes before their first dot."""
    by_name = defaultdict(list)
    for name in os.listdir(folder):
        if SUFFIX.search(name) or os.path.splitext(name)[1].lower() in VIDEO_SUFFIXES:
            by_name[name.partition(".")[0].lower()].append(name)
    return by_name


def subtitles_of(path: str | os.PathLike, origin: float) -> list[Line]:
    """Return the lines of the first subtitles that can be used, in seconds after `origin`."""
    with open_tracks(path) as container:
        beside_origin, tracks = origin - player_origin(container), text_tracks(container)
        seconds, indexes = declared_seconds(container), [x.index for x in tracks]
    for file in filterfalse(_names_chapters, subtitle_files(path)):
        try:
            lines = _of_file(file, beside_origin)
            if not _looks_like_chapters(file, lines, seconds):
                return lines
            logger.warning(
                f"Not used as subtitles: {file} looks like a list of chapters. If it is speech, "
                f"put its language in its name, as in {file.stem}.en{file.suffix}."
            )
        except VideoError as error:
            logger.warning(f"Not used as subtitles: {error}")
    for index in indexes:
        try:
            with open_tracks(path) as container:
                return _of_track(path, container.streams[index], origin)
        except VideoError as error:
            logger.warning(f"A track is not used as subtitles: {error}")
    return []


def files_with_speech(video: str | os.PathLike) -> list[Path]:
    """Return the `subtitle_files` less those that are chapters, which may be written over."""
    if not (files := subtitle_files(video)):
        return []
    with open_tracks(video) as container:
        seconds = declared_seconds(container)

    def is_chapters(file: Path) -> bool:
        with suppress(VideoError):
            return _names_chapters(file) or _looks_like_chapters(file, _of_file(file, 0), seconds)
        return False

    return [file for file in files if not is_chapters(file)]


def would_pass_for_speech(file: Path, chapters: Sequence[Sequence[Any]], video: Path) -> bool:
    """Whether chapters, if they were written to an SRT file, would be read as `video`'s speech."""
    if file.suffix.lower() != ".srt" or not is_beside(file, video):
        return False
    with open_tracks(video) as container:
        seconds = declared_seconds(container)
    return not _looks_like_chapters(file, [Line(*chapter) for chapter in chapters], seconds)


def is_beside(file: Path, video: Path) -> bool:
    """Whether a file, which need not exist yet, lies and is named as subtitles of `video`."""
    is_near = file.absolute().parent.resolve() == video.absolute().parent.resolve()
    return is_near and video.is_file() and is_named_after(file.name, video)


def _names_chapters(file: Path) -> bool:
    if not (file.is_file() and os.access(file, os.R_OK)):  # Reading it as subtitles will say why.
        return False
    with file.open("rb") as content:
        return bool(NAMED_CHAPTER.search(content.read(HEAD_BYTES)))


def _looks_like_chapters(file: Path, lines: list[Line], video_seconds: float) -> bool:
    if (tag := Path(file.stem).suffix) and TAGS.fullmatch(tag):  # It names its language.
        return False
    is_whole = lines[0].start == 0 and 0.9 * video_seconds - 1 <= lines[-1].end <= video_seconds + 1
    has_no_gap = all(one.end == other.start for one, other in pairwise(lines))
    is_slow = sum(len(line.text) for line in lines) < CHAPTER_LETTERS * lines[-1].end
    return len(lines) <= MOST_CHAPTERS and is_whole and has_no_gap and is_slow


def _of_file(file: Path, origin: float) -> list[Line]:
    if file.is_file() and file.stat().st_size > MOST_BYTES:
        raise VideoError(f"{file} is larger than {MOST_BYTES // 10**6} MB.")
    with suppress(NotMediaError), open_tracks(file) as container:
        if tracks := text_tracks(container):
            return _of_track(file, tracks[0], origin)
    raise VideoError(f"{file} is no SRT, WebVTT or ASS file.")


def _of_track(name: str | os.PathLike, track: Any, origin: float) -> list[Line]:
    lines: list[Line] = []
    row_before, end_before = None, 0.0
    for start, end, rows in sorted(cue for cue in _cues(name, track) if cue[2]):
        # Rolling captions show each row again, above the next one.
        is_again = rows[0] == row_before and start - end_before < 0.1
        text = " ".join(" ".join(rows[1:] if is_again else rows).split())
        if text and end > origin:
            lines.append(Line(round(max(start - origin, 0), 3), round(end - origin, 3), text))
        row_before, end_before = rows[-1], end
    signs = re.findall(r"\w", "".join(line.text for line in lines))
    if not signs:
        raise VideoError(f"{name} has no lines of speech.")
    if sum(map(str.isdigit, signs)) > MOST_DIGITS * len(signs):
        raise VideoError(f"{name} has mostly numbers, as a camera's log does.")
    return lines


def _cues(name: str | os.PathLike, track: Any) -> Iterator[tuple[float, float, list[str]]]:
    """Yield each cue's stamps, and its rows without their styles and their notes on sounds."""
    for packet in track.container.demux(track):
        if packet.pts is None:
            continue
        try:
            texts = [part.dialogue.decode() for part in packet.decode()]
        except (av.FFmpegError, UnicodeDecodeError):
            raise VideoError(f"{name} is not UTF-8, or is damaged. Save it as UTF-8.") from None
        rows = [
            NOT_SPOKEN.sub("", row).strip() for row in html.unescape("\n".join(texts)).split("\n")
        ]
        start, length = (float(x * packet.time_base) for x in (packet.pts, packet.duration or 0))
        yield start, start + max(length, 0.001), [row for row in rows if re.search(r"\w", row)]
