"""Finding a checkpoint of either family by its name, and loading an adapter with its base."""

import copy
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import ModelCard
from transformers import BitsAndBytesConfig
from transformers.utils import cached_file

ALIASES = {
    "hierarq-base": "Salesforce/blip-vqa-base",
    "hierarq-chat": "HuggingFaceTB/SmolVLM2-500M-Video-Instruct",
    "hierarq-7b": "Salesforce/instructblip-vicuna-7b",
}
# The paper's model from parts. It stands for no one repository.
FROM_PARTS = "hierarq-small"
# Options of `from_pretrained` that say how to download, and those that hold for one repository.
DOWNLOAD_OPTIONS = ("cache_dir", "force_download", "local_files_only", "proxies", "token")
REPO_OPTIONS = (*DOWNLOAD_OPTIONS, "revision", "subfolder")
# Beside an adapter: the config values that it was trained with, where they are not its base's.
ADAPTER_SETTINGS = "hierarq_settings.json"
SHARD_BYTES = 2 * 10**9  # Of a converted checkpoint.


def pick(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: options[name] for name in names if options.get(name) is not None}


def resolve_name(name: str | os.PathLike) -> str:
    """Return the source that an alias stands for. A local folder of that name wins."""
    name = os.fspath(name)
    return name if os.path.isdir(name) else ALIASES.get(name, name)


def is_from_parts(name: str | os.PathLike) -> bool:
    return os.fspath(name) == FROM_PARTS and not os.path.isdir(name)


def has_file(name: str, file: str, options: dict[str, Any]) -> str | None:
    """Return the local path of a checkpoint's file, downloaded if need be, if there is one."""
    options = pick(options, REPO_OPTIONS)
    try:
        return cached_file(name, file, _raise_exceptions_for_missing_entries=False, **options)
    except OSError as error:
        reason = str(error).strip().partition("\n")[0]
        raise OSError(
            f"The model {name!r} is no folder, and the Hub can't give it: {reason}"
        ) from error


def base_of(name: str | os.PathLike, options: dict[str, Any]) -> str:
    """Return the model that `name` is a peft adapter for, or else `name` itself."""
    name = resolve_name(name)
    if is_from_parts(name) or has_file(name, "config.json", options):
        return name
    if not (adapter := has_file(name, "adapter_config.json", options)):
        raise OSError(
            f"Unknown model {name!r}: no such folder or Hub repository has a config.json."
        )
    return resolve_name(json.loads(Path(adapter).read_bytes())["base_model_name_or_path"])


def public_name(name: str) -> str:
    """A local path says nothing to whoever loads a checkpoint elsewhere."""
    return os.path.basename(os.path.abspath(name)) if os.path.isdir(name) else name


def licence_of(name: str, options: dict[str, Any]) -> str | None:
    """Return the licence that a model's card names."""
    card = has_file(name, "README.md", options)
    licence = (
        ModelCard.load(card, ignore_metadata_errors=True).data.get("license") if card else None
    )
    return licence if isinstance(licence, str) else None


def load_whole(loader: Any, name: str, options: dict[str, Any]) -> Any:
    """Load a model as it is stored. Transformers would fill tensors that it lacks with noise."""
    model, report = loader.from_pretrained(name, dtype="auto", output_loading_info=True, **options)
    if lost := sorted(report["missing_keys"]):
        raise OSError(f"{name} lacks {len(lost)} tensors ({lost[0]}). Copy or download it again.")
    return model


def load_with_adapter(
    load_base: Callable[[str, dict[str, Any]], Any],
    config_class: type,
    name: str | os.PathLike,
    kwargs: dict[str, Any],
) -> Any:
    """Return what `load_base` does, given a name and `from_pretrained`'s options.

    If `name` is an adapter, that is its base, with the adapter's settings and then the adapter.
    """
    repo_options = pick(kwargs, REPO_OPTIONS)
    path, base = resolve_name(name), base_of(name, kwargs)
    is_adapter = base != path
    # An Auto class has found the adapter already, and passes it on beside the base's config.
    from_auto = kwargs.get("adapter_kwargs") or {}
    if is_adapter:
        kwargs = _adapter_settings(path, repo_options, config_class) | kwargs
        kwargs |= {"revision": None, "subfolder": ""}  # Those were the adapter's.
    elif found := from_auto.get("_adapter_model_path"):
        settings = _adapter_settings(os.fspath(found), repo_options | from_auto, config_class)
        kwargs["config"] = copy.deepcopy(kwargs["config"])
        kwargs["config"].update(settings)
    loaded = load_base(base, kwargs)
    model = model_in(loaded)
    model.name_or_path = model.config.name_or_path = base if is_adapter else os.fspath(name)
    if is_adapter:
        model.load_adapter(path, adapter_kwargs=repo_options)
    return loaded


def model_in(loaded: Any) -> Any:
    """With `output_loading_info`, `from_pretrained` returns a model and a report."""
    return loaded[0] if isinstance(loaded, tuple) else loaded


def sparing(kwargs: dict[str, Any], unquantised: Sequence[str]) -> dict[str, Any]:
    """Return `from_pretrained`'s options, with modules for bitsandbytes to leave alone."""
    if not isinstance(kwargs.get("quantization_config"), BitsAndBytesConfig):
        return kwargs
    quantization = copy.deepcopy(kwargs["quantization_config"])
    quantization.llm_int8_skip_modules = [*unquantised, *(quantization.llm_int8_skip_modules or ())]
    return kwargs | {"quantization_config": quantization}


def _adapter_settings(adapter: str, options: dict[str, Any], config_class: type) -> dict[str, Any]:
    file = has_file(adapter, ADAPTER_SETTINGS, options)
    if file is None:
        return {}
    settings = {"format_version": 1} | json.loads(Path(file).read_bytes())
    # Config values only: a downloaded file has no say in options such as `trust_remote_code`.
    return {name: settings[name] for name in settings.keys() & config_class.__annotations__}
