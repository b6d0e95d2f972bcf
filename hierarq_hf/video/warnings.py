"""Warnings about a file. They can be collected, so that a cache repeats them with its result."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

logger = logging.getLogger(__name__)


class FileWarning(NamedTuple):
    text: str
    loses_speech: bool = False  # If so, nothing may be denied for not having been heard.


# Each has a file's name, and the list that gets its warnings. Any thread may be reading it.
_collectors: dict[object, tuple[str, list[FileWarning]]] = {}


def warn_about(file: str | os.PathLike, text: str, loses_speech: bool = False) -> None:
    logger.warning(text)
    for name, collected in list(_collectors.values()):
        if name == os.fspath(file):
            collected.append(FileWarning(text, loses_speech))


@contextmanager
def warnings_about(file: str | os.PathLike) -> Iterator[list[FileWarning]]:
    """Yield a list, to which the warnings about `file` are added during the block."""
    key, collected = object(), list[FileWarning]()
    _collectors[key] = os.fspath(file), collected
    try:
        yield collected
    finally:
        del _collectors[key]
