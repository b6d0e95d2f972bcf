"""One file of a run's state: tensors, the run's record, and a checksum of both."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..storage.atomic_files import staged
from ..storage.fingerprints import fingerprint, of_tensors

STATE_VERSION = 4
FIRST_WITH_CHECKSUM = 3


def _checksum(record_text: str, sorted_tensors: Iterable[tuple[str, Tensor]]) -> str:
    return fingerprint(record_text, of_tensors(sorted_tensors))


def write_state(path: Path, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    text = json.dumps(record)
    checksum = _checksum(text, sorted(tensors.items()))
    with staged(path) as draft:
        save_file(tensors, draft, {"record": text, "checksum": checksum})


def read_record(path: Path) -> dict[str, Any]:
    """Return the record of a state, after checking the whole file."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            record = json.loads(metadata["record"])
            if record["version"] > STATE_VERSION:  # It may be checked in another way.
                return record
            if record["version"] < FIRST_WITH_CHECKSUM and "checksum" not in metadata:
                return record
            tensors = ((name, file.get_tensor(name)) for name in sorted(file.keys()))
            if metadata["checksum"] == _checksum(metadata["record"], tensors):
                return record
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    raise _damaged(path)


def _damaged(path: Path) -> ValueError:
    return ValueError(
        f"{path} is missing or damaged. Restore it from a copy, or start again in a new --output."
    )
