"""A row's frames as inputs of the model, with the frozen ViT's features kept on disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import gather_object
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm.auto import tqdm

from ..data.clips import read_clip
from ..data.tables import Row, TableError
from ..storage.files import staged
from ..storage.fingerprints import fingerprint, of_video, of_vision
from ..video import VideoError
from .task import Task


class Features:
    """It holds no model, so that a data loader's workers can have a copy."""

    def __init__(self, model: Any, task: Task, folder: Path) -> None:
        self.recipe, self.processor, self.folder = task.recipe, task.processor, folder
        self.is_random = task.recipe.augment or task.recipe.jitter
        recipe = task.recipe
        sampling = (
            [recipe.num_frames, recipe.folder_fps] if recipe.num_frames else self.processor.fps
        )
        self.key = fingerprint(of_vision(model, self.processor), sampling)

    def _path(self, row: Row) -> Path:
        name = fingerprint(self.key, of_video(row.video), row.clip[1:])
        return self.folder / f"{name}.safetensors"

    def read(self, row: Row, rng: np.random.Generator | None = None) -> dict[str, Tensor]:
        """Return the row's features if they are stored, and else its pixels."""
        if not self.is_random and (path := self._path(row)).exists():
            return load_file(path)
        return dict(self.processor(videos=read_clip(row, self.recipe, self.processor.fps, rng)))

    def chunks(self, row: Row) -> Iterator[dict[str, Tensor]]:
        yield self.read(row)

    def store(self, model: Any, rows: Sequence[Row]) -> None:
        """Compute what is not stored yet. Frames that differ at each epoch can't be."""
        if self.is_random:
            return
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        world, faults = PartialState(), []
        clips = list({row.clip: row for row in rows}.values())
        quiet = not world.is_local_main_process
        for row in tqdm(
            clips[world.process_index :: world.num_processes], "Reading videos", disable=quiet
        ):
            if (path := self._path(row)).exists():
                continue
            try:
                inputs = self.read(row)
            except VideoError as error:
                faults.append(f"{row.place}: {error}")
                continue
            with staged(path) as draft:
                save_file(model.with_features(inputs), draft)
        if faults := gather_object(faults):
            raise TableError("\n".join(faults))


@torch.no_grad()
def collate(model: Any, clips: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Pad clips from `Features.read` into a batch."""
    # Another machine may have stored some clips' features on a disk of its own.
    if any("frame_features" in clip for clip in clips):
        clips = [{k: x.cpu() for k, x in model.with_features(clip).items()} for clip in clips]
    pad = torch.nn.utils.rnn.pad_sequence
    return {name: pad([clip[name][0] for clip in clips], batch_first=True) for name in clips[0]}
