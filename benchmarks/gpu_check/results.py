"""What a check finds."""

from typing import Literal, NamedTuple


class Result(NamedTuple):
    # Only "FAILED" is a fault. A goal depends on the GPU, and so does whether a model fits.
    status: Literal["ok", "FAILED", "measured", "skipped"]
    detail: str


def verdict(is_right: bool, detail: str) -> Result:
    return Result("ok" if is_right else "FAILED", detail)
