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
from ..files import staged
from ..fingerprints import fingerprint, of_video, of_weights
from ..video import VideoError
from .task import Task

# Goes up when the same file and settings would give other features.
FEATURES_VERSION = 1


class Features:
    """It holds no model, so that a data loader's workers can have a copy."""

    def __init__(self, model: Any, task: Task, folder: Path) -> None:
        self.recipe, self.processor, self.folder = task.recipe, task.processor, folder
        self.is_random = task.recipe.augment or task.recipe.jitter
        config, recipe = model.config, task.recipe
        vision = of_weights(model.vision_model), config.vision_config.to_dict()
        pixels = self.processor.image_processor.to_dict(), config.image_mean, config.image_std
        sampling = (
            [recipe.num_frames, recipe.folder_fps] if recipe.num_frames else self.processor.fps
        )
        self.key = fingerprint(FEATURES_VERSION, vision, pixels, sampling)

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
            inputs["frame_features"] = model.get_frame_features(inputs.pop("pixel_values_videos"))
            with staged(path) as draft:
                save_file(inputs, draft)
        if faults := gather_object(faults):
            raise TableError("\n".join(faults))


@torch.no_grad()
def collate(model: Any, clips: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    """Pad clips from `Features.read` into a batch."""
    if any("frame_features" in clip for clip in clips):
        for clip in clips:  # Another machine may have stored its features on a disk of its own.
            if "frame_features" not in clip:
                pixels = clip.pop("pixel_values_videos")
                clip["frame_features"] = model.get_frame_features(pixels).cpu()
    pad = torch.nn.utils.rnn.pad_sequence
    return {name: pad([clip[name][0] for clip in clips], batch_first=True) for name in clips[0]}
