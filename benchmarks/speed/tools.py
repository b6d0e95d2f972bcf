"""The other ways to use `hierarq-chat`, once it is loaded: a large job beside a small one."""

import json
from collections import deque
from unittest import mock

import transformers as tf
from huggingface_hub import constants

from hierarq_hf import Archive, read_frames, watch_for
from hierarq_hf.asking.chapters import chapters_in_chunks
from hierarq_hf.chat.read.chat_template import message
from hierarq_hf.data.evaluation import cached_clips, predict
from hierarq_hf.data.rows import fill_in, load_rows
from hierarq_hf.training_settings import Recipe
from hierarq_hf.video.reading import Clip

from ..measure import Cost, Row, Rows, cost_of
from . import footage
from .chat import QUESTIONS, at_full_size, indexed_minute_and_hour, loaded


def archive() -> Rows:
    features, (minute, hour) = loaded(), indexed_minute_and_hour()
    model, processor = features.model, features.processor
    jobs = {
        "chapters": lambda x: chapters_in_chunks(model, processor, features.chunks(Clip(x))),
        "search": lambda x: Archive(model, x).search("a motorcycle"),
        "find": lambda x: Archive(model, x).find("a motorcycle"),
    }
    for name, job in jobs.items():
        with mock.patch.object(constants, "HF_HOME", str(footage.FOLDER)):
            large, small = cost_of(job, hour), cost_of(job, minute)
        yield Row(f"`{name}` in an indexed hour", "in an indexed minute", large, small)


def watching() -> Rows:
    def cost(seconds: int) -> Cost:
        frames = read_frames(footage.idle_camera(), end=seconds)
        return cost_of(deque, watch_for(model, loaded().processor, frames, ["a cat"]), 0)

    model = loaded().model
    with at_full_size():
        yield Row("`watch --for` on 100 s of the idle camera", "on 10 s", cost(100), cost(10))


def batches() -> Rows:
    features, video = loaded(), footage.moving(16)
    model, processor = features.model, features.processor
    pipeline = tf.pipeline("image-text-to-text", model, processor=processor, device=model.device)

    def evaluate(questions: list[str]) -> None:
        features.shelf.database.clear()
        cells = [{"video": str(video), "question": x, "answer": "red"} for x in questions]
        (table := footage.FOLDER / "table.jsonl").write_text("\n".join(map(json.dumps, cells)))
        rows, _ = load_rows(str(table), None, Recipe(), processor, training=False)
        rows = fill_in(rows, processor, Recipe())
        predict(model, processor, rows, Recipe(), cached_clips(features, Recipe()))

    def pipe(questions: list[str]) -> None:
        chats = [[message("user", {"type": "video", "path": str(video)}, x)] for x in questions]
        pipeline(text=chats, batch_size=len(chats))

    def generate(questions: list[str]) -> None:
        model.generate(**processor(videos=[video] * len(questions), text=questions))

    for name, job in ("`eval`", evaluate), ("The pipeline", pipe), ("Batched `generate`", generate):
        four, one = (cost_of(job, QUESTIONS[:count]) for count in (4, 1))
        yield Row(f"{name}: four questions about a new clip of 16 s", "one", four, one)
