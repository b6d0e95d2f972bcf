"""The speed table's rows about `hierarq-chat`, loaded as the commands load it."""

import json
from collections import deque
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
import transformers as tf

from hierarq_hf import ServerProcessor, read_frames
from hierarq_hf.archive.indexing import Indexer
from hierarq_hf.asking.conversation import Conversation
from hierarq_hf.asking.many_questions import Reading, answer_from_chunks
from hierarq_hf.chat.loading import GLANCER
from hierarq_hf.chat.record import glances
from hierarq_hf.chat.record.pictures import HeldFrames
from hierarq_hf.families.chat import SHORTCUTS
from hierarq_hf.hub.checkpoint_files import ALIASES
from hierarq_hf.runtime.loading import load_model, load_processor, load_server_model
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip
from tests.remote.stand_in import StandIn

from ..measure import Cost, Row, Rows, cost_of, run_hierarq, run_python
from . import footage

QUESTIONS = [
    "What color is the motorcycle?",
    "What color are the cat's eyes?",
    "What is in the cup?",
    "What color is the astronaut's suit?",
    "Is there a rocket?",
    "When do the coins appear?",
    "What is on the tripod?",
    "What color is the saucer?",
    "Is there a giraffe?",
    "Which comes first, the cat or the rocket?",
]
FOLLOW_UP = "Where is it parked?"
STOCK = f"""
import sys, transformers as tf
name = "{ALIASES["hierarq-chat"]}"
processor = tf.AutoProcessor.from_pretrained(name)
model = tf.AutoModelForImageTextToText.from_pretrained(name, dtype=sys.argv[3])
content = [dict(type="image", path=sys.argv[1]), dict(type="text", text=sys.argv[2])]
inputs = processor.apply_chat_template(
    [dict(role="user", content=content)],
    add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt",
)
print(processor.decode(model.generate(**inputs.to(model.dtype), max_new_tokens=256)[0]))
"""


@cache
def loaded(dtype: str | None = None) -> FeatureCache:
    """In any precision, it takes the shortcuts that it would if that were the machine's own."""
    model = load_model("hierarq-chat", "cpu", dtype, **SHORTCUTS)
    features = FeatureCache(model, load_processor("hierarq-chat"), folder=footage.CACHE)
    asking(features, footage.still(), QUESTIONS[:1])  # Warm up.
    return features


def asking(features: FeatureCache, video: Path, questions: list[str], fresh: bool = True) -> Cost:
    """Time what `hierarq ask` does once the model is loaded."""
    if fresh:
        features.shelf.database.clear()
    chunks = features.chunks(Clip(video))
    return cost_of(answer_from_chunks, features.model, features.processor, chunks, questions)


def reading_a_frame(video: Path) -> Cost:
    """Time decoding, glancing, storing and remembering, for each frame of a new video."""
    features = loaded()
    features.shelf.database.clear()
    reading = Reading.begin(features.model, features.processor, QUESTIONS[:1])
    cost = cost_of(reading.after_all, features.chunks(Clip(video)))
    return cost.per(sum(x["frame_times_ms"].shape[1] for x in features.chunks(Clip(video))))


def at_full_size() -> Any:
    """Within this block, the model glances as `index`, `search`, `find` and `watch` do."""
    return mock.patch.object(loaded().model.config, "glance_size", None)


def precision(features: FeatureCache) -> str:
    return str(features.model.dtype).removeprefix("torch.")


def two_minutes(dtype: str | None = None) -> Rows:
    features, video = loaded(dtype), footage.moving()
    table, dtype = footage.FOLDER / "peer.jsonl", precision(features)
    table.write_text(json.dumps({"video": video.name, "question": QUESTIONS[0]}))
    options = "--videos", footage.FOLDER, "--dtype", dtype, "--sentences"
    peer = run_python("-m", "benchmarks.chat.peer", table, *options)
    answering = Cost(*(json.loads(peer.output)[x] for x in ("seconds", "cpu_seconds")))
    what = f"An answer about two minutes, every second seen, models loaded, in {dtype}"
    yield Row(what, "the VLM", asking(features, video, QUESTIONS[:1]), answering, 1 / 8)
    settings = [f"--set={name}={value}" for name, value in SHORTCUTS.items()]
    run = run_hierarq("ask", video, QUESTIONS[0], "--dtype", dtype, *settings)
    what = "The same with `hierarq ask`, from start to exit"
    yield Row(what, "the VLM, from start to exit", run.cost, peer.cost, 1 / 4)


def float32() -> Rows:
    if loaded().model.dtype != torch.float32:
        yield from two_minutes("float32")


@torch.no_grad()
def frames() -> Rows:
    siglip = loaded().model.glancer
    stock = partial(siglip.vision_model, torch.randn(16, 3, 224, 224, dtype=siglip.dtype))
    stock()  # Warm up.
    video = footage.moving()
    before, moving, after = cost_of(stock), reading_a_frame(video), cost_of(stock)
    baseline = "stock SigLIP 2 at 224 px, same dtype"
    theirs = (before + after).per(32)
    yield Row("A further frame of moving footage, in `ask`", baseline, moving, theirs, 0.55)
    with at_full_size():
        full = reading_a_frame(footage.moving(16))
    yield Row("The same in `index`, which glances at 224 px", "the same", full, theirs, 0.55)
    for what, video in ("slides", footage.slides()), ("an idle camera", footage.idle_camera()):
        hour, moving_hour = (x.per(1 / 3600) for x in (reading_a_frame(video), moving))
        yield Row(f"An hour of {what} †", "an hour of moving footage †", hour, moving_hour, 0.15)


