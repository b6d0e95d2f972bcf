"""The frozen image encoder: building one, and turning its output into a frame's tokens."""

import inspect
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, layer_norm
from transformers import (
    MODEL_MAPPING,
    InstructBlipVisionConfig,
    InstructBlipVisionModel,
    PreTrainedConfig,
)


def encoder_class(config: PreTrainedConfig) -> tuple[Any, dict[str, Any]]:
    """Return the class of an image encoder, and the arguments that it takes beside its config."""
    if isinstance(config, InstructBlipVisionConfig):
        return InstructBlipVisionModel, {}
    kind = MODEL_MAPPING[type(config)]
    # A ViT's pooler is a leftover from BERT, for which most checkpoints have no weights.
    has_pooler = "add_pooling_layer" in inspect.signature(kind.__init__).parameters
    return kind, {"add_pooling_layer": False} if has_pooler else {}


def build_encoder(config: PreTrainedConfig) -> Any:
    kind, arguments = encoder_class(config)
    return kind(config, **arguments)


def frame_tokens(encoder: Any, pictures: Tensor, patch_grid: int | None) -> Tensor:
    """Turn normalised (pictures, 3, H, W) into (pictures, tokens, width)."""
    # Those that lack this argument, as DINOv2 does, take any size unasked.
    takes = inspect.signature(type(encoder).forward).parameters
    any_size = {"interpolate_pos_encoding": True} if "interpolate_pos_encoding" in takes else {}
    output = encoder(pictures.to(encoder.dtype), **any_size)
    if patch_grid is None:
        return output.last_hidden_state
    rows, columns = (side // encoder.config.patch_size for side in pictures.shape[2:])
    return _pooled(output, rows, columns, patch_grid)


def _pooled(output: Any, rows: int, columns: int, grid: int) -> Tensor:
    """Return the picture's summary, followed by its patches as `grid` by `grid` means."""
    hidden = output.last_hidden_state
    patches = hidden[:, -rows * columns :]  # They come after any class token and registers.
    if hidden.shape[1] > rows * columns:
        summary = hidden[:, 0]
    elif output.get("pooler_output") is not None:  # SigLIP's attention pools the patches.
        summary = output.pooler_output
    else:
        summary = patches.mean(1)
    tokens = [summary[:, None]]
    if grid:
        in_place = patches.mT.unflatten(2, (rows, columns))  # (pictures, width, rows, columns)
        means = adaptive_avg_pool2d(in_place, (min(grid, rows), min(grid, columns)))
        tokens.append(means.flatten(2).mT)
    # Summaries and patches differ in scale, and so do encoders. New weights expect one.
    return layer_norm(torch.cat(tokens, 1), hidden.shape[2:])
