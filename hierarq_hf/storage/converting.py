"""Writes a source model as a HierarQ checkpoint, a shard at a time."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import split_state_dict_into_shards_factory
from safetensors.torch import save_file
from tqdm.auto import tqdm
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_INDEX_NAME

from ..modeling_hierarq import HierarQModel
from ..processing_hierarq import HierarQProcessor
from ..source_card import write_card
from ..source_loading import plan_conversion
from ..source_weights import Weights
from ..sources import Source
from .files import staged
from .outputs import check_outputs

SHARD_BYTES = 2 * 10**9


def convert(
    name: str | os.PathLike,
    folder: str | os.PathLike,
    *,
    dtype: torch.dtype | None = None,
    image_size: int | None = None,
    overwrite: bool = False,
    **kwargs: Any,
) -> None:
    """Write the model, its processor, its code and a model card to `folder`.

    Args:
        name: "hierarq-base", "hierarq-7b", or any BLIP-VQA or InstructBLIP checkpoint.
        dtype: Of the stored weights; by default the source's, which is exact.
        image_size: The side of the square that frames are resized to; by default 224.
        overwrite: Whether to replace a HierarQ checkpoint in `folder`. Nothing else ever is.
        kwargs: `prompt_encoder`, `revision` and the like, and values of `HierarQConfig`.
    """
    folder = Path(folder)
    _check_target(folder, overwrite)
    if (source := Source.find(name, kwargs)) is None:
        raise ValueError(f"{name} is already a HierarQ checkpoint.")
    check_outputs([folder], [source.name, source.prompt_encoder], are_folders=True)
    size = {"size": {"height": image_size, "width": image_size}} if image_size else {}
    processor = HierarQProcessor.from_source(source, **size)
    model, weights, unknown = plan_conversion(HierarQModel, source, kwargs)
    if unknown:
        raise ValueError(f"HierarQConfig has no value called {', '.join(unknown)}.")
    config = model.config
    config.dtype, config.architectures = dtype or weights.dtype, [HierarQModel.__name__]
    with staged(folder) as draft:
        draft.mkdir()
        _write_shards(weights, config.dtype, draft)
        processor.save_pretrained(str(draft))
        model.generation_config.save_pretrained(draft)
        write_card(config, draft)
        custom_object_save(model, draft, config)
        config.save_pretrained(draft)  # Last: without it, what a killed run leaves is no model.


def _check_target(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or folder.is_dir() and not any(folder.iterdir()):
        return
    config = folder / CONFIG_NAME
    if not config.is_file() or json.loads(config.read_bytes()).get("model_type") != "hierarq":
        raise FileExistsError(f"{folder} exists and is no HierarQ checkpoint. Choose a new folder.")
    if not overwrite:
        raise FileExistsError(f"{folder} exists. Choose a new folder, or pass --overwrite.")


def _write_shards(weights: Weights, dtype: torch.dtype, folder: Path) -> None:
    split = split_state_dict_into_shards_factory(
        {name: weights.shapes[name] for name in weights.names},
        get_storage_size=lambda shape: shape.numel() * dtype.itemsize,
        filename_pattern="model{suffix}.safetensors",
        max_shard_size=SHARD_BYTES,
    )
    for file, names in tqdm(split.filename_to_tensors.items(), "Converting", unit="shard"):
        shard = {name: x.to(dtype).contiguous() for name, x in weights.read(names).items()}
        save_file(shard, folder / file, {"format": "pt"})
        del shard  # Unmaps the source's pages before the next shard's are read.
    if split.is_sharded:
        index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
        (folder / SAFE_WEIGHTS_INDEX_NAME).write_text(json.dumps(index, indent=2))
