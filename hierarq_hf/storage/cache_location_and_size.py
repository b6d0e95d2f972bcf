"""Where the cache is, and how much it may hold."""

from pathlib import Path

from huggingface_hub import constants

GIGABYTES = 5.0  # Over two hours for hierarq-base.
SPARE_BYTES = 2 * 10**9  # Of the disk, left free for results.


def cache_folder(name: str = "") -> Path:
    """Return a folder in the Hugging Face cache that only this user can read."""
    root = Path(constants.HF_HOME, "hierarq")
    root.mkdir(0o700, parents=True, exist_ok=True)
    return root / name
