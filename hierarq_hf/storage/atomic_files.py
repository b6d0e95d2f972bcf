"""Where files go, and writing one so that it appears whole or not at all."""

import errno
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PARTIAL = ".partial-"  # In the name of every scratch folder.
# Two files in a scratch folder. Its process holds the lock, which the system frees however that
# ends. The label repeats the folder's name, and so tells it from a user's folder or copy.
LOCK, LABEL = "hierarq.lock", "hierarq.label"
LOCK_FAULTS = OSError, NotImplementedError  # The lock is held, or the file system has none.


@contextmanager
def scratch_folder(parent: Path, name: str) -> Iterator[Path]:
    """Yield a new, private folder, deleted after the block or, after a kill, by a later run."""
    clear_leftovers(parent)
    folder = Path(tempfile.mkdtemp(prefix=name + PARTIAL, dir=parent))
    lock = FileLock(folder / LOCK, blocking=False, thread_local=False)
    try:
        with suppress(*LOCK_FAULTS):
            lock.acquire()
            # Only now: a folder with a label and a free lock is taken for a leftover.
            (folder / LABEL).write_bytes(os.fsencode(folder.name))
        yield folder
    finally:
        lock.release()
        shutil.rmtree(folder, ignore_errors=True)


def clear_leftovers(parent: Path) -> None:
    """Delete the scratch folders in `parent` whose processes are gone."""
    for folder in parent.glob(f"*{PARTIAL}*"):
        with suppress(*LOCK_FAULTS):
            if (folder / LABEL).read_bytes() == os.fsencode(folder.name):
                lock = FileLock(folder / LOCK, blocking=False)
                lock.acquire()
                lock.release()  # Windows deletes no open file.
                shutil.rmtree(folder)


def is_writable(file: Path) -> bool:
    """An administrator may write to any file, so its mode is asked too."""
    return os.access(file, os.W_OK) and bool(file.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP))


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write. It takes the place of `target` only if the block finishes."""
    target = Path(os.path.realpath(target))
    if target.is_file() and not is_writable(target):  # A rename would not ask.
        raise PermissionError(errno.EACCES, "It is read-only", str(target))
    target.parent.mkdir(parents=True, exist_ok=True)
    # Beside the target, because a rename is atomic only within one file system. The name is cut,
    # since the target's may be as long as a name can be.
    with scratch_folder(target.parent, f".{target.name[:50]}") as stage:
        draft = stage / "new"
        yield draft
        if draft.is_file() and target.is_dir():
            raise IsADirectoryError(f"{target} is a folder. Name a file.")
        if draft.is_file():  # Else a power cut could leave the new name on an empty file.
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if target.exists() and target.is_dir() == draft.is_dir():  # What was private stays so.
            shutil.copymode(target, draft)
        if target.is_dir():  # A folder can't be renamed over another.
            target.rename(stage / "old")
        draft.replace(target)
