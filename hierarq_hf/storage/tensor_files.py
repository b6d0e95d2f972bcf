"""A safetensors file with a JSON record and a checksum: a saved stream, or a run's state."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from .atomic_files import staged
from .fingerprints import fingerprint, of_tensors


def write_tensors(
    path: Path, tensors: dict[str, Tensor], record: dict[str, Any], **header: str
) -> None:
    """Replace `path` whole or not at all. The tensors must share no memory."""
    text = json.dumps(record)
    header |= {"record": text, "checksum": _checksum(text, sorted(tensors.items()))}
    with staged(path) as draft:
        save_file(tensors, draft, header)


def is_whole(file: Any) -> bool:
    """Whether a file from `safe_open` fits its checksum. Its tensors are read one at a time."""
    header = file.metadata() or {}
    tensors = ((name, file.get_tensor(name)) for name in sorted(file.keys()))
    return header.get("checksum") == _checksum(header.get("record"), tensors)


def _checksum(record: str | None, sorted_tensors: Iterable[tuple[str, Tensor]]) -> str:
    return fingerprint(record, of_tensors(sorted_tensors))