def indexing() -> Rows:
    features, video = loaded(), footage.full_hd()
    decoding = cost_of(deque, read_frames(video), 0)
    held = HeldFrames(tuple(read_frames(video)))
    with at_full_size():
        glancing = cost_of(features.model.with_features, {"video_sources": [held]})
        both = cost_of(deque, Indexer(features, [Clip(video)], None).each(), 0)
    hour, alone = (x.per(len(held.held) / 3600) for x in (both, decoding + glancing))
    baseline = "its decoding plus its glances, each alone †"
    yield Row("Indexing an hour of 1080p H.264 †", baseline, hour, alone, 1.1)


def indexed_minute_and_hour() -> tuple[Path, Path]:
    features, minute = loaded(), footage.moving(60)
    hour, known, glance_at = footage.looped(minute, 60), {}, glances.glance_at

    def glance_once(glancer: Any, shrunk: list[Any], device: Any) -> torch.Tensor:
        """The hour repeats the minute, so it can be indexed in little more than its decoding."""
        if new := {x.image.tobytes(): x for x in shrunk if x.image.tobytes() not in known}:
            known.update(zip(new, glance_at(glancer, list(new.values()), device), strict=True))
        return torch.stack([known[x.image.tobytes()] for x in shrunk])

    with mock.patch.object(glances, "glance_at", glance_once):
        deque(Indexer(features, [Clip(minute), Clip(hour)], None).each(), 0)
    return minute, hour


def later_question() -> Rows:
    features, (minute, hour) = loaded(), indexed_minute_and_hour()
    costs = [
        asking(features, video, [question], fresh=False)
        for question in QUESTIONS[:3]
        for video in (hour, minute)
    ]
    means = (sum(costs[first::2], Cost()).per(3) for first in (0, 1))
    yield Row("A later question about an indexed hour", "one about an indexed minute", *means, 1.5)


def server_question() -> Rows:
    features, (_, hour) = loaded(), indexed_minute_and_hour()
    ours = theirs = Cost()
    with StandIn("Red.") as server:
        model = load_server_model(server.url, "stand-in", "cpu", **SHORTCUTS)
        remote = FeatureCache(model, ServerProcessor(), folder=footage.CACHE)
        asking(remote, hour, QUESTIONS[-1:], fresh=False)  # Warm up.
        for question in QUESTIONS[:6]:
            ours += asking(remote, hour, [question], fresh=False)
            theirs += asking(features, hour, [question], fresh=False)
    what = "A later question about an indexed hour, with a server that answers at once"
    yield Row(what, "with the default model", ours.per(6), theirs.per(6), 1 / 3)


def follow_up() -> Rows:
    def first_and_second() -> list[Cost]:
        conversation = Conversation(loaded(), Clip(footage.moving()))
        conversation.read()
        return [cost_of(conversation.ask, x, max_new_tokens=1) for x in (QUESTIONS[0], FOLLOW_UP)]

    model, baseline = loaded().model, "the first, with the video already read"
    state, score = model.start(loaded().processor(text=QUESTIONS[0])), model.score_frames
    # Both questions get the first one's scores, and so its pictures.
    with mock.patch.object(model, "score_frames", lambda glances, _: score(glances, state)):
        first, second = first_and_second()
    yield Row(
        "A follow-up about the same pictures, to its first word", baseline, second, first, 0.35
    )
    first, second = first_and_second()
    yield Row("A follow-up that chooses its own pictures", "the same", second, first)


def ten_questions() -> Rows:
    ten, one = (asking(loaded(), footage.moving(), QUESTIONS[:count]) for count in (10, 1))
    yield Row("Ten questions about two minutes", "one", ten, one, 4)


def chat_start() -> Rows:
    arguments = footage.still(), QUESTIONS[1]
    ours, stock = (
        run_hierarq("ask", *arguments),
        run_python("-c", STOCK, *arguments, precision(loaded())),
    )
    what = "`hierarq ask` on one picture, from start to exit"
    yield Row(what, "loading and asking the stock VLM", ours.cost, stock.cost, 1.2)


@torch.no_grad()
def gpu() -> Rows:
    what, baseline = "With a GPU: a glance, decoding aside", "stock SigLIP 2 at its best batch size"
    if not torch.cuda.is_available():
        yield Row(what, baseline, target=1 / 1.5, skipped="not run: there is no GPU")
        return
    model, held = load_model("hierarq-chat", "cuda"), tuple(read_frames(footage.moving(), 4))
    images = tf.AutoImageProcessor.from_pretrained(GLANCER)

    def stock(size: int) -> None:
        for first in range(0, len(held), size):
            batch = [frame.image for frame in held[first : first + size]]
            pixels = images(batch, return_tensors="pt")["pixel_values"]
            model.glancer.vision_model(pixels.to(model.device, model.dtype)).pooler_output.cpu()

    ours = partial(model.with_features, {"video_sources": [HeldFrames(held)]})
    # Each runs twice, since the first warms up. Both wait for their results to reach the CPU.
    best = min(cost_of(stock, size) for size in (16, 64, 256) * 2)
    glancing = min(cost_of(ours) for _ in range(2))
    yield Row(what, baseline, glancing.per(len(held)), best.per(len(held)), 1 / 1.5)
