"""What `HierarQModel.from_pretrained` adds to Transformers' own: conversion on the fly."""

import copy
import os
from collections.abc import Callable
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from .sources import REPO_OPTIONS, Source, base_of, pick, resolve_name
from .weights import Weights

UNQUANTISED = [r"(?!language_model\.).+", "lm_head", r"language_model\.cls"]


def plan_conversion(
    model_class: Any, source: Source, kwargs: dict[str, Any]
) -> tuple[Any, Weights, dict[str, Any]]:
    """Return an empty model for `source`, its weights, and the arguments that neither took."""
    rest = {k: v for k, v in kwargs.items() if k not in (*REPO_OPTIONS, "prompt_encoder")}
    config, generation = source.configs()
    config = copy.deepcopy(rest.pop("config", None) or config)
    for name in rest.keys() & config.to_dict().keys() - {"dtype"}:
        setattr(config, name, rest.pop(name))
    with torch.device("meta"):
        model = model_class(copy.deepcopy(config))  # Building writes its choices into the config.
    model.config, model.generation_config = config, generation
    return model, Weights(source, model), rest


def load(
    model_class: Any,
    from_pretrained: Callable[..., Any],
    name: str | os.PathLike,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Load `name` through Transformers' own `from_pretrained`, converting it first if need be."""
    path: str | None = resolve_name(name)
    adapter, repo_options = None, pick(kwargs, REPO_OPTIONS)
    if (base := base_of(name, kwargs)) != path:
        adapter, name, path = path, base, base
        kwargs = kwargs | {"revision": None, "subfolder": ""}  # Those were the adapter's.
    if isinstance(quantization := kwargs.get("quantization_config"), BitsAndBytesConfig):
        # Only the language model: the Q-Formers are trained, and errors in them add up over time.
        kwargs["quantization_config"] = quantization = copy.deepcopy(quantization)
        quantization.llm_int8_skip_modules = UNQUANTISED + (
            quantization.llm_int8_skip_modules or []
        )
    if source := Source.find(name, kwargs):
        empty, weights, kwargs = plan_conversion(model_class, source, kwargs)
        empty.config.dtype, path = weights.dtype, None
        tensors = weights.read(weights.names)
        # Offloading to disk from a state dict needs a tied weight under each of its names.
        for twin, kept in empty.all_tied_weights_keys.items():
            tensors[twin] = tensors[twin if twin in tensors else kept]
        kwargs |= {"config": empty.config, "state_dict": tensors}
        kwargs.setdefault("generation_config", empty.generation_config)
    loaded = from_pretrained(path, *args, **kwargs)
    model = loaded[0] if isinstance(loaded, tuple) else loaded
    model.name_or_path = model.config.name_or_path = os.fspath(name)
    model.freeze_pretrained()  # Loading made new parameters, all trainable.
    if adapter:
        model.load_adapter(adapter, adapter_kwargs=repo_options)
    return loaded
