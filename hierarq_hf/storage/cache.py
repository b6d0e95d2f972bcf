"""The ViT's features of videos that were read lately, so that the next question needs no ViT."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load, save_file
from torch import Tensor

from ..video import Frame
from .files import cache_folder, staged
from .fingerprints import fingerprint, of_video, of_vision

GIGABYTES = 5.0  # Over two hours for hierarq-base.
FAULTS = OSError, SafetensorError  # A cache that can't be read or written is no reason to fail.


class FeatureCache:
    """A folder for each video, with a file for each chunk. The folder used longest ago goes first.

    Args:
        gigabytes: The most that is kept. With 0, nothing is read or written.
        folder: By default in the Hugging Face cache, where only this user can read it.
    """

    def __init__(
        self, model: Any, processor: Any, gigabytes: float = GIGABYTES, folder: Path | None = None
    ) -> None:
        self.model, self.processor, self.folder = model, processor, folder
        self.most = gigabytes * 1e9
        self.key = of_vision(model, processor) if self.most > 0 else None

    def chunks(
        self, video: str | os.PathLike, sampling: object, read: Callable[[], Iterable[Frame]]
    ) -> Iterator[dict[str, Tensor]]:
        """Yield inputs of `step` for the frames from `read`, which `sampling` must identify."""
        size, entry, done = self.model.config.chunk_frames, None, 0
        with suppress(*FAULTS):
            if self.key:
                name = fingerprint(self.key, of_video(Path(video)), sampling, size)
                entry = (self.folder or cache_folder("features")) / name
                os.utime(entry)
                for done in count():
                    if not (chunk := load((entry / f"{done}.safetensors").read_bytes())):
                        return
                    yield chunk
        # From the first chunk that is missing or damaged. An empty one marks the end.
        for chunk in self.processor.chunks(islice(read(), done * size, None), size):
            chunk = self.model.with_features(chunk)
            entry, done = entry and self._store(entry, done, chunk), done + 1
            yield chunk
        if entry:
            self._store(entry, done, {})

    def _store(self, entry: Path, number: int, chunk: dict[str, Tensor]) -> Path | None:
        """Return `entry`, or None if there is no room for more of it."""
        with suppress(*FAULTS):
            sizes = {
                folder: sum(file.stat().st_size for file in folder.rglob("*"))
                for folder in sorted(entry.parent.glob("*"), key=os.path.getmtime)
            }
            room = self.most - sum(x.nbytes for x in chunk.values()) - 1024  # And a header.
            if sizes.get(entry, 0) > room:
                return None
            for folder in [x for x in sizes if x != entry]:
                if sum(sizes.values()) > room:
                    shutil.rmtree(folder)
                    del sizes[folder]
            with staged(entry / f"{number}.safetensors") as draft:
                save_file({name: x.contiguous() for name, x in chunk.items()}, draft)
            return entry
        return None
