"""The speed table. Each row is a ratio of two things that are measured side by side."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers as tf
from PIL import Image
from torch.utils._python_dispatch import TorchDispatchMode

from hierarq_hf import HierarQConfig, HierarQModel, HierarQProcessor, read_frames
from hierarq_hf.asking.answering import answer_from_chunks
from hierarq_hf.asking.demo import write_demo_clip
from hierarq_hf.commands.runtime import has_native_bfloat16, load_model, load_processor
from hierarq_hf.data.recipes import PAPER_BANKS
from hierarq_hf.qformer_layers import Gate
from hierarq_hf.storage.cache import FeatureCache
from hierarq_hf.video import Clip
from tests.reference import reference_outputs

from .ablations import write_model
from .measure import machine, run_python

BLIP = "Salesforce/blip-vqa-base"
QUESTIONS = [
    "What is the animal on the floor doing?",
    *(f"What color is the {x}?" for x in ("cup", "spoon", "sky")),
    *(f"Who is {x}?" for x in ("drinking coffee", "standing near the rocket", "asleep")),
    "What is about to launch?",
    "Is there a cat?",
    "How many towers stand beside the rocket?",
]
STOCK = f"""
import sys, transformers as tf, PIL.Image
processor = tf.BlipProcessor.from_pretrained("{BLIP}")
model = tf.BlipForQuestionAnswering.from_pretrained("{BLIP}")
inputs = processor(PIL.Image.open(sys.argv[1]), sys.argv[2], return_tensors="pt")
print(processor.decode(model.generate(**inputs)[0]))
"""
Rows = Iterator[tuple[str, float, float, str]]  # What, our figure, the baseline's, and their unit.
WORK = tempfile.TemporaryDirectory()
FOLDER = Path(WORK.name)


def seconds(job: Callable[[], object]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def open_gates(model: HierarQModel) -> HierarQModel:
    """As after training: the answers stay sensible, and nothing can be skipped."""
    for module in model.modules():
        if isinstance(module, Gate):
            torch.nn.init.normal_(module.weight, std=1e-4)
    return model


@cache
def clip(length: int) -> Path:
    return write_demo_clip(FOLDER / f"{length}.mp4", length)


def base(**config: Any) -> tuple[HierarQModel, HierarQProcessor]:
    """Load the model as the commands do."""
    return load_model("hierarq-base", "cpu", **config), load_processor("hierarq-base")


def time_asking(cache: FeatureCache, length: int, questions: int = 1, fresh: bool = True) -> float:
    """Time what `hierarq ask` does once the model is loaded."""
    if fresh:
        cache.shelf.database.clear()
    chunks = cache.chunks(Clip(clip(length)))
    asked = QUESTIONS[:questions]
    return seconds(lambda: answer_from_chunks(cache.model, cache.processor, chunks, asked))


@torch.no_grad()
def asking(_: argparse.Namespace) -> Rows:
    vit = tf.BlipForQuestionAnswering.from_pretrained(BLIP).vision_model
    stock = partial(vit, torch.randn(16, 3, 224, 224), interpolate_pos_encoding=True)
    cache = FeatureCache(*base(), folder=FOLDER / "features")
    for gates in "closed", "open":
        if gates == "open":
            open_gates(cache.model)
        stock(), time_asking(cache, 16)  # Warm up.
        before, short = seconds(stock), time_asking(cache, 16)
        long, after = time_asking(cache, 48), seconds(stock)
        yield f"A further frame, gates {gates}", (long - short) / 32, (before + after) / 32, "s"
        yield f"A later question, gates {gates}", time_asking(cache, 48, fresh=False), long, "s"
        yield f"Ten questions, gates {gates}", time_asking(cache, 16, 10), short, "s"


def shape_7b() -> HierarQModel:
    """Random weights. The language model is tiny, because no frame reaches it."""
    text = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    return open_gates(HierarQModel(HierarQConfig(text_config=text)).eval())


def prompt_7b(device: str) -> dict[str, torch.Tensor]:
    inputs = HierarQProcessor.from_pretrained("hierarq-base")(text=QUESTIONS[0])
    return dict(inputs.to(device))


@torch.no_grad()
def large(_: argparse.Namespace) -> Rows:
    model, frames = shape_7b(), {"frame_features": torch.randn(1, 16, 257, 1408)}
    state = model.step(frames, model.start(prompt_7b("cpu")))
    vit = partial(model.get_frame_features, torch.zeros(1, 2, 3, 224, 224, dtype=torch.uint8))
    before, rest, after = map(seconds, (vit, lambda: model.step(frames, state), vit))
    yield (
        "A further frame at 7B shapes",
        (before + after) / 4 + rest / 16,
        (before + after) / 4,
        "s",
    )


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **kwargs or {})


@torch.no_grad()
def operations(_: argparse.Namespace) -> Rows:
    """On tensors without data, where waiting for a value on the host would be an error."""
    with torch.device("meta"):
        model, features = shape_7b(), torch.empty(1, 32, 257, 1408)
    inputs = prompt_7b("meta") | {"frame_times_ms": 1000 * torch.arange(32)[None]}
    model.prompt_encoder.forward = lambda ids, **_: argparse.Namespace(  # It reads its mask.
        last_hidden_state=torch.empty(*ids.shape, 768, device="meta")
    )
    # Else it would pass for an offloaded model, whose inputs stay on the CPU.
    model.__class__ = type("Empty", (HierarQModel,), {"_input_device": torch.device("meta")})
    state = model.start(inputs)
    with mock.patch("torch.autocast"), Operations() as ours:  # Which has no "meta" kind.
        model.step({"frame_features": features}, state)
    with Operations() as plain:
        reference_outputs(model, inputs, features[0])
    yield "Tensor operations a frame at 7B shapes", ours.count / 32, plain.count / 32, ""


def run_streams(how: str, training: bool, frames: int) -> float:
    """Time the paper's banks and both Q-Formers with gates open, from features."""
    model, processor = base(exact=True, **PAPER_BANKS)
    open_gates(model).train(training)
    inputs = {**processor(text=QUESTIONS[0]), "frame_times_ms": 1000 * torch.arange(frames)[None]}
    features = torch.randn(1, frames, 197, 768)

    def job() -> None:
        if how == "reference":
            output = reference_outputs(model, inputs, features[0])["scene"]
        else:
            state = model.step({"frame_features": features}, model.start(inputs))
            output = model._read(state)[0][0].values
        if training:
            output.square().sum().backward()

    with torch.set_grad_enabled(training):
        return seconds(job)


