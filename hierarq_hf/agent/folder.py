"""The only videos that an agent may open, by their names in one folder."""

import math
import os
from pathlib import Path

from ..asking.senses import check_footage
from ..video.folders import file_in, list_videos


class Folder:
    """It remembers nothing, so files may come and go."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))

    def videos(self) -> dict[str, Path]:
        """Return each video's file by its name."""
        listed = list_videos(self.path, is_confined=True)
        return {self.name_of(x): file for x in listed if (file := file_in(self.path, x))}

    def name_of(self, file: str | os.PathLike) -> str:
        return Path(file).relative_to(self.path).as_posix()

    def find(self, name: str) -> Path:
        if (file := file_in(self.path, name)) is None:
            # One refusal, which tells nothing about what lies outside.
            raise ValueError("There is no such video in the folder. Use a name from `videos`.")
        return file

    def without_its_path(self, message: str) -> str:
        return message.replace(os.path.join(self.path, ""), "")


def check_span(file: Path, start: float, end: float) -> None:
    """An end beyond the video's is no mistake: it asks for all the rest."""
    if not (math.isfinite(start) and math.isfinite(end) and start >= 0):
        raise ValueError("start and end must be numbers of seconds, from 0 up.")
    if end < start:
        raise ValueError(f"end ({end:g}) is before start ({start:g}).")
    if (seconds := check_footage(file, None, None, listening=True)) and start >= seconds:
        raise ValueError(f"start ({start:g}) is not before the video's end, at {seconds:g} s.")
