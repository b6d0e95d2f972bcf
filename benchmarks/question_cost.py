"""What a question costs beyond the ViT, and whether memory grows with the video's length."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from examples.demo_clip import write_demo_clip
from hierarq_hf import HierarQModel, HierarQProcessor, read_frames
from hierarq_hf.answering import answer_questions
from hierarq_hf.layers import Gate

from .measure import machine, run_python

QUESTION = "What is the animal in the video doing?"


def open_gates(model: HierarQModel) -> None:
    """As after training: the answers stay sensible, and nothing can be skipped."""
    for module in model.modules():
        if isinstance(module, Gate):
            torch.nn.init.normal_(module.weight, std=1e-4)


def mean_seconds(jobs: dict[str, Callable[[], object]], rounds: int = 2) -> dict[str, float]:
    """Time the jobs in turns, so that a busy machine slows all alike. The first round warms up."""
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds + 1):
        for name, job in jobs.items():
            began = time.perf_counter()
            job()
            seconds[name].append(time.perf_counter() - began)
    return {name: statistics.fmean(times[1:]) for name, times in seconds.items()}


def compare_time(model: HierarQModel, processor: HierarQProcessor, clip: Path) -> str:
    pixels = processor(videos=clip)["pixel_values_videos"]
    jobs = {
        "ViT alone": lambda: model.get_frame_features(pixels),
        "ask": lambda: answer_questions(model, processor, read_frames(clip), [QUESTION]),
        "generate": lambda: model.generate(**processor(videos=clip, text=QUESTION)),
    }
    seconds = mean_seconds(jobs)
    return ", ".join(f"{k} {v:.1f} s ({v / seconds['ViT alone']:.2f}x)" for k, v in seconds.items())


def compare_memory(checkpoint: Path, clips: list[Path]) -> str:
    command = ["-m", "hierarq_hf", "ask", "--model", checkpoint]
    short, long = (run_python(*command, clip, QUESTION).peak_gib for clip in clips)
    return f"{short:.2f} and {long:.2f} GiB ({long / short:.2f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="hierarq-base")
    args = parser.parse_args()
    print(machine())
    model, processor = (x.from_pretrained(args.model) for x in (HierarQModel, HierarQProcessor))
    with tempfile.TemporaryDirectory() as folder:
        clips = [write_demo_clip(Path(folder, f"{seconds}.mp4"), seconds) for seconds in (20, 200)]
        for gates in "closed", "open":
            if gates == "open":
                open_gates(model)
            print(f"Gates {gates}, 20 frames: {compare_time(model, processor, clips[0])}")
            for part in model, processor:
                part.save_pretrained(checkpoint := Path(folder, gates))
            peaks = compare_memory(checkpoint, clips)
            print(f"  Peak memory of `hierarq ask` on 20 and 200 frames: {peaks}", flush=True)


if __name__ == "__main__":
    main()
