"""The one cache: each frame's features, so that no later question or epoch needs the encoder."""

import json
import math
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from safetensors.torch import load, save
from torch import Tensor

from ..chat.record.glances import as_one
from ..families.choosing import family_of
from ..text.progress import report_time
from ..text.subtitle_file_names import SETTLED
from ..video.errors import not_opened
from ..video.reading import Clip
from ..video.warnings import FileWarning, warn_about, warnings_about
from .cache_database import Database, open_cache
from .cache_location_and_size import GIGABYTES
from .fingerprints import fingerprint, is_unchanged, of_status, of_video, of_vision

END = b""  # The chunk after a clip's last.
WARNINGS = -1  # The number of the chunk that holds what was said of a clip as it was read.
THE_FILE = "\0"  # Stands for its name there, since an entry outlasts a renaming.


@dataclass(frozen=True)
class Shelf:
    """Where one encoder's features are. It holds no model, so a loader's workers can use it."""

    database: Database
    encoder: str  # A name for all that turns pictures into chunks of features.

    def video_name(self, path: Path) -> str:
        """Return `of_video`, without reading a file again that has not changed since."""
        place, status = fingerprint(path.resolve()), of_status(path)
        if (name := self.database.name_of(place, status)) is None:
            files = list(path.iterdir()) if path.is_dir() else [path]
            is_settled = all(abs(time.time() - x.stat().st_ctime) > SETTLED for x in files)
            name = of_video(path)
            if is_settled:
                self.database.keep_name(place, status, name)
        return name

    def key(self, clip: Clip) -> str:
        sampling = clip.sampling
        rate = sampling.fps and float(sampling.fps)
        video = self.video_name(Path(clip.path))
        return fingerprint(self.encoder, video, rate, sampling.span, sampling.shares)

    def keep_warnings(self, kind: str, key: str, clip: Clip, warnings: list[FileWarning]) -> bool:
        """Return whether they are stored, so that the entry may be used without a new reading."""
        rows = [(text.replace(str(clip.path), THE_FILE), loses) for text, loses in warnings]
        return not rows or self.database.put(kind, key, WARNINGS, json.dumps(rows).encode())

    def warn_again(self, key: str, clip: Clip) -> None:
        for text, loses_speech in json.loads(self.database.get(key, WARNINGS) or "[]"):
            warn_about(clip.path, text.replace(THE_FILE, str(clip.path)), loses_speech)

    def stored(self, key: str) -> Iterator[dict[str, Tensor]]:
        """Yield chunks until one is missing or damaged. An empty one says that they are all."""
        self.database.touch(key)
        return self.peek(key)

    def peek(self, key: str) -> Iterator[dict[str, Tensor]]:
        """Like `stored`, but it does not count as a use."""
        for number in count():
            if (data := self.database.get(key, number)) is None:
                return
            if data == END:
                yield {}
                return
            yield load(data)


class FeatureCache:
    """Reads clips for a model, and keeps their features under the video's content.

    Args:
        gigabytes: The most that is kept. With 0, nothing is read or written.
        folder: By default in the Hugging Face cache, where only this user can read it.
    """

    def __init__(
        self, model: Any, processor: Any, gigabytes: float = GIGABYTES, folder: Path | None = None
    ) -> None:
        self.model, self.processor = model, processor
        self.family = family_of(model, processor)
        self.shelf: Shelf | None = None
        if database := open_cache(gigabytes, folder):
            exact = of_vision(self.family), model.config.chunk_frames
            self.shelf = Shelf(database, fingerprint(*exact, *self.family.encoder_shortcuts()))

    def chunks(self, clip: Clip) -> Iterator[dict[str, Any]]:
        """Yield the clip as inputs of `step`, with features in place of pixels."""
        watched_up_to = partial(report_time, "Watching", clip.path, clip.sampling.span)
        watched_up_to(0)
        for chunk in self._features(clip):
            watched_up_to(chunk["frame_times_ms"].max().item() / 1000)
            yield chunk | {"video_sources": [clip]}

    def _features(self, clip: Clip) -> Iterator[dict[str, Tensor]]:
        path = Path(clip.path)
        if self.shelf is None or not os.access(path, os.R_OK):  # The reader names such a fault.
            yield from self._computed(clip, 0)
            return
        try:
            status, key, done = of_status(path), self.shelf.key(clip), 0
        except OSError as error:  # It has gone meanwhile, or its disk has.
            raise not_opened(path, error) from None
        stored = self.shelf.stored(key)
        chunks_per_step = math.ceil(self.family.frames_per_step / self.model.config.chunk_frames)
        while several := list(islice(stored, chunks_per_step)):
            if found := list(filter(None, several)):
                yield as_one(found) if len(found) > 1 else found[0]
            if not several[-1]:
                self.shelf.warn_again(key, clip)
                return
            done += len(found)
        kind, stores = self.family.feature_kind, True
        put = partial(self.shelf.database.put, kind, key)
        with warnings_about(clip.path) as warnings:
            for chunk in self._computed(clip, done):
                # A file that changes while it is read is no longer what the key names.
                stores = stores and (path.is_dir() or is_unchanged(path, status))
                stores = stores and put(done, save(chunk))
                yield chunk
                done += 1
        if stores and self.shelf.keep_warnings(kind, key, clip, warnings):
            put(done, END)

    def _computed(self, clip: Clip, skipped_chunks: int) -> Iterator[dict[str, Tensor]]:
        for inputs in self.family.features(clip, skipped_chunks):
            yield {name: x.contiguous() for name, x in inputs.items() if isinstance(x, Tensor)}
