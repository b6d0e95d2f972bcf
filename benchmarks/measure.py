"""What the benchmarks share. Run each from the root: `python -m benchmarks.FOLDER.NAME`."""

import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers


@dataclass(frozen=True, order=True)
class Cost:
    """Seconds on the clock, and of the processor. Other programs disturb the second less."""

    wall: float = 0.0
    cpu: float = 0.0

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.wall + other.wall, self.cpu + other.cpu)

    def __sub__(self, other: Cost) -> Cost:
        return Cost(self.wall - other.wall, self.cpu - other.cpu)

    def per(self, count: float) -> Cost:
        return Cost(self.wall / count, self.cpu / count)


class Row(NamedTuple):
    """Of the speed table."""

    what: str
    baseline: str
    ours: Any = None  # A `Cost`, or a number in `unit`.
    theirs: Any = None
    target: float | None = None  # The most that the ratio should be.
    unit: str = "s"
    skipped: str = ""  # Why there are no figures.


Rows = Iterator[Row]


class Run(NamedTuple):
    seconds: float
    peak_gib: float  # Resident memory, which counts the pages of files that are mapped.
    output: str
    cpu_seconds: float

    @property
    def cost(self) -> Cost:
        return Cost(self.seconds, self.cpu_seconds)


def cost_of(job: Callable[..., object], *arguments: Any, **options: Any) -> Cost:
    began = Cost(time.perf_counter(), time.process_time())
    job(*arguments, **options)
    return Cost(time.perf_counter(), time.process_time()) - began


def run_hierarq(*arguments: object) -> Run:
    """Run a command as the installed `hierarq` does, and without the cache."""
    launcher = "import hierarq_cli; hierarq_cli.run()"
    return run_python("-c", launcher, *arguments, "--cache-gb", 0)


def run_python(*arguments: object) -> Run:
    """Run a fresh interpreter, and return its time, peak memory and output. POSIX only."""
    # A child's peak starts at its parent's size, so an empty process stands between the two.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime); print(used.ru_maxrss)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr[-3000:])
    *output, cpu_seconds, peak = result.stdout.splitlines()
    unit = 1 if sys.platform == "darwin" else 1024
    seconds = time.perf_counter() - began
    return Run(seconds, int(peak) * unit / 2**30, "\n".join(output), float(cpu_seconds))


def machine() -> str:
    about = Path("/proc/cpuinfo")
    named = about.exists() and re.search(r"model name\s*: (.+)", about.read_text())
    processor = named[1] if named else platform.processor() or platform.machine()
    return (
        f"{processor} ({torch.backends.cpu.get_cpu_capability()}), {os.cpu_count()} "
        f"cores, torch {torch.__version__}, transformers {transformers.__version__}"
    )
