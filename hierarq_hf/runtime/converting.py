"""Writing a source model as a HierarQ checkpoint."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from transformers.utils import CONFIG_NAME

from ..families.choosing import FAMILIES_BY_TYPE, family_named
from ..hub.checkpoint_files import base_of, pick
from ..storage.atomic_files import staged
from ..storage.output_checks import check_outputs


def convert(
    name: str | os.PathLike,
    folder: str | os.PathLike,
    *,
    dtype: torch.dtype | None = None,
    overwrite: bool = False,
    **kwargs: Any,
) -> None:
    """Write the model, its processor, its code and a model card to `folder`.

    Args:
        name: One of our models' names, or any BLIP-VQA, InstructBLIP or chat VLM.
        dtype: Of the stored weights; by default the source's, which is exact.
        overwrite: Whether to replace a HierarQ checkpoint in `folder`. Nothing else ever is.
        kwargs: `revision` and the like, and values of the config. For the paper's family also
            `prompt_encoder`, and `image_size`, the side of its frames; for "hierarq-small",
            `vision` and `language`; for a chat model, `glancer`.
    """
    folder = Path(folder)
    _check_target(folder, overwrite)
    family = family_named(name, kwargs)
    parts = pick(kwargs, ("vision", "language")).values()
    sources = [base_of(name, kwargs), kwargs.get(*family.companion), *parts]
    check_outputs([folder], sources, are_folders=True)
    with staged(folder) as draft:
        family.write_checkpoint(os.fspath(name), draft, dtype, **kwargs)


def _check_target(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or folder.is_dir() and not any(folder.iterdir()):
        return
    config = folder / CONFIG_NAME
    kind = json.loads(config.read_bytes()).get("model_type") if config.is_file() else None
    if kind not in FAMILIES_BY_TYPE:
        raise FileExistsError(f"{folder} exists and is no HierarQ checkpoint. Choose a new folder.")
    if not overwrite:
        raise FileExistsError(f"{folder} exists. Choose a new folder, or pass --overwrite.")
