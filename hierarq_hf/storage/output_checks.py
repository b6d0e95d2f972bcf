"""The one check, before any work, that what a command will write harms nothing that it reads."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from ..text.subtitle_file_names import media_named_like
from ..video.errors import VideoError
from ..video.folders import VIDEO_SUFFIXES
from ..video.reading import read_frames
from .atomic_files import is_writable

Name = str | os.PathLike
Identity = tuple[int, int]  # A device and an inode: the same through every link and spelling.


def check_outputs(
    outputs: Iterable[Name | None],
    inputs: Iterable[Name | None],
    *,
    are_folders: bool = False,
    may_replace_subtitles_of: Path | None = None,
) -> None:
    """Raise `ValueError` if an output would replace or join an input, or replace any video.

    Nor are any video's subtitles replaced. Their name says that they are, whatever is in them.

    Args:
        outputs: What will be written. None stands for an option that was not given.
        inputs: Files, and folders that are read as one thing, such as frames or a model. For a
            folder of videos, give the videos. What is not on disk, like a Hub id, is passed over.
        are_folders: Whether the outputs are folders, each replaced with all that is in it.
        may_replace_subtitles_of: A video for which the user has asked for just that.
    """
    sources = [Path(name) for name in dict.fromkeys(inputs) if name and os.path.exists(name)]
    places: set[Path] = set()
    for output in filter(None, outputs):
        place = Path(os.path.realpath(output))
        if place in places:
            raise ValueError(f"{output} would be written twice. Give each output its own name.")
        places.add(place)
        if os.path.exists(output) and not are_folders and not place.is_file():
            raise ValueError(f"{output} is no plain file. Choose another name.")
        if harm := _harm_to_inputs(place, sources) or _harm_to_videos(place):
            raise ValueError(f"Writing {output} would {harm}. Choose another name.")
        if place.is_file() and not is_writable(place):
            raise ValueError(f"{output} is read-only. Choose another name.")
        if place.exists():
            _check_is_no_subtitles(output, place, may_replace_subtitles_of)


def _check_is_no_subtitles(output: Name, place: Path, unless_of: Path | None) -> None:
    videos = media_named_like(Path(output)) + media_named_like(place)
    is_asked = unless_of and any(map(unless_of.samefile, videos))
    if videos and not is_asked:
        raise ValueError(
            f"Writing {output} would replace the subtitles of {videos[0]}. Choose another name."
        )


def _harm_to_inputs(place: Path, sources: list[Path]) -> str | None:
    replaced = _identities(_contents(place))
    joined = _identities(place.parents)
    for source in sources:
        if replaced and replaced & _identities(_contents(source)):
            what = "part of " if source.is_dir() else ""
            return f"replace {what}{source}, which this command reads"
        if joined & _identities([source]) and source.is_dir():
            return f"add to {source}, which this command reads"
    return None


def _harm_to_videos(place: Path) -> str | None:
    for path in _contents(place):
        if path.is_file() and (path.suffix.lower() in VIDEO_SUFFIXES or _has_moving_pictures(path)):
            return f"replace the video {path}"
    if place.suffix.lower() in VIDEO_SUFFIXES:  # A search of its folder would stumble on it.
        return "make a file that passes for a video"
    return None


def _has_moving_pictures(file: Path) -> bool:
    """One picture is not enough: an earlier plot may be replaced."""
    try:
        with closing(read_frames(file, fps=None)) as frames:
            return len(list(islice(frames, 2))) == 2
    except VideoError:
        return False


def _contents(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir():
        yield from path.rglob("*")


def _identities(paths: Iterable[Path]) -> set[Identity]:
    statuses = (path.stat() for path in paths if os.path.exists(path))
    return {(status.st_dev, status.st_ino) for status in statuses}
