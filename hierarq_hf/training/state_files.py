"""The versions of a run's saved state, and reading its record."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from ..storage.tensor_files import is_whole

STATE_VERSION = 4
FIRST_WITH_CHECKSUM = 3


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
            if is_whole(file):
                return record
    except (FileNotFoundError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    raise _damaged(path)


def _damaged(path: Path) -> ValueError:
    return ValueError(
        f"{path} is missing or damaged. Restore it from a copy, or start again in a new --output."
    )
