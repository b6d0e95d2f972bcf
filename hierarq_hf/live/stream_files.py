"""A saved stream's file: a JSON record and named tensors, with a version and a checksum."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..storage.atomic_files import staged
from ..storage.fingerprints import fingerprint, of_tensors

# 2 adds the chat family's streams, and names the family. 3 adds options and kinds of question.
STREAM_VERSION = 3


def write_stream(
    path: str | os.PathLike, record: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    # Copies, because safetensors refuses tensors that share their memory.
    tensors = {k: x.cpu().clone(memory_format=torch.contiguous_format) for k, x in tensors.items()}
    header = {"hierarq_stream": str(STREAM_VERSION), "record": json.dumps(record)}
    header["checksum"] = _checksum(header["record"], tensors)
    with staged(Path(path)) as draft:
        save_file(tensors, draft, header)


def read_stream(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, Tensor]]:
    damaged = ValueError(f"{path} is no saved stream, or is damaged. Begin a new one.")
    try:
        with safe_open(path, "pt") as file:
            header, names = file.metadata() or {}, file.keys()
            if not (version := header.get("hierarq_stream", "")).isdecimal():
                raise damaged
            if int(version) > STREAM_VERSION:
                raise ValueError(f"{path} was written by a newer hierarq_hf. Upgrade it.")
            tensors = {name: file.get_tensor(name).clone() for name in names}  # Off the file.
    except SafetensorError as error:
        raise damaged from error
    if header.get("checksum") != _checksum(header.get("record"), tensors):
        raise damaged
    return {"family": "hierarq-base"} | json.loads(header["record"]), tensors


def _checksum(record: str | None, tensors: dict[str, Tensor]) -> str:
    return fingerprint(record, of_tensors(sorted(tensors.items())))
