"""What listening costs beside stock Whisper, and that it hears nothing where nobody speaks."""

import argparse
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from transformers import pipeline

from hierarq_hf import HierarQChatConfig, read_speech
from hierarq_hf.chat.record.sentences import Transcriber
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sound import RATE

from ..measure import machine, run_python
from .made_talks import TALKS, buried, sentences_of, write_video


def without_speech(seconds: int) -> dict[str, np.ndarray]:
    clock, rng = np.arange(seconds * RATE) / RATE, np.random.default_rng(0)
    noise = rng.normal(0, 0.1, len(clock))
    notes = 220 * 2 ** (rng.integers(0, 24, 4 * seconds) / 12).repeat(RATE // 4)
    phase = 2 * np.pi * np.cumsum(notes) / RATE
    return {
        "silence": 0 * clock,
        "noise": noise,
        "rumble that swells": np.convolve(noise, np.ones(40) / 12, "same") * np.sin(clock) ** 2,
        "tone": 0.3 * np.sin(2 * np.pi * 440 * clock),
        "tune": sum(0.2 / k * np.sin(k * phase) for k in range(1, 6)) * np.exp(-8 * (clock % 0.25)),
    }


def cpu_seconds(run: Callable[[], object]) -> float:
    began = time.process_time()
    run()
    return time.process_time() - began


def compare(video: Path, samples: np.ndarray, dtype: str) -> None:
    """Ours decodes, finds voices, transcribes and embeds. Stock Whisper is handed the samples."""
    config, precision = HierarQChatConfig(), getattr(torch, dtype)
    stock = pipeline("automatic-speech-recognition", config.whisper, dtype=precision, device="cpu")
    greedy = {"return_timestamps": True, "generate_kwargs": {"num_beams": 1}}
    runs = (
        lambda: Transcriber(config, precision).all_sentences_in(Clip(video)),
        lambda: stock(samples.copy(), **greedy),
    )
    rounds = [[cpu_seconds(run) for run in runs] for _ in range(3)]
    ours, theirs = np.min(rounds[1:], 0)  # The first round loads.
    print(f"A minute in {dtype}: {ours:.2f} CPU-s, stock {theirs:.2f}: {ours / theirs:.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the videos that are made")
    parser.add_argument("--only", choices=("quiet", "time", "memory"))
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    print(machine())
    samples = np.concatenate([x for talk in TALKS[:2] for x in sentences_of(talk)])[: 60 * RATE]
    minute = write_video(args.folder / "minute.mp4", samples)
    if args.only in (None, "quiet"):
        for name, sound in without_speech(600).items():
            video = write_video(args.folder / "quiet.mp4", sound)
            began, lines = time.process_time(), list(read_speech(video))
            print(f"10 minutes of {name}: {lines}, in {time.process_time() - began:.1f} CPU-s")
    if args.only in (None, "time"):
        for dtype in "float32", "bfloat16":
            compare(minute, samples, dtype)
    if args.only in (None, "memory"):
        os.environ.setdefault("HIERARQ_CACHE_GB", "0")
        wholes = [np.concatenate(sentences_of(talk)) for talk in TALKS]
        hour = write_video(args.folder / "hour.mp4", buried(wholes, 3600)[0])
        short, long = (run_python("-m", "hierarq_hf", "transcript", x) for x in (minute, hour))
        for name, run in ("a minute", short), ("an hour", long):
            lines = len(run.output.splitlines())
            print(
                f"Transcript of {name}: {lines} lines, {run.seconds:.0f} s, {run.peak_gib:.2f} GiB"
            )
        print(f"Peak memory: {long.peak_gib / short.peak_gib:.2f}x")


if __name__ == "__main__":
    main()
