"""Check the package on a GPU, and print a table. It downloads nothing.

Without a GPU the same checks run small on the CPU, which shows only that the script works.
"""

import argparse
import gc
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
import transformers

from hierarq_hf.runtime.devices import pick_device

from ..measure import machine
from . import full_size, small_checks
from .results import Result

Check = Callable[[], Result]


def list_checks(folder: Path, device: torch.device, small: bool) -> dict[str, Check]:
    where, saved = str(device), folder / "checkpoints"
    checks: dict[str, Check] = {}
    parts, chat = small_checks.PARTS, small_checks.CHAT
    for name in *small_checks.PAPER_MODELS, parts, chat:
        checks[f"{name}: equals the CPU"] = partial(small_checks.equals_cpu, saved / name, where)
    for name in "Vicuna", "BLIP", parts, chat:
        checks[f"{name}: ragged bfloat16"] = partial(small_checks.learns, saved / name, where)
    for name in "Vicuna", chat:
        checks[f"{name}: QLoRA"] = partial(small_checks.learns, saved / name, where, "4bit")
    checks["finetune.py"] = partial(small_checks.trainer_runs, saved / parts, where, folder)
    size = "7B, shrunk" if small else "7B"
    checks[f"{size}: reading"] = partial(full_size.reading_speed, device, small)
    checks[f"{size}: Breakfast recipe"] = partial(full_size.breakfast_memory, device, small)
    return checks


def run_check(check: Check) -> Result:
    """One check's fault must not hide what the others would find."""
    try:
        return check()
    except torch.OutOfMemoryError:
        return Result("skipped", "it does not fit this GPU")
    except Exception as error:
        traceback.print_exc()
        return Result("FAILED", f"{type(error).__name__}: {error}".splitlines()[0])


def describe(device: torch.device) -> str:
    if device.type == "cpu":
        return "NO GPU: this runs on the CPU, and says nothing of any GPU."
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        return f"{gpu.name}, {gpu.total_memory / 1e9:.0f} GB, CUDA {torch.version.cuda}"
    return str(device)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--device", help="default: the GPU, if there is one")
    parser.add_argument("--small", action="store_true", help="shrink the 7B model, as on a CPU")
    args = parser.parse_args(argv)
    try:
        device = pick_device(args.device)
    except ValueError as error:
        parser.error(str(error))
    if device.type != "cpu" and device.index is not None:
        torch.accelerator.set_device_index(device.index)  # Clocks and counters use this one.
    # By default the ViT's convolution would round to TF32, which is no fault of the package.
    torch.backends.cudnn.allow_tf32 = False
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    print(describe(device), machine(), sep="\n")
    print("\n| Check | Result | Found | Seconds |\n|---|---|---|---|", flush=True)
    has_failed = False
    with tempfile.TemporaryDirectory() as folder:
        small_checks.write_checkpoints(Path(folder))
        checks = list_checks(Path(folder), device, args.small or device.type == "cpu")
        for name, check in checks.items():
            began = time.perf_counter()
            status, detail = run_check(check)
            seconds = time.perf_counter() - began
            print(f"| {name} | {status} | {detail} | {seconds:.0f} |", flush=True)
            has_failed |= status == "FAILED"
            gc.collect()  # The next check needs the room.
            if device.type != "cpu":
                torch.accelerator.empty_cache()
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
