"""Time a frame and memory of a `LiveStream` over 100,000 frames, with a small random model."""

import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import torch

from hierarq_hf import HierarQModel, HierarQProcessor, LiveStream
from hierarq_hf.shared.state import map_tensors

from ..paper.ablations import SIDE, write_model
from .table import open_gates

if __name__ == "__main__":
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), scene_visual_rule="relevance")
        model, processor = (x.from_pretrained(folder) for x in (HierarQModel, HierarQProcessor))
        stream = LiveStream(open_gates(model), processor, ["which shape is there now?"])
        rng = np.random.default_rng(0)
        for part in range(1, 6):
            began = time.perf_counter()
            for _ in range(250):
                stream.add_frames(rng.integers(0, 256, (80, SIDE, SIDE, 3), np.uint8))
            milliseconds = (time.perf_counter() - began) / 20
            ((_, state),) = stream._reading.groups
            map_tensors(state, lambda name, x: x.isfinite().all() or exit(f"{name} overflowed."))
            (answer,) = stream.answers(max_new_tokens=1).values()
            print(
                f"{20_000 * part} frames: {milliseconds:.2f} ms a frame, "
                f"{psutil.Process().memory_info().rss / 2**20:.0f} MiB; {answer.evidence[0]}"
            )
