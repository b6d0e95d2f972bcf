"""Opening a file or a live source, so that whatever goes wrong in it is a `VideoError`."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av

from .decoding import Decoder, Live
from .errors import NotMediaError, VideoError, not_opened, out_of_memory
from .packets import HEAD_BYTES
from .pixels import MAX_PIXELS
from .still_images import plain_still

NO_EDIT_LIST = {"ignore_editlist": "1"}


@contextmanager
def open_video(path: str | os.PathLike) -> Iterator[Decoder]:
    """Open a local file. Whatever goes wrong in it, now or while decoding, is a `VideoError`."""
    with _open_file(path) as file:
        head = file.read(HEAD_BYTES)
        source = _nameless(plain_still(path, file) or file)
        with open_container(path, source, head=head) as video:
            if not _edit_list_is_wrong(video, source):
                yield video
                return
        source.seek(0)
        with open_container(path, source, NO_EDIT_LIST) as video:
            yield video


@contextmanager
def open_tracks(path: str | os.PathLike) -> Iterator[Any]:
    """Like `open_video`, but yield PyAV's container, which need not have any pictures."""
    with _open_file(path) as file, _open_with_av(path, _nameless(file)) as container:
        yield container


@contextmanager
def _open_file(path: str | os.PathLike) -> Iterator[Any]:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise VideoError(f"{path} is no file. `hierarq watch` reads pipes and cameras.")
        with open(path, "rb", buffering=0) as file:
            if not status.st_size:
                raise VideoError(f"{path} is empty.")
            yield file
    except MemoryError:
        raise out_of_memory(path) from None
    except OSError as error:
        raise not_opened(path, error) from None


def _nameless(source: Any) -> Any:
    # Without a name or a protocol, FFmpeg judges the file by its content alone, and a playlist in
    # it can open no other file or address.
    source.name = "video"
    source.seek(0)
    return source


@contextmanager
def open_container(
    name: str | os.PathLike,
    source: Any,
    options: dict[str, str] | None = None,
    *,
    live: Live | None = None,
    head: bytes = b"",
    driver: str | None = None,
) -> Iterator[Decoder]:
    """Open what `av.open` does. Errors call it `name`, and never quote the source."""
    timeout = live.stall if live and not live.is_pipe else None
    with _open_with_av(name, source, options, driver, timeout) as container:
        yield Decoder(name, container, head, live)


@contextmanager
def _open_with_av(
    name: str | os.PathLike,
    source: Any,
    options: dict[str, str] | None = None,
    driver: str | None = None,
    timeout: float | None = None,
) -> Iterator[Any]:
    options = {"protocol_whitelist": "none", "max_pixels": str(MAX_PIXELS), **(options or {})}
    try:
        with av.open(source, "r", driver, options=options, timeout=timeout) as container:
            yield container
    except av.ExitError:
        raise VideoError(f"{name} has stalled.") from None
    except MemoryError:
        raise out_of_memory(name) from None
    except av.FFmpegError as error:
        if isinstance(error, av.InvalidDataError) or not isinstance(source, str):
            raise NotMediaError(
                f"{name} is not a video, or is damaged: {error.strerror}."
            ) from None
        raise VideoError(f"{name} can't be read: {error.strerror}.") from None


def _edit_list_is_wrong(video: Decoder, file: Any) -> bool:
    """Whether an MP4's edit list hides pictures at its end without being meant as a trim.

    It is not meant so if it shows nothing, or if it only repeats the length in the track's header,
    which some muxers make too short.
    """
    stream, index = video.stream, video.stream.index_entries
    if video.kind != "mov" or not stream.frames:
        return False
    if not len(index) or not stream.duration:
        return not len(index) or index[-1].is_discard
    if not index[-1].is_discard and len(index) >= stream.frames:
        return False
    place = file.tell()
    file.seek(0)
    with open_container(video.name, file, NO_EDIT_LIST) as unedited:
        trimmed = unedited.packets.declared_seconds - video.packets.declared_seconds
    file.seek(place)
    return abs(trimmed) < 0.002  # An edit list counts in milliseconds.
