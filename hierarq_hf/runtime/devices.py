"""The device and the precision that suit this machine and a model."""

import os
from datetime import timedelta
from typing import Any

import psutil
import torch
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env

# From this width on (Flan-T5-XL, Vicuna) a language model is 11 GB or more in float32.
LARGE_WIDTH = 2048
WORKING_BYTES = 2 * 10**9  # Of a GPU, beside the weights, for frames and states.


def pick_device(name: str | None) -> torch.device:
    best = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    if name is None:
        return best
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"There is no device {name!r} here. Try --device {best}.") from error


def join_processes(device: str | None) -> PartialState:
    """Join the other processes of a launcher, if there are any, and take a share of the cores."""
    # Unless told that it is on CPUs, each process would take itself for the only one.
    on_cpu = pick_device(device).type == "cpu" or parse_flag_from_env("ACCELERATE_USE_CPU")
    if device and not on_cpu and "LOCAL_RANK" not in os.environ:
        os.environ["ACCELERATE_TORCH_DEVICE"] = device
    # Each process reads and answers its own videos, so they may meet hours apart.
    world = PartialState(cpu=on_cpu, timeout=timedelta(hours=24))
    launched = {"LOCAL_RANK", "ACCELERATE_MIXED_PRECISION"} & os.environ.keys()
    # Launchers leave one thread, as suits a GPU.
    if on_cpu and launched and torch.get_num_threads() == 1:
        neighbours = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        # With more threads than the cores that it may use, a step takes ten times as long.
        cores = min(psutil.cpu_count(logical=False) or 1, os.process_cpu_count() or 1)
        torch.set_num_threads(max(cores // neighbours, 1))
    return world


def has_native_bfloat16() -> bool:
    """Whether this CPU is faster in bfloat16. One that emulates it is about 7 times slower."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def small_models_dtype(device: torch.device, exact: bool = False) -> torch.dtype:
    is_faster = not exact and device.type == "cpu" and has_native_bfloat16()
    return torch.bfloat16 if is_faster else torch.float32


def pick_dtype(config: Any, device: torch.device, exact: bool = False) -> torch.dtype:
    """Return the fastest precision or, if `exact`, float32 unless the model is too large for it."""
    text = config.get_text_config()
    if text.hidden_size < LARGE_WIDTH:
        return small_models_dtype(device, exact)
    # T5, Gemma and others overflow in float16, which is only for a Llama on a GPU without bfloat16.
    old_gpu = device.type == "cuda" and not torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.float16 if old_gpu and text.model_type == "llama" else torch.bfloat16


def given_or_picked_dtype(
    name: str | None, config: Any, device: torch.device, exact: bool = False
) -> torch.dtype:
    return getattr(torch, name) if name else pick_dtype(config, device, exact)


def pick_gpus(size: float) -> torch.device | str:
    """Return the first GPU with room for `size` bytes of weights, since one is the fastest.

    If there is none, return "auto", which spreads a model over all of them and the CPU.
    """
    for index in range(torch.cuda.device_count()):
        free, _ = torch.cuda.mem_get_info(index)
        if size + WORKING_BYTES <= free:
            return torch.device("cuda", index)
    return "auto"
