"""The forms in which a processor is given a video's file: by name, as bytes, or by `datasets`."""

import io
import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO
from urllib.request import url2pathname, urlopen

import numpy as np

from .folders import PICTURE_SUFFIXES
from .frames_at_times import Frame
from .reading import read_frames

BYTES = bytes | bytearray | memoryview


class TemporaryVideo(os.PathLike):
    """A copy on disk, where it can be sought in and read again, for as long as it is in use."""

    def __init__(self, content: BinaryIO) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="hierarq-")
        weakref.finalize(self, Path(self._path).unlink, missing_ok=True)
        with open(descriptor, "wb") as file:
            shutil.copyfileobj(content, file)

    def __fspath__(self) -> str:
        return self._path

    def __str__(self) -> str:
        """What errors call it."""
        return "The video that was given as bytes"

    def __reduce__(self) -> tuple[Any, ...]:
        """A data loader's worker sends the content, since its own file goes with its object."""
        return TemporaryVideo, (io.BytesIO(Path(self._path).read_bytes()),)


def is_file(video: Any) -> bool:
    """Whether it stands for a whole file, and not for frames."""
    is_named_or_held = isinstance(video, str | os.PathLike | BYTES | Mapping)
    return is_named_or_held or hasattr(video, "read") or _is_decoder(video)


def path_of(file: Any) -> str | os.PathLike:
    """Return a path at which anything that `is_file` can be read."""
    if _is_decoder(file):
        file = _source_of(file)
    if isinstance(file, Mapping):  # A row of `datasets`. With bytes, its path is only a name.
        if not (file.get("bytes") or file.get("path")):
            raise ValueError('A video that is given as a dict needs its "path" or its "bytes".')
        file = file.get("bytes") or file["path"]
    if isinstance(file, BYTES):
        return TemporaryVideo(io.BytesIO(file))
    if isinstance(file, io.TextIOBase):
        raise ValueError('The video\'s file is open as text. Open it with "rb".')
    if hasattr(file, "read") and not isinstance(file, os.PathLike):
        if getattr(file, "seekable", bool)():  # It may just have been written, or read before.
            file.seek(0)
        return TemporaryVideo(file)
    if isinstance(file, str) and file.startswith("data:") and ";base64," in file[:200]:
        with urlopen(file) as content:  # It holds its content: nothing is fetched.
            return TemporaryVideo(content)
    if isinstance(file, str) and file.startswith(("file:///", "file://localhost/")):
        return url2pathname(file.removeprefix("file://").removeprefix("localhost"))
    return file


def picture_of(frame: Any) -> Any:
    """Return a frame's pixels if it is given as a file, and else the frame itself."""
    return _first_picture(path_of(frame)) if is_file(frame) else frame


def names_frames(videos: Any) -> bool:
    """Whether it is a list of several pictures' files, which are the frames of one video."""
    if not isinstance(videos, list | tuple) or len(videos) < 2:
        return False
    names = [x.get("path") if isinstance(x, Mapping) else x for x in videos]
    return all(
        isinstance(name, str | os.PathLike) and Path(name).suffix.lower() in PICTURE_SUFFIXES
        for name in names
    )


def with_frames_read(videos: Any) -> Any:
    """Return a processor's `videos=` with pixels in place of each list of frames' files."""
    if isinstance(videos, Frame) or is_file(videos) or not isinstance(videos, Sequence):
        return videos
    videos = list(videos)  # It may be a dataset's whole column.
    if names_frames(videos):
        return [picture_of(file) for file in videos]
    return [with_frames_read(video) for video in videos]


def _first_picture(path: str | os.PathLike) -> np.ndarray:
    return next(read_frames(path)).image


def _is_decoder(video: Any) -> bool:
    """Whether it is TorchCodec's, which is what a `datasets` Video column gives by default."""
    return hasattr(video, "get_frames_played_at")


def _source_of(decoder: Any) -> Mapping[str, Any]:
    """`datasets` leaves the row's path and bytes on its decoder."""
    if (source := getattr(decoder, "_hf_encoded", None)) is None:
        raise ValueError(
            "A VideoDecoder doesn't tell its file. Give the path or the bytes; for a dataset, "
            'use dataset.cast_column("video", Video(decode=False)).'
        )
    return source
