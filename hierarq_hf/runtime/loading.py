"""Loading a model for a command, on the device and in the precision that suit the machine."""

import copy
import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from transformers import BitsAndBytesConfig

from ..chat.loading import GLANCER
from ..families.choosing import FAMILIES_BY_TYPE, family_for, family_named
from ..hub.checkpoint_files import base_of
from ..remote.model import ServerModel
from ..video.sampling import check_fps
from .devices import given_or_picked_dtype, pick_device, pick_gpus, small_models_dtype
from .downloads import from_disk_if_whole
from .errors import reading_weights

QUANTISED_BYTES = {"4bit": 0.6, "8bit": 1.0}  # For each weight, with its share of the scales.


def may_be_inexact(dtype: str | None, exact: bool = False) -> bool:
    return not exact and dtype != "float32"


def _without_weights(config: Any) -> Any:
    with torch.device("meta"):  # On a copy, since building writes its choices into the config.
        return family_for(config).model_class(copy.deepcopy(config))


def weight_bytes(config: Any, dtype: torch.dtype, quantize: str | None) -> float:
    """Estimate the memory that a model's weights take, without loading them."""
    model = _without_weights(config)
    total = model.num_parameters() * dtype.itemsize
    if quantize:
        language_model: Any = family_for(config).language_model(model)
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
    for family in FAMILIES_BY_TYPE.values():
        if (
            folder / f"modeling_{family.config_class.model_type}.py"
        ).exists():  # It is one of ours.
            files |= {folder / x / "tokenizer.json" for x in ("", *family.tokenizer_folders)}
            files.add(folder / "generation_config.json")
    for file in sorted(files):
        try:
            json.loads(file.read_bytes())
        except (ValueError, FileNotFoundError) as error:
            raise OSError(f"{file} is missing or damaged. Copy or download it again.") from error
    with from_disk_if_whole(name, "processor"):
        processor = family_named(name).processor_class.from_pretrained(name)
    processor.fps = fps or processor.fps
    return processor


def load_config(name: str) -> Any:
    """Return the config that a model of either family, or its source, loads with."""
    with from_disk_if_whole(name, "config"):
        base = base_of(name, {})
        return family_named(base).config_of(base)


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
    family, inexact = family_for(config), may_be_inexact(dtype, exact)
    check_settings(name, config, settings)
    precision = given_or_picked_dtype(dtype, config, place, exact)
    options = family.loading_options(
        config, may_be_inexact=inexact, small_glances=small_glances, copy_scorer=copy_scorer
    )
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
        model, report = family.model_class.from_pretrained(
            name,
            dtype=precision,
            device_map=device_map,
            output_loading_info=True,
            **options | settings,
        )
    # Transformers would fill them with noise. Only a part that a setting adds may be missing.
    missing = set(report["missing_keys"])
    if missing and (lost := sorted(missing & _without_weights(config).state_dict().keys())):
        raise OSError(f"{name} lacks {len(lost)} tensors ({lost[0]}). Copy or download it again.")
    if inexact:
        family.take_shortcuts(model)
    return model


def load_server_model(
    url: str,
    name: str,
    device: str | None = None,
    dtype: str | None = None,
    *,
    exact: bool = False,
    small_glances: bool = True,
    **settings: Any,
) -> Any:
    """Load the senses for a model behind a server, as `load_model` would those of the default."""
    place, config = pick_device(device), ServerModel.config_class(glance_source=GLANCER)
    check_settings(name, config, settings)
    family = family_for(config)
    options = family.loading_options(
        config,
        may_be_inexact=may_be_inexact(dtype, exact),
        small_glances=small_glances,
        copy_scorer=False,
    )
    precision = getattr(torch, dtype) if dtype else small_models_dtype(place, exact)
    options |= {"glancer": GLANCER, "dtype": precision, "device": place}
    with reading_weights(GLANCER), from_disk_if_whole(family.default_model, "siglip"):
        return ServerModel(url, name, **options | settings)
