"""The paper's ablation on real pictures: one form of hierarq-small learns an order of topics.

Each form gets the same CPU time, the same lessons, and LoRA.
"""

import argparse
import json
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from hierarq_hf.data.metrics import wilson_interval
from hierarq_hf.qformer.alignment import word_ids_of
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.runtime.shared_arguments import add_settings
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.tables.reading import read_table
from hierarq_hf.training.trainable_model import add_adapter
from hierarq_hf.training_settings import ALIGNING_RATE, FOR_NEW_WEIGHTS, Recipe

from .fitting import by_cpu_seconds, fit
from .joined_videos import ENDS, NEIGHBOURS, Clips, Example, Shape, make_example, read_clips

FORMS = {
    "ma-lmm": {"use_entity_stream": False, "use_scene_modulator": False},
    "full": {},
    "learned-relevance": {"learned_relevance": True},
}
# The same for every form. With the default sizes, 40 frames would leave time for few examples.
SIZES = {"num_query_tokens": 4, "modulator_layers": 1, "patch_grid": 0}
# While it aligns: each shape, until that share of the stage. An order is learnt from fewer parts
# first, and the same video costs less with fewer frames.
LESSONS = {
    0.03: Shape(1, 1),
    0.12: Shape(2, 1),
    0.35: Shape(3, 1),
    0.55: Shape(4, 1),
    0.7: Shape(4, 4),
    1.0: Shape(4, 10),
}
ALIGNING_SHARE = 0.85  # Of the time.
FRAMES_A_STEP, LEAST_BATCH, MOST_BATCH = 256, 8, 32
TESTS = {
    "40 frames": Shape(4, 10),
    "160 frames, longer parts": Shape(4, 40),
    "160 frames, more parts": Shape(16, 10),
}
SCORED_AT_ONCE = 10


def inputs_of(processor: Any, examples: Sequence[Example]) -> dict[str, Any]:
    questions, answers = [x.question for x in examples], [x.answer for x in examples]
    return {
        **processor(text=questions, text_target=answers),
        "frame_features": torch.stack([x.features for x in examples]),
        "frame_times_ms": torch.stack([x.times_ms for x in examples]),
    }


def train(model: Any, processor: Any, clips: Clips, minutes: float) -> int:
    """Align, and then learn through the language model, as the trainer does. Count the examples."""
    rng, losses, batch_sizes = random.Random(0), [], []

    def loss_on(shape: Shape, **options: Any) -> Tensor:
        size = min(max(FRAMES_A_STEP // (shape.parts * shape.frames), LEAST_BATCH), MOST_BATCH)
        batch_sizes.append(size)
        kinds = [*ENDS, *NEIGHBOURS] if shape.parts > 1 else [*ENDS]
        examples = [make_example(clips, shape, rng.choice(kinds), rng) for _ in range(size)]
        loss = model(**inputs_of(processor, examples), **options).loss
        losses.append(loss.item())
        if len(losses) % 100 == 0:
            print(f"Step {len(losses)}, {shape}: loss {fmean(losses[-100:]):.3f}", flush=True)
        return loss

    def aligning_loss(share: float) -> Tensor:
        shape = next(shape for until, shape in LESSONS.items() if share < until)
        return loss_on(shape, align_with=word_ids_of(processor.tokenizer, clips))

    recipe = Recipe(**FOR_NEW_WEIGHTS)
    add_adapter(model, recipe.lora_rank)
    torch.manual_seed(0)
    faster = replace(recipe, learning_rate=ALIGNING_RATE * recipe.learning_rate)
    fit(model, aligning_loss, by_cpu_seconds(60 * minutes * ALIGNING_SHARE), faster)
    rest = by_cpu_seconds(60 * minutes * (1 - ALIGNING_SHARE))
    fit(model, lambda _: loss_on(TESTS["40 frames"]), rest, recipe)
    return sum(batch_sizes)


@torch.no_grad()
def are_right(model: Any, processor: Any, examples: list[Example]) -> list[bool]:
    """Whether the answer, written greedily, would be the topic and no more."""
    right = []
    for first in range(0, len(examples), SCORED_AT_ONCE):
        inputs = inputs_of(processor, examples[first : first + SCORED_AT_ONCE])
        said, labels = model(**inputs).logits.argmax(2), inputs["labels"]
        right += ((said == labels) | (labels < 0)).all(1).tolist()
    return right


def questions_to_score(clips: Clips, count: int) -> dict[str, list[Example]]:
    """They are the same for every form."""
    rng = random.Random(1)

    def made(shape: Shape, kinds: list[str]) -> list[Example]:
        return [make_example(clips, shape, kinds[n % len(kinds)], rng) for n in range(count)]

    tests = {name: made(shape, [*NEIGHBOURS]) for name, shape in TESTS.items()}
    withheld = [x._replace(features=torch.zeros_like(x.features)) for x in tests["40 frames"]]
    first_or_last = made(TESTS["40 frames"], [*ENDS])
    return tests | {"40 frames, withheld": withheld, "40 frames, first or last": first_or_last}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("train", help="a table of short clips, with a topic as the label of each")
    parser.add_argument("eval", help="the same, of other clips: 8 or more of each topic")
    parser.add_argument("--videos")
    parser.add_argument("--minutes", type=float, default=15, help="of CPU time, for training")
    parser.add_argument("--questions", type=int, default=150, help="in each test")
    parser.add_argument("--feature-cache", type=Path)
    parser.add_argument("--scores", type=Path, help="write each question's, to compare in pairs")
    add_settings(parser, "HierarQConfig")
    args = parser.parse_args()

    processor = load_processor("hierarq-small")
    model = load_model(
        "hierarq-small", "cpu", "float32", **SIZES | FORMS[args.form] | dict(args.set)
    )
    cache = FeatureCache(model, processor, folder=args.feature_cache)
    known, unseen = (read_clips(cache, read_table(x, args.videos)) for x in (args.train, args.eval))
    print(f"It saw {train(model, processor, known, args.minutes)} examples.")

    scores = {}
    for name, examples in questions_to_score(unseen, args.questions).items():
        right = scores[name] = are_right(model, processor, examples)
        low, high = wilson_interval(fmean(right), len(right))
        print(f"{name}: {fmean(right):.1%} ({low:.1%} to {high:.1%})", flush=True)
    if args.scores:
        args.scores.write_text(json.dumps(scores))


if __name__ == "__main__":
    main()
