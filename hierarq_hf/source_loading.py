"""What `HierarQModel.from_pretrained` adds to Transformers' own: conversion on the fly."""

import copy
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from .configuration_hierarq import FORMAT_VERSION, HierarQConfig
from .source_weights import Weights
from .sources import REPO_OPTIONS, Source, base_of, has_file, pick, resolve_name

# Beside an adapter: the config values that it was trained with, where they are not its base's.
ADAPTER_SETTINGS = "hierarq_settings.json"
UNQUANTISED = [r"(?!language_model\.|scorer\.decoder\.).+", "lm_head", r".+\.cls\."]


def plan_conversion(
    model_class: Any, source: Source, kwargs: dict[str, Any]
) -> tuple[Any, Weights, dict[str, Any]]:
    """Return an empty model for `source`, its weights, and the arguments that neither took."""
    rest = {k: v for k, v in kwargs.items() if k not in (*REPO_OPTIONS, "prompt_encoder")}
    config, generation = source.configs(rest.get("format_version", FORMAT_VERSION))
    config = copy.deepcopy(rest.pop("config", None) or config)
    config.update({x: rest.pop(x) for x in rest.keys() & config.to_dict().keys() - {"dtype"}})
    with torch.device("meta"):
        model = model_class(copy.deepcopy(config))  # Building writes its choices into the config.
    model.config, model.generation_config = config, generation
    return model, Weights(source, model), rest


def _adapter_settings(adapter: str, options: dict[str, Any]) -> dict[str, Any]:
    file = has_file(adapter, ADAPTER_SETTINGS, options)
    settings = {"format_version": 1} | json.loads(Path(file).read_bytes()) if file else {}
    # Config values only: a downloaded file has no say in options such as `trust_remote_code`.
    return {name: settings[name] for name in settings.keys() & HierarQConfig.__annotations__}


def load(
    model_class: Any,
    from_pretrained: Callable[..., Any],
    name: str | os.PathLike,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Load `name` through Transformers' own `from_pretrained`, converting it first if need be."""
    path: str | None = resolve_name(name)
    copy_scorer = kwargs.pop("copy_scorer", True)
    adapter, repo_options = None, pick(kwargs, REPO_OPTIONS)
    if (base := base_of(name, kwargs)) != path:
        adapter, name, path = path, base, base
        kwargs = kwargs | {"revision": None, "subfolder": ""}  # Those were the adapter's.
    # An Auto class has found the adapter already, and passes it on beside the base's config.
    handed = kwargs.get("adapter_kwargs") or {}
    if adapter:
        kwargs = _adapter_settings(adapter, repo_options) | kwargs
    elif found := handed.get("_adapter_model_path"):
        kwargs["config"] = copy.deepcopy(kwargs["config"])
        kwargs["config"].update(_adapter_settings(os.fspath(found), repo_options | handed))
    if isinstance(kwargs.get("quantization_config"), BitsAndBytesConfig):
        # Only the language model: the Q-Formers are trained, and errors in them add up over time.
        kwargs["quantization_config"] = bits = copy.deepcopy(kwargs["quantization_config"])
        bits.llm_int8_skip_modules = [*UNQUANTISED, *(bits.llm_int8_skip_modules or ())]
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
    if copy_scorer:
        model.copy_scorer()
    if adapter:
        model.load_adapter(adapter, adapter_kwargs=repo_options)
    return loaded
