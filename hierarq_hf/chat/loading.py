"""What `HierarQChatModel.from_pretrained` adds to Transformers' own: joining a VLM and a SigLIP."""

import copy
import logging
import os
import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from transformers import (
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
    AutoConfig,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedConfig,
    SiglipConfig,
    SiglipModel,
)

from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import (
    DOWNLOAD_OPTIONS,
    REPO_OPTIONS,
    licence_of,
    load_whole,
    load_with_adapter,
    model_in,
    pick,
    public_name,
    sparing,
)
from ..shared.calibration import Calibration, was_fitted_for
from .read.chat_template import Markup, without_thinking

GLANCER = "google/siglip2-base-patch16-224"
# Subfolders of a checkpoint. Transformers' processors don't nest.
VLM_PROCESSOR, GLANCE_TOKENIZER = "vlm_processor", "glance_tokenizer"
MAX_NEW_TOKENS = 256
SAMPLING = "do_sample", "temperature", "top_k", "top_p", "min_p", "typical_p"
# Glances lose their meaning when quantised, and a vision tower is small beside the rest.
UNQUANTISED = [r"glancer\..+", r".*lm_head", r".*(vision|visual|connector|projector).*"]


def _is_not_about_siglips_defaults(record: logging.LogRecord) -> bool:
    """Transformers' default SigLIP config, which no model of ours has, fails its own check."""
    return not re.search(r"between 0 and 31999\), got 4940[67]\.", record.getMessage())


logging.getLogger("transformers.configuration_utils").addFilter(_is_not_about_siglips_defaults)


def vlm_config_of(name: str, options: dict[str, Any]) -> PreTrainedConfig | None:
    """Return the config of the VLM called `name`, or None if that is a chat checkpoint of ours."""
    options = pick(options, REPO_OPTIONS)
    values, _ = PreTrainedConfig.get_config_dict(name, **options)
    if (kind := values.get("model_type")) == HierarQChatConfig.model_type:
        return None
    refusal = f"{name} can't be used as a chat model"
    if kind == "hierarq":
        raise ValueError(f"{refusal}: it is of the paper's family. Load it with HierarQModel.")
    if "quantization_config" in values:
        raise ValueError(
            f"{refusal}: it is stored quantised. Quantise its original as you load that."
        )
    config = AutoConfig.from_pretrained(name, trust_remote_code=False, **options)
    if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise ValueError(f"{refusal}: it is a {kind} model, which takes no pictures with its text.")
    if config.is_encoder_decoder:
        raise ValueError(f"{refusal}: it is an encoder-decoder model, which continues no chat.")
    return config


def chat_config_of(
    name: str, vlm_config: PreTrainedConfig | None, options: dict[str, Any], glancer: str = GLANCER
) -> HierarQChatConfig:
    """Return the config of a chat checkpoint or, given its `vlm_config_of`, that of a VLM."""
    if vlm_config is None:
        return HierarQChatConfig.from_pretrained(name, **pick(options, REPO_OPTIONS))
    download_options = pick(options, DOWNLOAD_OPTIONS)
    glance_config = SiglipConfig.from_pretrained(glancer, **download_options)
    vlm_config.name_or_path = glance_config.name_or_path = ""
    return HierarQChatConfig(
        vlm_config=vlm_config,
        glance_config=glance_config,
        calibration=asdict(Calibration()) if was_fitted_for(name, glancer) else None,
        source=public_name(name),
        glance_source=public_name(glancer),
        source_licence=licence_of(name, options),
        glance_licence=licence_of(glancer, download_options),
    )


def load_vlm_processor(name: str, options: dict[str, Any], folder: str = "") -> Any:
    processor = AutoProcessor.from_pretrained(
        name, trust_remote_code=False, **_in_folder(options, folder)
    )
    try:
        if not getattr(processor, "chat_template", None) or not hasattr(
            processor, "image_processor"
        ):
            raise ValueError("it has no chat template for pictures")
        Markup.of(without_thinking(processor.apply_chat_template, processor.chat_template))
    except ValueError as error:
        raise ValueError(f"{name} can't be used as a chat model: {error}.") from error
    return processor


def _in_folder(options: dict[str, Any], folder: str) -> dict[str, Any]:
    subfolder = "/".join(filter(None, [options.get("subfolder"), folder]))
    return pick(options, REPO_OPTIONS) | ({"subfolder": subfolder} if subfolder else {})


def load_chat_model(
    model_class: Any,
    from_pretrained: Callable[..., Any],
    name: str | os.PathLike,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Load `name` through Transformers' own `from_pretrained`, joining its parts if need be."""

    def load_base(base: str, kwargs: dict[str, Any]) -> Any:
        kwargs = sparing(kwargs, UNQUANTISED)
        if (vlm_config := vlm_config_of(base, kwargs)) is None:
            vlm_processor = load_vlm_processor(base, kwargs, VLM_PROCESSOR)
            tokenizer = AutoTokenizer.from_pretrained(base, **_in_folder(kwargs, GLANCE_TOKENIZER))
            loaded = from_pretrained(base, *args, **kwargs)
        else:
            glancer = os.fspath(kwargs.pop("glancer", GLANCER))
            vlm_processor = load_vlm_processor(base, kwargs)
            tokenizer = AutoTokenizer.from_pretrained(glancer, **pick(kwargs, DOWNLOAD_OPTIONS))
            loaded = from_pretrained(None, *args, **_joined(base, vlm_config, glancer, kwargs))
        model = model_in(loaded)
        model.vlm_processor, model.glance_tokenizer = vlm_processor, tokenizer
        model.vlm.generation_config = model.generation_config
        model.glancer.requires_grad_(False)  # Loading made new parameters, all trainable.
        return loaded

    return load_with_adapter(load_base, HierarQChatConfig, name, kwargs)


def _joined(
    vlm_name: str, vlm_config: PreTrainedConfig, glancer_name: str, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Return the arguments of `from_pretrained` that make one model of the two.

    Each is loaded by its own class, which knows its old tensor names. The weights stay mapped from
    their files until they are cast, quantised or moved.
    """
    vlm_options = pick(kwargs, REPO_OPTIONS) | {"config": copy.deepcopy(vlm_config)}
    vlm = load_whole(AutoModelForImageTextToText, vlm_name, vlm_options)
    glancer = load_whole(SiglipModel, glancer_name, pick(kwargs, DOWNLOAD_OPTIONS))
    config = chat_config_of(vlm_name, vlm_config, kwargs, glancer_name)
    config.dtype = vlm.dtype
    rest = {name: value for name, value in kwargs.items() if name not in REPO_OPTIONS}
    config.update({x: rest.pop(x) for x in rest.keys() & HierarQChatConfig.__annotations__})
    settings = {"max_new_tokens": MAX_NEW_TOKENS} | vlm.generation_config.to_diff_dict()
    if (
        not config.plain
    ):  # The same question gets the same answer, unless its asker wants otherwise.
        settings = {name: value for name, value in settings.items() if name not in SAMPLING}
    generation = GenerationConfig(**settings | {"_from_model_config": False, "max_length": None})
    tensors = vlm.state_dict(prefix="vlm.") | glancer.state_dict(prefix="glancer.")
    return {"config": config, "generation_config": generation, "state_dict": tensors} | rest
