"""Why a video can't be read, in words that give away no part of an address."""

import os
import re
from pathlib import Path

WHAT_TO_DO = "Download the video first, or follow it with `hierarq watch` and its whole URL."
# These match at the first part of a path that is not on the disk. `Path` turns "//" into "/".
ADDRESS = re.compile(
    r"""
      [^/]* [a-z0-9]{2} : /          # rtsp://, but not C:/
    | [^/]+ : .* @                   # user:password@
    | [^/]+ : \d+ (/ | \? | $)       # host:port
    | [^/]+ / .* \? .* =             # host/path?key=value
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
HOST_OR_FOLDER = re.compile(r"(localhost|[\w-]+(\.[\w-]+)+)(?=/|\?.*=)")


class VideoError(ValueError):
    """A video can't be read. The message names the file and the cause."""


class NotMediaError(VideoError):
    """FFmpeg knows no format that the file is in."""


def not_opened(path: str | os.PathLike, error: OSError) -> VideoError:
    """Explain why a path did not open. It may be an address, any part of which can be a secret."""
    missing = _missing_part(Path(path))
    if ADDRESS.match(missing):
        return VideoError(f"The video is a URL, and only files are read. {WHAT_TO_DO}")
    if host := HOST_OR_FOLDER.match(missing):
        return VideoError(f"The folder {host[0]} does not exist. Is it a URL's host? {WHAT_TO_DO}")
    if isinstance(error, FileNotFoundError):
        return VideoError(f"{path} does not exist.")
    return VideoError(f"{path} can't be read: {error.strerror}.")


def _missing_part(path: Path) -> str:
    """Return what follows the last folder that exists: a table puts its own before a URL."""
    for folder in path.parents:
        if os.path.isdir(folder):
            return path.relative_to(folder).as_posix()
    return path.as_posix()


def no_footage(name: str | os.PathLike, is_unheard: bool) -> VideoError:
    speech = "its sound could not be heard" if is_unheard else "no speech"
    return VideoError(f"{name} has no video in it, and {speech}.")


def over_before(path: str | os.PathLike, start: float) -> VideoError:
    return VideoError(f"{path} is over before {start:g} s.")


def out_of_memory(name: str | os.PathLike) -> VideoError:
    return VideoError(
        f"{name} can't be decoded: out of memory. Free some, or make a copy with fewer pixels."
    )
