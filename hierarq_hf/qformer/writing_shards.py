"""Writing a source's weights a shard at a time, so that 7B converts in a few gigabytes."""

import json
from pathlib import Path

import torch
from huggingface_hub import split_state_dict_into_shards_factory
from safetensors.torch import save_file
from tqdm.auto import tqdm
from transformers.utils import SAFE_WEIGHTS_INDEX_NAME

from ..hub.checkpoint_files import SHARD_BYTES
from .part_weights import PartWeights
from .source_weights import Weights


def write_shards(weights: Weights | PartWeights, dtype: torch.dtype, folder: Path) -> None:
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
