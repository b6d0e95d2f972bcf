"""A faster attention for a VLM's vision tower, on a CPU that has bfloat16 but no matrix unit.

There PyTorch's fused attention makes no use of bfloat16, while its matrix products do. One head's
scores also fit in the processor's cache. They are rounded as in Transformers' "eager" attention.
"""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

NAME = "hierarq_by_head"


def attend_by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    """Take (batch, heads, tokens, width) each, and return (batch, tokens, heads, width)."""
    is_causal = options.get("is_causal") or getattr(module, "is_causal", True)
    has_bias = attention_mask is not None or options.get("position_bias") is not None
    if is_causal or has_bias or options.get("dropout") or query.shape[1] != key.shape[1]:
        return AttentionInterface()["sdpa"](module, query, key, value, attention_mask, **options)
    scale = options.get("scaling") or query.shape[3] ** -0.5
    heads = zip((scale * query).unbind(1), key.unbind(1), value.unbind(1), strict=True)
    return torch.stack([(q @ k.mT).softmax(2) @ v for q, k, v in heads], 2), None


def is_faster_here(vlm: Any) -> bool:
    has = torch.cpu.get_capabilities()
    suits = has.get("avx512_bf16") and not has.get("amx_bf16")
    return bool(suits) and vlm.device.type == "cpu" and vlm.dtype == torch.bfloat16


def use_in_vision_tower(vlm: Any) -> None:
    vision = getattr(vlm.config, "vision_config", None)
    if getattr(vision, "_attn_implementation", None) == "sdpa":
        AttentionInterface.register(NAME, attend_by_head)
        AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])
        vlm.set_attn_implementation({"vision_config": NAME})
