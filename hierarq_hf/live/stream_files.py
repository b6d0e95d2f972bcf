"""A saved stream's file: a JSON record and named tensors, with a version and a checksum."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ..storage.tensor_files import is_whole, write_tensors

# 2 adds the chat family's streams, and names the family. 3 adds options and kinds of question, and
# 4 has a question's form in place of its kind.
STREAM_VERSION = 4


def write_stream(
    path: str | os.PathLike, record: dict[str, Any], tensors: dict[str, Tensor]
) -> None:
    # Copies, because safetensors refuses tensors that share their memory.
    tensors = {k: x.cpu().clone(memory_format=torch.contiguous_format) for k, x in tensors.items()}
    write_tensors(Path(path), tensors, record, hierarq_stream=str(STREAM_VERSION))


def read_stream(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, Tensor]]:
    damaged = ValueError(f"{path} is no saved stream, or is damaged. Begin a new one.")
    try:
        with safe_open(path, "pt") as file:
            header, names = file.metadata() or {}, file.keys()
            if not (version := header.get("hierarq_stream", "")).isdecimal():
                raise damaged
            if int(version) > STREAM_VERSION:
                raise ValueError(f"{path} was written by a newer hierarq_hf. Upgrade it.")
            if not is_whole(file):
                raise damaged
            tensors = {name: file.get_tensor(name).clone() for name in names}  # Off the file.
    except SafetensorError as error:
        raise damaged from error
    return {"family": "hierarq-base"} | json.loads(header["record"]), tensors
