"""Writes a source model as a HierarQ checkpoint, a shard at a time."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import split_state_dict_into_shards_factory
from safetensors.torch import save_file
from tqdm.auto import tqdm
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_INDEX_NAME

from ..chat.loading import GLANCER, vlm_config_of
from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import REPO_OPTIONS, base_of, pick
from ..hub.model_cards import write_card
from ..modeling_hierarq import HierarQModel
from ..modeling_hierarq_chat import HierarQChatModel
from ..processing_hierarq import HierarQProcessor
from ..processing_hierarq_chat import HierarQChatProcessor
from ..qformer.loading import plan_conversion
from ..qformer.source_weights import Weights
from ..sources import Source, is_paper_model
from ..storage.atomic_files import staged
from ..storage.output_checks import check_outputs

SHARD_BYTES = 2 * 10**9


def convert(
    name: str | os.PathLike,
    folder: str | os.PathLike,
    *,
    dtype: torch.dtype | None = None,
    overwrite: bool = False,
    **kwargs: Any,
) -> None:
    """Write the model, its processor, its code and a model card to `folder`.

    Args:
        name: One of our models' names, or any BLIP-VQA, InstructBLIP or chat VLM.
        dtype: Of the stored weights; by default the source's, which is exact.
        overwrite: Whether to replace a HierarQ checkpoint in `folder`. Nothing else ever is.
        kwargs: `revision` and the like, and values of the config. For the paper's family also
            `prompt_encoder`, and `image_size`, the side of its frames; for a chat model, `glancer`.
    """
    folder = Path(folder)
    _check_target(folder, overwrite)
    write = _write_paper_model if is_paper_model(name, kwargs) else _write_chat_model
    write(name, folder, dtype, **kwargs)


def _write_chat_model(
    name: str | os.PathLike, folder: Path, dtype: torch.dtype | None, **kwargs: Any
) -> None:
    source = base_of(name, kwargs)
    if vlm_config_of(source, kwargs) is None:
        raise ValueError(f"{name} is already a HierarQ checkpoint.")
    if unknown := kwargs.keys() - {"glancer", *REPO_OPTIONS, *HierarQChatConfig.__annotations__}:
        raise ValueError(f"HierarQChatConfig has no value called {', '.join(sorted(unknown))}.")
    check_outputs([folder], [source, kwargs.get("glancer", GLANCER)], are_folders=True)
    processor = HierarQChatProcessor.from_pretrained(name, **pick(kwargs, REPO_OPTIONS))
    model = HierarQChatModel.from_pretrained(name, dtype=dtype or "auto", **kwargs)
    with staged(folder) as draft:
        processor.save_pretrained(str(draft))
        write_card(model.config, draft)
        model.save_pretrained(draft, max_shard_size=SHARD_BYTES)


def _write_paper_model(
    name: str | os.PathLike,
    folder: Path,
    dtype: torch.dtype | None,
    image_size: int | None = None,
    **kwargs: Any,
) -> None:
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
        config.save_pretrained(draft)  # Last: without it, what a killed run leaves is no model.


def _check_target(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or folder.is_dir() and not any(folder.iterdir()):
        return
    config = folder / CONFIG_NAME
    kind = json.loads(config.read_bytes()).get("model_type") if config.is_file() else None
    if kind not in ("hierarq", "hierarq_chat"):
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
