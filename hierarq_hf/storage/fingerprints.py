"""Names that change whenever what they stand for does, so nothing stored under one is stale."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..families.base import Family
from ..video.folders import list_pictures

# Goes up when the same file and settings would give other features.
FEATURES_VERSION = 1


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def of_tensors(tensors: Iterable[tuple[str, Tensor]]) -> str:
    digest = hashlib.sha256()
    for name, tensor in tensors:
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        if not tensor.is_meta:  # Offloaded
            digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def of_weights(module: torch.nn.Module) -> str:
    return of_tensors(module.state_dict().items())


def of_vision(family: Family) -> str:
    """Name what turns a picture into features."""
    encoder, pixels = family.frame_encoder()
    of_no_effect = dict.fromkeys(["_name_or_path", "transformers_version", "dtype"])
    settings = encoder.config.to_dict() | of_no_effect  # The weights name their own precision.
    # Offloaded weights can't be seen, so then the model's name stands for them.
    name = family.model.name_or_path if any(x.is_meta for x in encoder.parameters()) else None
    return fingerprint(FEATURES_VERSION, of_weights(encoder), name, settings, pixels)


def of_model(family: Family) -> str:
    """Name what a state depends on. Saved streams hold this name, so it must never change."""
    weights, settings = family.what_shapes_a_state()
    return fingerprint(_of_rounded(weights), *settings)


def _of_rounded(weights: dict[str, Tensor]) -> str:
    """Rounded, so that a stream can move between machines that default to other precisions."""
    named = sorted(weights.items())
    return of_tensors((k, v.bfloat16() if v.is_floating_point() else v) for k, v in named)


def of_status(path: Path) -> str:
    """Name a file, or a folder's files, by place, size and times. Saved streams may hold it."""
    # The change time moves even when a copy keeps the modification time of what it replaces.
    files = {x: x.stat() for x in (sorted(path.iterdir()) if path.is_dir() else [path])}
    return fingerprint(
        [(k.resolve(), v.st_size, v.st_mtime_ns, v.st_ctime_ns) for k, v in files.items()]
    )


def is_unchanged(path: Path, status: str) -> bool:
    """Whether a file is still there, with that `of_status`."""
    with suppress(OSError):
        return of_status(path) == status
    return False


def of_video(path: Path) -> str:
    """Name a video by every byte of it, or a folder of frames by those of its pictures in order."""
    digests = []
    for file in list_pictures(path) if path.is_dir() else [path]:
        with file.open("rb") as content:
            digests.append(hashlib.file_digest(content, "sha256").hexdigest())
    return fingerprint(path.is_dir(), digests)
