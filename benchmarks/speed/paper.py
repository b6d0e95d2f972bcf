"""The speed table's rows about the paper's family, and about decoding."""

import argparse
import shutil
import subprocess
from collections import deque
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers as tf
from torch.utils._python_dispatch import TorchDispatchMode

from hierarq_hf import HierarQConfig, HierarQModel, HierarQProcessor, read_frames
from hierarq_hf.asking.demo_clip import write_demo_clip
from hierarq_hf.asking.many_questions import answer_from_chunks
from hierarq_hf.data.recipes import PAPER_BANKS
from hierarq_hf.qformer.layers import Gate
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip
from tests.reference import reference_outputs

from ..measure import Cost, Row, Rows, cost_of, run_hierarq, run_python
from ..paper.ablations import write_model
from .footage import FOLDER, full_hd, still

BLIP = "Salesforce/blip-vqa-base"
REFERENCE = "`tests/reference.py`"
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


def time_asking(cache: FeatureCache, length: int, questions: int = 1, fresh: bool = True) -> Cost:
    """Time what `hierarq ask` does once the model is loaded."""
    if fresh:
        cache.shelf.database.clear()
    chunks = cache.chunks(Clip(clip(length)))
    asked = QUESTIONS[:questions]
    return cost_of(answer_from_chunks, cache.model, cache.processor, chunks, asked)


@torch.no_grad()
def asking() -> Rows:
    vit = tf.BlipForQuestionAnswering.from_pretrained(BLIP).vision_model
    stock = partial(vit, torch.randn(16, 3, 224, 224), interpolate_pos_encoding=True)
    cache = FeatureCache(*base(), folder=FOLDER / "features")
    for gates in "closed", "open":
        if gates == "open":
            open_gates(cache.model)
        stock(), time_asking(cache, 16)  # Warm up.
        before, short = cost_of(stock), time_asking(cache, 16)
        long, after = time_asking(cache, 48), cost_of(stock)
        frame, theirs = (long - short).per(32), (before + after).per(32)
        yield Row(f"A further frame, gates {gates}", "stock BLIP's float32 ViT", frame, theirs)
        later = time_asking(cache, 48, fresh=False)
        yield Row(f"A later question on 48 frames, gates {gates}", "the first", later, long)
        ten = time_asking(cache, 16, 10)
        yield Row(f"Ten questions on 16 frames, gates {gates}", "one", ten, short)


def shape_7b() -> HierarQModel:
    """Random weights. The language model is tiny, because no frame reaches it."""
    text = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    return open_gates(HierarQModel(HierarQConfig(text_config=text)).eval())


def prompt_7b(device: str) -> dict[str, torch.Tensor]:
    inputs = HierarQProcessor.from_pretrained("hierarq-base")(text=QUESTIONS[0])
    return dict(inputs.to(device))


@torch.no_grad()
def large() -> Rows:
    model, frames = shape_7b(), {"frame_features": torch.randn(1, 16, 257, 1408)}
    state = model.step(frames, model.start(prompt_7b("cpu")))
    vit = partial(model.get_frame_features, torch.zeros(1, 2, 3, 224, 224, dtype=torch.uint8))
    before, rest, after = map(cost_of, (vit, lambda: model.step(frames, state), vit))
    alone = (before + after).per(4)
    what = "A further frame at 7B shapes, random float32 weights, gates open"
    yield Row(what, "its ViT", alone + rest.per(16), alone, 1.1)


class Operations(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += not function.is_view
        return function(*args, **kwargs or {})


@torch.no_grad()
def operations() -> Rows:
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
    counts = ours.count / 32, plain.count / 32
    yield Row("Their tensor operations a frame, at 7B shapes", REFERENCE, *counts, unit="")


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
        return cost_of(job).wall


def streams() -> Rows:
    times = (run_streams(how, False, 32) for how in ("ours", "reference"))
    yield Row("The paper's banks and both Q-Formers, 32 frames", REFERENCE, *times)


def training() -> Rows:
    code = "from benchmarks.speed.paper import run_streams; print(run_streams('{}', True, 20))"
    ours, plain = (run_python("-c", code.format(how)) for how in ("ours", "reference"))
    times = float(ours.output), float(plain.output)
    yield Row("Their forward and backward pass, 20 frames", REFERENCE, *times)
    yield Row("Its peak memory", REFERENCE, ours.peak_gib, plain.peak_gib, unit="GiB")


def decoding() -> Rows:
    for fps in 1, 0.1:
        what, baseline = f"Decoding 1080p H.264 at {fps} fps", "`ffmpeg -vf fps=...`"
        if not shutil.which("ffmpeg"):
            yield Row(what, baseline, skipped="not run: there is no ffmpeg")
            continue
        output = "-vf", f"fps={fps}", "-pix_fmt", "rgb24", "-f", "null", "-"
        theirs = cost_of(subprocess.check_call, ["ffmpeg", "-v", "error", "-i", full_hd(), *output])
        yield Row(what, baseline, cost_of(deque, read_frames(full_hd(), fps), 0).wall, theirs.wall)


def memory() -> Rows:
    """A small random model on frames of the real size: whatever grows shows all the more."""
    write_model(FOLDER / "small", side=224, scene_visual_rule="relevance")
    command = "-m", "hierarq_hf", "ask", "--cache-gb", 0, "--model", FOLDER / "small"
    # 60 frames and 3,600.
    peaks = [run_python(*command, clip(60), QUESTIONS[0], "--fps", x).peak_gib for x in (60, 1)]
    yield Row("Peak memory of `hierarq ask` for 3,600 frames", "for 60", *peaks, unit="GiB")


def base_start() -> Rows:
    arguments = still(), QUESTIONS[0]
    ours = partial(run_hierarq, "ask", "--model", "hierarq-base", *arguments)
    stock = partial(run_python, "-c", STOCK, *arguments)
    runs = [(ours().cost, stock().cost) for _ in range(2)]
    best = map(min, zip(*runs, strict=True))
    yield Row("The same with `hierarq-base`", "loading and asking stock BLIP", *best, 1.2)
