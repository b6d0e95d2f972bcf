"""What the benchmarks share. Run each from the repository root: `python -m benchmarks.NAME`."""

import os
import platform
import subprocess
import sys
import time
from typing import NamedTuple

import torch
import transformers


class Run(NamedTuple):
    seconds: float
    peak_gib: float  # Resident memory, which counts the pages of files that are mapped.
    output: str


def run_python(*arguments: object) -> Run:
    """Run a fresh interpreter, and return its time, peak memory and output. POSIX only."""
    # A child's peak starts at its parent's size, so an empty process stands between the two.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr[-3000:])
    *output, peak = result.stdout.splitlines()
    unit = 1 if sys.platform == "darwin" else 1024
    return Run(time.perf_counter() - began, int(peak) * unit / 2**30, "\n".join(output))


def machine() -> str:
    return (
        f"{platform.machine()} ({torch.backends.cpu.get_cpu_capability()}), {os.cpu_count()} "
        f"cores, torch {torch.__version__}, transformers {transformers.__version__}"
    )
