"""A row's frames as inputs of the model, with the frozen encoder's features kept in the cache."""

import inspect
import math
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm.auto import tqdm

from ..data.clips import clip_of, read_clip
from ..storage.feature_cache import FeatureCache
from ..tables.rows import Row, TableError
from ..video.errors import VideoError
from .task import Task


class Features:
    """It holds no model, so that a data loader's workers can have a copy."""

    def __init__(self, model: Any, task: Task, folder: Path) -> None:
        self.recipe, self.processor, self.folder = task.recipe, task.processor, folder
        is_random = task.recipe.augment or task.recipe.jitter
        # Frames that differ at each epoch can't be stored.
        self.shelf = None if is_random else self._cache(model).shelf

    def _cache(self, model: Any) -> FeatureCache:
        return FeatureCache(model, self.processor, math.inf, self.folder)

    def read(self, row: Row, rng: np.random.Generator | None = None) -> dict[str, Any]:
        """Return the row's features if they are stored, and else its pixels."""
        if self.shelf:
            clip = clip_of(row, self.recipe, self.processor.fps)
            chunks = list(self.shelf.stored(self.shelf.key(clip)))
            if chunks and not chunks.pop():  # The empty one at the end: they are all there.
                whole = {name: torch.cat([x[name] for x in chunks], 1) for name in chunks[0]}
                return whole | {"video_sources": [clip]}
        return dict(self.processor(videos=read_clip(row, self.recipe, self.processor.fps, rng)))

    def chunks(self, row: Row) -> Iterator[dict[str, Any]]:
        yield self.read(row)

    def store(self, model: Any, rows: Sequence[Row]) -> None:
        """Compute what is not stored yet."""
        if not self.shelf:
            return
        cache, world, faults = self._cache(model), PartialState(), []
        clips = list({row.clip: row for row in rows}.values())
        mine = clips[world.process_index :: world.num_processes]
        for row in tqdm(mine, "Reading videos", disable=not world.is_local_main_process):
            try:
                deque(cache.chunks(clip_of(row, self.recipe, self.processor.fps)), maxlen=0)
            except VideoError as error:
                faults.append(f"{row.place}: {error}")
        if faults := gather_object(faults):
            raise TableError("\n".join(faults))


@torch.no_grad()
def collate(model: Any, clips: list[dict[str, Any]]) -> dict[str, Any]:
    """Pad clips from `Features.read` into a batch."""
    # Another machine may have stored some clips' features on a disk of its own.
    if any("frame_features" in clip for clip in clips):
        clips = [model.with_features(clip) for clip in clips]
    takes = inspect.signature(model.get_base_model().forward).parameters
    batch: dict[str, Any] = {}
    for name in set.intersection(set(takes), *map(set, clips)):
        rows = [clip[name][0] for clip in clips]
        is_tensor = isinstance(rows[0], Tensor)
        batch[name] = pad_sequence([x.cpu() for x in rows], batch_first=True) if is_tensor else rows
    return batch
