"""Loading a model for a command, on the device and in the precision that suit the machine."""

import copy
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from ..chat.loading import GLANCE_TOKENIZER, GLANCER, VLM_PROCESSOR, chat_config_of
from ..configuration_hierarq import HierarQConfig
from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import base_of
from ..modeling_hierarq import HierarQModel
from ..modeling_hierarq_chat import HierarQChatModel
from ..processing_hierarq import HierarQProcessor
from ..processing_hierarq_chat import HierarQChatProcessor
from ..sources import Source, is_paper_model
from ..video.reading import check_fps
from . import cpu_attention
from .devices import given_or_picked_dtype, pick_device, pick_gpus
from .downloads import from_disk_if_whole
from .errors import reading_weights

QUANTISED_BYTES = {"4bit": 0.6, "8bit": 1.0}  # For each weight, with its share of the scales.
# What a chat model's glances are like, unless a command is to be exact. Small ones choose pictures
# for an answer as well, but rank an archive worse, and would not fit the streams that are saved.
AT_FULL_SIZE: dict[str, Any] = {"glance_reuse": 0.05}
SHORTCUTS: dict[str, Any] = {"glance_size": 160, **AT_FULL_SIZE}
# By the code that a checkpoint of each family carries.
TOKENIZER_FOLDERS = {
    "modeling_hierarq.py": ("prompt_tokenizer", "qformer_tokenizer"),
    "modeling_hierarq_chat.py": (VLM_PROCESSOR, GLANCE_TOKENIZER),
}


def may_be_inexact(dtype: str | None, exact: bool = False) -> bool:
    return not exact and dtype != "float32"


def suiting(config: HierarQChatConfig, shortcuts: dict[str, Any]) -> dict[str, Any]:
    """Return those of `shortcuts` that a checkpoint leaves open, if they suit its SigLIP."""
    if Path(config.glance_source or "").name != Path(GLANCER).name:  # No other was checked.
        return {}
    return {name: value for name, value in shortcuts.items() if not getattr(config, name)}


def _without_weights(config: Any) -> Any:
    kind = HierarQChatModel if isinstance(config, HierarQChatConfig) else HierarQModel
    with torch.device("meta"):  # On a copy, since building writes its choices into the config.
        return kind(copy.deepcopy(config))


def weight_bytes(config: Any, dtype: torch.dtype, quantize: str | None) -> float:
    """Estimate the memory that a model's weights take, without loading them."""
    is_chat = isinstance(config, HierarQChatConfig)
    model = _without_weights(config)
    total = model.num_parameters() * dtype.itemsize
    if quantize:
        language_model = model.vlm.get_decoder() if is_chat else model.language_model
        shrunk = language_model.num_parameters(exclude_embeddings=True)
        total -= shrunk * (dtype.itemsize - QUANTISED_BYTES[quantize])
    return total


def model_folders(name: str) -> list[str]:
    """Return what a model is read from: its own folder and, for an adapter, its base's."""
    return [name, base_of(name, {})]


def load_processor(name: str, fps: float | None = None) -> Any:
    """Load a processor, and refuse a checkpoint whose small files are not all there and whole."""
    check_fps(fps)
    # Transformers would put a default in the place of some, and not name the file for others.
    folder = Path(name)
    files = {*folder.glob("*.json"), *folder.glob("*_tokenizer/*.json")}
    for code, subfolders in TOKENIZER_FOLDERS.items():
        if (folder / code).exists():
            files |= {folder / x / "tokenizer.json" for x in ("", *subfolders)}
            files.add(folder / "generation_config.json")
    for file in sorted(files):
        try:
            json.loads(file.read_bytes())
        except (ValueError, FileNotFoundError) as error:
            raise OSError(f"{file} is missing or damaged. Copy or download it again.") from error
    with from_disk_if_whole(name, "processor"):
        kind = HierarQProcessor if is_paper_model(name) else HierarQChatProcessor
        processor = kind.from_pretrained(name)
    processor.fps = fps or processor.fps
    return processor


def load_config(name: str) -> Any:
    """Return the config that a model of either family, or its source, loads with."""
    with from_disk_if_whole(name, "config"):
        base = base_of(name, {})
        if not is_paper_model(base):
            return chat_config_of(base, {})
        source = Source.find(base, {})
        return source.configs()[0] if source else HierarQConfig.from_pretrained(base)


def check_settings(name: str, config: Any, settings: dict[str, Any]) -> None:
    if unknown := sorted(settings.keys() - config.to_dict().keys()):
        raise ValueError(f"{name} has no setting called {', '.join(unknown)}.")


def load_model(
    name: str,
    device: str | None = None,
    dtype: str | None = None,
    quantize: str | None = None,
    *,
    exact: bool = False,
    small_glances: bool = True,
    copy_scorer: bool = False,
    **settings: Any,
) -> Any:
    """Load a model to answer with or, with `copy_scorer`, to train."""
    place, config = pick_device(device), load_config(name)
    is_chat = isinstance(config, HierarQChatConfig)
    check_settings(name, config, settings)
    precision = given_or_picked_dtype(dtype, config, place, exact)
    takes_shortcuts = is_chat and may_be_inexact(dtype, exact)
    if takes_shortcuts:
        settings = suiting(config, SHORTCUTS if small_glances else AT_FULL_SIZE) | settings
    options: dict[str, Any] = {} if is_chat else {"copy_scorer": copy_scorer}
    if quantize:
        if not find_spec("bitsandbytes"):
            raise ValueError("--quantize needs bitsandbytes: pip install bitsandbytes")
        options["quantization_config"] = BitsAndBytesConfig(
            load_in_4bit=quantize == "4bit",
            load_in_8bit=quantize == "8bit",
            bnb_4bit_quant_type="nf4",
            bnb_4bit_compute_dtype=precision,
        )
    device_map: torch.device | str = place
    if device is None and place.type == "cuda":
        device_map = pick_gpus(weight_bytes(config, precision, quantize))
    with reading_weights(name), from_disk_if_whole(name, "model"):
        model, report = (HierarQChatModel if is_chat else HierarQModel).from_pretrained(
            name,
            dtype=precision,
            device_map=device_map,
            output_loading_info=True,
            **options,
            **settings,
        )
    # Transformers would fill them with noise. Only a part that a setting adds may be missing.
    missing = set(report["missing_keys"])
    if missing and (lost := sorted(missing & _without_weights(config).state_dict().keys())):
        raise OSError(f"{name} lacks {len(lost)} tensors ({lost[0]}). Copy or download it again.")
    if takes_shortcuts and cpu_attention.is_faster_here(model.vlm):
        cpu_attention.use_in_vision_tower(model.vlm)
    return model
