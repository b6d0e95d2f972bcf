"""Not asking the Hub about a default model that is already on the disk.

Transformers asks about each file that a model has or might have, which takes a command seconds.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import transformers
from huggingface_hub import constants, try_to_load_from_cache

from .. import __version__
from ..families.choosing import FAMILIES_BY_ALIAS
from ..hub.checkpoint_files import ALIASES
from ..storage.atomic_files import staged
from ..storage.cache_location_and_size import cache_folder
from ..storage.fingerprints import fingerprint


@contextmanager
def from_disk_if_whole(name: str, part: str) -> Iterator[None]:
    """Load `part` of a model within this block, offline if it loaded before from the same files.

    Only a load that reached the Hub shows which files are needed: offline, Transformers takes a
    default in place of a missing one. A model that is no alias may be the user's own, and be
    pushed again at any time, so the Hub is always asked about that.
    """
    if name not in ALIASES or os.path.isdir(name) or constants.HF_HUB_OFFLINE:
        yield
        return
    note = fingerprint(name, part, __version__, transformers.__version__)
    needed = _read_note(note)
    if needed and needed <= _downloaded(name):
        constants.HF_HUB_OFFLINE = True
        try:
            yield
        finally:
            constants.HF_HUB_OFFLINE = False
    else:
        yield
        _write_note(note, _downloaded(name))


def _downloaded(name: str) -> set[str]:
    """Return the files of the latest downloaded version of each of a model's sources."""
    _, companion = FAMILIES_BY_ALIAS[name].companion
    configs = [try_to_load_from_cache(x, "config.json") for x in (ALIASES[name], companion)]
    folders = [Path(config).parent for config in configs if isinstance(config, str)]
    return {str(file) for folder in folders for file in folder.rglob("*") if file.exists()}


def _read_note(note: str) -> set[str]:
    with suppress(OSError, ValueError):
        return set(json.loads((cache_folder("downloads") / note).read_bytes()))
    return set()


def _write_note(note: str, files: set[str]) -> None:
    with suppress(OSError), staged(cache_folder("downloads") / note) as draft:
        draft.write_text(json.dumps(sorted(files)))