def streams(_: argparse.Namespace) -> Rows:
    times = (run_streams(how, False, 32) for how in ("ours", "reference"))
    yield "The memory and both Q-Formers, 32 frames", next(times), next(times), "s"


def training(_: argparse.Namespace) -> Rows:
    code = "from benchmarks.speed import run_streams; print(run_streams('{}', True, 20))"
    ours, plain = (run_python("-c", code.format(how)) for how in ("ours", "reference"))
    yield "Their forward and backward pass, 20 frames", float(ours.output), float(plain.output), "s"
    yield "Its peak memory", ours.peak_gib, plain.peak_gib, "GiB"


def peer(_: argparse.Namespace) -> Rows:
    row = {"video": clip(120).name, "question": QUESTIONS[0], "answer": "sitting"}
    (table := FOLDER / "peer.jsonl").write_text(json.dumps(row))
    dtype = "bfloat16" if has_native_bfloat16() else "float32"
    run = run_python("-m", "benchmarks.peer", table, "--videos", FOLDER, "--dtype", dtype)
    for name in "hierarq-base", "hierarq-chat":
        cache = FeatureCache(
            load_model(name, "cpu"), load_processor(name), folder=FOLDER / "features"
        )
        ours, theirs = time_asking(cache, 120), json.loads(run.output)["seconds"]
        yield f"{name} on two minutes, against SmolVLM2-500M", ours, theirs, "s"


def decoding(_: argparse.Namespace) -> Rows:
    def ffmpeg(*arguments: object) -> None:
        subprocess.run(["ffmpeg", "-v", "error", *map(str, arguments)], check=True)

    if shutil.which("ffmpeg"):
        part, video = FOLDER / "part.mp4", FOLDER / "1080p.mp4"
        ffmpeg(
            "-i",
            clip(12),
            "-vf",
            "scale=1920:1080,framerate=30,noise=alls=6:allf=t",
            "-frames",
            250,
            "-preset",
            "veryfast",
            part,
        )
        ffmpeg("-stream_loop", 11, "-i", part, "-c", "copy", video)
        for fps in 1, 0.1:
            output = "-vf", f"fps={fps}", "-pix_fmt", "rgb24", "-f", "null", "-"
            theirs = seconds(partial(ffmpeg, "-i", video, *output))
            ours = seconds(partial(deque, read_frames(video, fps), 0))
            yield f"Decoding 100 s of 1080p H.264 at {fps} fps", ours, theirs, "s"


def memory(_: argparse.Namespace) -> Rows:
    """A small random model on frames of the real size: whatever grows shows all the more."""
    write_model(FOLDER / "small", side=224, scene_visual_rule="relevance")
    command = "-m", "hierarq_hf", "ask", "--cache-gb", 0, "--model", FOLDER / "small"
    # 60 frames and 3,600.
    peaks = [run_python(*command, clip(60), QUESTIONS[0], "--fps", x).peak_gib for x in (60, 1)]
    yield "Peak memory for an hour's frames, and a minute's", *peaks, "GiB"


def starting(_: argparse.Namespace) -> Rows:
    Image.fromarray(next(read_frames(clip(2))).image).save(picture := FOLDER / "picture.png")
    commands = (
        ["-m", "hierarq_hf", "ask", "--model", "hierarq-base", "--cache-gb", 0],
        ["-c", STOCK],
    )
    runs = [[run_python(*x, picture, QUESTIONS[0]).seconds for x in commands] for _ in range(2)]
    yield "hierarq ask on a picture, against stock BLIP", *map(min, zip(*runs, strict=True)), "s"


def main() -> None:
    parts = asking, large, streams, operations, training, peer, decoding, memory, starting
    names = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    args = parser.parse_args()
    tf.logging.disable_progress_bar()
    print(machine(), "", "| What | Ours | Baseline | Ratio |", "|---|---|---|---|", sep="\n")
    for name in args.only:
        for what, ours, baseline, unit in names[name](args):
            cells = f"{ours:.3g} {unit}", f"{baseline:.3g} {unit}", f"{ours / baseline:.2f}"
            print(f"| {what} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
