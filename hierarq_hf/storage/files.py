"""Where files go, and writing one so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import constants


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `target` only if the block finishes."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system.
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.partial-", dir=target.parent) as stage:
        yield (draft := Path(stage, "new"))
        if draft.is_file() and target.is_dir():
            raise IsADirectoryError(f"{target} is a folder. Name a file.")
        if draft.is_file():  # Else a power cut could leave the new name on an empty file.
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if target.is_dir():  # A folder can't be renamed over another.
            target.rename(Path(stage, "old"))
        draft.replace(target)


def cache_folder(name: str = "") -> Path:
    """Return a folder in the Hugging Face cache that only this user can read."""
    (root := Path(constants.HF_HOME, "hierarq")).mkdir(0o700, parents=True, exist_ok=True)
    return root / name
