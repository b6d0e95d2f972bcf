"""The paper's model in miniature, on tasks that tell its parts apart, and on longer clips.

A small model first learns a task on clips that fit in its memory, as a real source has learnt from
photographs. Each preset starts from that source, is fine-tuned on clips that overflow the memory,
and is scored on new clips of that length, and of 4 and 16 times it.
"""

import argparse
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from hierarq_hf import HierarQModel
from hierarq_hf.data.recipes import load_recipe
from hierarq_hf.runtime.shared_arguments import add_settings
from hierarq_hf.training.trainable_model import add_adapter
from hierarq_hf.training_settings import Recipe

from .fitting import by_steps, fit
from .miniature_tasks import COLOURS, QUESTIONS, TASKS, THINGS, WORDS, Clips, Task
from .small_model import small_model, small_processor

SLOTS, FRAMES, LENGTHS = 2, 12, (12, 48, 192)
BATCH, RATE, UNSEEN = 32, 1e-3, 300
SOURCE_STEPS, SOURCE_BATCH, SOURCE_RATE = 400, 64, 2e-3
STEPS = {"recall": 1000, "recent-detail": 300}
PRESETS = ["one-qformer", "scene-modulator-only", "full", "learned-relevance"]
# Times that training never saw would confound the test of length.
EVERY_MODEL = {"use_time_encoding": False}
SOURCE = {"use_entity_stream": False, "use_scene_modulator": False, "scene_query_slots": 0}

PROCESSOR = small_processor(WORDS)
PROMPTS = PROCESSOR(text=QUESTIONS, entities=[[thing] for thing in THINGS])
ANSWER_IDS = PROCESSOR.tokenize_answers(COLOURS)[:, 0]


def colour_logits(model: Any, clips: Clips) -> Tensor:
    """Return (clips, colours): as in `hierarq eval`, the labels are ranked."""
    prompts = {name: values[clips.questions] for name, values in PROMPTS.items()}
    return model(**prompts, frame_features=clips.features).logits[:, -1, ANSWER_IDS]


def train(model: Any, next_clips: Callable[[], Clips], steps: int, rate: float) -> None:
    def next_loss(_share: float) -> Tensor:
        clips = next_clips()
        return torch.nn.functional.cross_entropy(colour_logits(model, clips), clips.answers)

    fit(model, next_loss, by_steps(steps), Recipe(learning_rate=rate, lora_learning_rate=rate))


@cache
def source_weights(task: Task, seed: int) -> dict[str, Tensor]:
    """Return a source's weights. As in a conversion, both Q-Formers start from its one."""
    source = small_model(PROCESSOR, SLOTS, seed, **EVERY_MODEL, **SOURCE)
    source.language_model.requires_grad_(True)
    rng = torch.Generator().manual_seed(seed)
    train(source, lambda: task(SOURCE_BATCH, SLOTS + 1, rng), SOURCE_STEPS, SOURCE_RATE)
    weights = source.state_dict()
    return weights | {name.replace("scene_", "entity_"): x for name, x in weights.items()}


def fine_tuned(
    task: Task, preset: str, steps: int, seed: int, changes: Sequence[tuple[str, Any]] = ()
) -> HierarQModel:
    recipe = load_recipe(ablation=preset)
    settings = dict(recipe.config)
    if settings["scene_query_slots"]:  # A preset begins from the paper's 10.
        settings["scene_query_slots"] = SLOTS
    weights = source_weights(task, seed)
    model = small_model(PROCESSOR, SLOTS, seed, **EVERY_MODEL | settings | dict(changes))
    model.load_state_dict(weights, strict=False)
    add_adapter(model, recipe.lora_rank)
    rng = torch.Generator().manual_seed(seed)
    train(model, lambda: task(BATCH, FRAMES, rng), steps, RATE)
    return model


@torch.no_grad()
def accuracy(model: HierarQModel, task: Task, frames: int, count: int = UNSEEN) -> float:
    clips = task(count, frames, torch.Generator().manual_seed(2**31))
    return (colour_logits(model, clips).argmax(1) == clips.answers).float().mean().item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("presets", nargs="*", default=PRESETS, help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, help=f"default: {STEPS}")
    add_settings(parser, "HierarQConfig")
    args = parser.parse_args()
    torch.set_num_threads(1)  # The model is too small to gain from more.
    task, steps = TASKS[args.task], args.steps or STEPS[args.task]
    print("| Accuracy in %, by seed |", *(f"{frames} frames |" for frames in LENGTHS))
    for preset in args.presets:
        models = [fine_tuned(task, preset, steps, seed, args.set) for seed in args.seeds]
        cells = [
            ", ".join(f"{100 * accuracy(model, task, frames):.0f}" for model in models)
            for frames in LENGTHS
        ]
        print(f"| `{preset}` |", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
