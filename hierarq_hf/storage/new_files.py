"""Adding a file to a user's folder, under a name that replaces nothing."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path

from .atomic_files import scratch_folder


def add_file(folder: Path, name: str, suffix: str, write: Callable[[Path], object]) -> Path:
    """Return a file that did not exist, named as near to `name` as any system allows.

    It appears only once `write` has made all of it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"\W+", "-", name).strip("-")
    with scratch_folder(folder, ".new") as stage:
        write(draft := stage / f"new{suffix}")
        for number in count(1):
            file = folder / (f"{stem}{suffix}" if number == 1 else f"{stem}_{number}{suffix}")
            with suppress(FileExistsError):
                file.touch(exist_ok=False)  # It is ours now, whoever else is adding files.
                break
        return draft.replace(file)
