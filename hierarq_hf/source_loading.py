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
# Patterns of the modules that bitsandbytes leaves alone. They are saved with a quantised model,
# which therefore loads as it was made, whatever this list says later.
UNQUANTISED = [
    # All but the language model: the Q-Formers are trained, and errors in them add up over time.
    r"(?!language_model\.|scorer\.decoder\.).+",
    "lm_head",
    r".+\.cls\.",  # BLIP's head.
    r".+\.wo",  # Flan-T5 keeps these in float32, since their outputs overflow float16.
]


def plan_conversion(
    model_class: Any, source: Source, kwargs: dict[str, Any]
) -> tuple[Any, Weights, dict[str, Any]]:
    """Return an empty model for `source`, its weights, and the arguments that neither took."""
    rest = {k: v for k, v in kwargs.items() if k not in (*REPO_OPTIONS, "prompt_encoder")}
    config, generation = source.configs(rest.get("format_version", FORMAT_VERSION))
    config = copy.deepcopy(rest.pop("config", None) or config)
    settings = rest.keys() & (config.to_dict().keys() - {"dtype"})
    config.update({name: rest.pop(name) for name in settings})
    with torch.device("meta"):
        model = model_class(copy.deepcopy(config))  # Building writes its choices into the config.
    model.config, model.generation_config = config, generation
    return model, Weights(source, model), rest


def _adapter_settings(adapter: str, options: dict[str, Any]) -> dict[str, Any]:
    file = has_file(adapter, ADAPTER_SETTINGS, options)
    if file is None:
        return {}
    settings = {"format_version": 1} | json.loads(Path(file).read_bytes())
    # Config values only: a downloaded file has no say in options such as `trust_remote_code`.
    return {name: settings[name] for name in settings.keys() & HierarQConfig.__annotations__}


def _sparing(quantization: BitsAndBytesConfig) -> BitsAndBytesConfig:
    """Return the caller's settings, with `UNQUANTISED` left out too."""
    quantization = copy.deepcopy(quantization)
    quantization.llm_int8_skip_modules = [*UNQUANTISED, *(quantization.llm_int8_skip_modules or ())]
    return quantization


def _converted(model_class: Any, source: Source, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments with which `from_pretrained(None, ...)` loads a source's weights."""
    empty, weights, rest = plan_conversion(model_class, source, kwargs)
    empty.config.dtype = weights.dtype
    tensors = weights.read(weights.names)
    # Offloading to disk from a state dict needs a tied weight under each of its names.
    for twin, kept in empty.all_tied_weights_keys.items():
        if twin not in tensors:
            tensors[twin] = tensors[kept]
    rest.setdefault("generation_config", empty.generation_config)
    return rest | {"config": empty.config, "state_dict": tensors}


def load(
    model_class: Any,
    from_pretrained: Callable[..., Any],
    name: str | os.PathLike,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Load `name` through Transformers' own `from_pretrained`, converting it first if need be."""
    copy_scorer = kwargs.pop("copy_scorer", True)
    repo_options = pick(kwargs, REPO_OPTIONS)
    path, base = resolve_name(name), base_of(name, kwargs)
    is_adapter = base != path
    # An Auto class has found the adapter already, and passes it on beside the base's config.
    from_auto = kwargs.get("adapter_kwargs") or {}
    if is_adapter:
        kwargs = _adapter_settings(path, repo_options) | kwargs
        kwargs |= {"revision": None, "subfolder": ""}  # Those were the adapter's.
    elif found := from_auto.get("_adapter_model_path"):
        kwargs["config"] = copy.deepcopy(kwargs["config"])
        kwargs["config"].update(_adapter_settings(os.fspath(found), repo_options | from_auto))
    if isinstance(kwargs.get("quantization_config"), BitsAndBytesConfig):
        kwargs["quantization_config"] = _sparing(kwargs["quantization_config"])

    if source := Source.find(base, kwargs):
        loaded = from_pretrained(None, *args, **_converted(model_class, source, kwargs))
    else:
        loaded = from_pretrained(base, *args, **kwargs)
    model = loaded[0] if isinstance(loaded, tuple) else loaded  # With `output_loading_info`.
    model.name_or_path = model.config.name_or_path = base if is_adapter else os.fspath(name)
    model.freeze_pretrained()  # Loading made new parameters, all trainable.
    if copy_scorer:
        model.copy_scorer()
    if is_adapter:
        model.load_adapter(path, adapter_kwargs=repo_options)
    return loaded
