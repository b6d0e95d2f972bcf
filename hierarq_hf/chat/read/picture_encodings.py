"""Encoding a picture once for many prompts, through Transformers' `mm_encoder_outputs`."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor


class Encoding(NamedTuple):
    kind: type  # The VLM's own class of output.
    fields: dict[str, Any]


def takes_encodings(vlm: Any) -> bool:
    takes = "mm_encoder_outputs" in inspect.signature(vlm.forward).parameters
    return (
        takes
        and hasattr(vlm.base_model, "get_image_features")
        and hasattr(vlm.config, "image_token_id")
    )


def image_tokens(vlm: Any, inputs: dict[str, Any]) -> int:
    return int((inputs["input_ids"] == vlm.config.image_token_id).sum())


def encode_picture(vlm: Any, inputs: dict[str, Any]) -> Encoding:
    encode = vlm.base_model.get_image_features
    taken = {name: inputs[name] for name in inspect.signature(encode).parameters if name in inputs}
    output = encode(**taken, return_dict=True)
    # These are all that Transformers' VLMs read of an encoding that they are given.
    names = "pooler_output", "deepstack_features"
    return Encoding(type(output), {name: output[name] for name in names if name in output})


def joined(encodings: Sequence[Encoding]) -> Any:
    """Return several pictures' encodings as one, or None if their layout is not the usual one."""
    fields = {"pooler_output": _join([x.fields["pooler_output"] for x in encodings])}
    if layers := encodings[0].fields.get("deepstack_features"):
        if not isinstance(layers[0][0], Tensor):
            return None
        by_layer = zip(*(x.fields["deepstack_features"] for x in encodings), strict=True)
        fields["deepstack_features"] = [_join(layer) for layer in by_layer]
    return encodings[0].kind(**fields)


def _join(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], Tensor):
        return torch.cat(list(parts))
    return [item for part in parts for item in part]


def weights_stamp(vlm: Any) -> int:
    """Return a number that changes when the VLM is another, is trained, or switches adapters."""
    changes = [0 if x.is_inference() else x._version for x in vlm.parameters()]
    adapted = [x for x in vlm.modules() if "_disable_adapters" in vars(x)]  # peft's layers
    return hash((id(vlm), *changes, *((x.disable_adapters, *x.active_adapters) for x in adapted)))
