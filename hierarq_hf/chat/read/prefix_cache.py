"""Going on from the VLM's latest answer, so that a follow-up need not read its pictures again."""

import copy
from collections.abc import Sequence
from os.path import commonprefix
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor
from transformers import DynamicCache, DynamicLayer, GenerationConfig

from ..record.pictures import Picture

PLAIN_OPTIONS = {"generation_config", "streamer", "stopping_criteria", "logits_processor"}


class Prefix(NamedTuple):
    """What the VLM made of one prompt and its answer."""

    conditions: Any  # Its weights and pictures.
    ids: list[int]  # The tokens that `cache` holds.
    prompt_length: int
    cache: DynamicCache
    on_module: dict[str, Tensor]  # What the VLM keeps beside its cache, as Qwen's do positions.


# Only the latest is kept, since one may take a gigabyte. It goes when its first picture does.
_latest: WeakKeyDictionary[Picture, Prefix] = WeakKeyDictionary()


def can_go_on(inputs: dict[str, Any], options: dict[str, Any]) -> bool:
    """Whether `generate` writes one sequence token by token, with a cache that nobody else sees."""
    settings: GenerationConfig = options["generation_config"]
    has_own_cache = settings.cache_implementation or settings.return_dict_in_generate
    return (
        "mm_encoder_outputs" in inputs
        and options.keys() <= PLAIN_OPTIONS
        and settings.get_generation_mode() in ("greedy_search", "sample")
        and not (has_own_cache or settings.prefill_chunk_size or settings.use_cache is False)
    )


def generate_going_on(
    vlm: Any,
    inputs: dict[str, Any],
    options: dict[str, Any],
    pictures: Sequence[Picture],
    weights: int,
) -> Tensor:
    """Return what `vlm.generate` does. For one thread at a time.

    The latest cache is used only if this prompt continues that conversation. For any other it
    would let rounding make an answer depend on what was asked before.
    """
    ids, conditions = inputs["input_ids"][0].tolist(), (weights, [x.number for x in pictures])
    before = _latest.get(pictures[0])
    _latest.clear()
    if before and before.conditions == conditions:
        shared = len(commonprefix([before.ids, ids]))
        if before.prompt_length <= shared < len(ids):
            before.cache.crop(shared - len(before.ids))
            vars(vlm.base_model).update(before.on_module)
            inputs = inputs | {"cache": before.cache}
            del inputs["mm_encoder_outputs"]

    settings = copy.deepcopy(options["generation_config"])
    settings.return_dict_in_generate = True
    output = vlm.generate(**inputs, **options | {"generation_config": settings})
    if _can_be_cut(cache := output.get("cache")):
        held = output.sequences[0, : cache.get_seq_length()].tolist()
        on_module = {k: x for k, x in vars(vlm.base_model).items() if isinstance(x, Tensor)}
        _latest[pictures[0]] = Prefix(conditions, held, len(ids), cache, on_module)
    return output.sequences


def _can_be_cut(cache: Any) -> bool:
    """A sliding window or a recurrent layer has forgotten how it was at an earlier token."""
    return type(cache) is DynamicCache and all(type(x) is DynamicLayer for x in cache.layers)
