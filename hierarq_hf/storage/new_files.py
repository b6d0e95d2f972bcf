"""Adding a file to a user's folder, under a name that replaces nothing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path


@contextmanager
def new_file(folder: Path, name: str, suffix: str) -> Iterator[Path]:
    """Yield an empty file that did not exist, named as near to `name` as any system allows.

    It is removed again if the block fails.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stem = re.sub(r"\W+", "-", name).strip("-")
    for number in count(1):
        file = folder / (f"{stem}{suffix}" if number == 1 else f"{stem}_{number}{suffix}")
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    try:
        yield file
    except BaseException:
        file.unlink(missing_ok=True)
        raise
