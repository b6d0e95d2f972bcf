"""Names that change whenever what they stand for does, so nothing stored under one is stale."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:32]


def of_weights(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in module.state_dict().items():
        digest.update(f"{name} {tensor.dtype} {tensor.shape}".encode())
        if not tensor.is_meta:  # Offloaded
            digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


def of_video(path: Path) -> str:
    # The change time moves even when a copy keeps the modification time of what it replaces.
    files = {x: x.stat() for x in (sorted(path.iterdir()) if path.is_dir() else [path])}
    return fingerprint(
        [(k.resolve(), v.st_size, v.st_mtime_ns, v.st_ctime_ns) for k, v in files.items()]
    )
