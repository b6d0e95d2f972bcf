"""What `HierarQModel.from_pretrained` adds to Transformers' own: conversion on the fly."""

import copy
import os
from collections.abc import Callable
from typing import Any

import torch

from ..configuration_hierarq import FORMAT_VERSION, HierarQConfig
from ..hub.checkpoint_files import REPO_OPTIONS, load_with_adapter, model_in, pick, sparing
from ..sources import Source
from .part_weights import PartWeights
from .parts import DEFAULT_PARTS, Parts, find_source
from .source_weights import Weights

# Patterns of the modules that bitsandbytes leaves alone. They are saved with a quantised model,
# which therefore loads as it was made, whatever this list says later.
UNQUANTISED = [
    # All but the language model: the Q-Formers are trained, and errors in them add up over time.
    r"(?!language_model\.|scorer\.decoder\.).+",
    "lm_head",
    r".+\.cls\.",  # BLIP's head.
    r".+\.wo",  # Flan-T5 keeps these in float32, since their outputs overflow float16.
]
# Of a load, what finds the same checkpoint's processor later. A token is not kept in a model.
PROCESSOR_OPTIONS = "cache_dir", "local_files_only", "revision", "subfolder", *DEFAULT_PARTS


def plan_conversion(
    model_class: Any, source: Source | Parts, kwargs: dict[str, Any]
) -> tuple[Any, Weights | PartWeights, dict[str, Any]]:
    """Return an empty model for `source`, its weights, and the arguments that neither took."""
    rest = {k: v for k, v in kwargs.items() if k not in (*REPO_OPTIONS, *DEFAULT_PARTS)}
    config, generation = source.configs(rest.get("format_version", FORMAT_VERSION))
    config = copy.deepcopy(rest.pop("config", None) or config)
    settings = rest.keys() & (config.to_dict().keys() - {"dtype"})
    config.update({name: rest.pop(name) for name in settings})
    with torch.device("meta"):
        model = model_class(copy.deepcopy(config))  # Building writes its choices into the config.
    model.config, model.generation_config = config, generation
    weights = PartWeights(source, model) if isinstance(source, Parts) else Weights(source, model)
    return model, weights, rest


def _converted(model_class: Any, source: Source | Parts, kwargs: dict[str, Any]) -> dict[str, Any]:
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

    def load_base(base: str, kwargs: dict[str, Any]) -> Any:
        kwargs = sparing(kwargs, UNQUANTISED)
        if source := find_source(base, kwargs):
            loaded = from_pretrained(None, *args, **_converted(model_class, source, kwargs))
        else:
            loaded = from_pretrained(base, *args, **kwargs)
        model_in(loaded).freeze_pretrained()  # Loading made new parameters, all trainable.
        model_in(loaded)._processor_options = pick(kwargs, PROCESSOR_OPTIONS)
        if copy_scorer:
            model_in(loaded).copy_scorer()
        return loaded

    return load_with_adapter(load_base, HierarQConfig, name, kwargs)
