"""A recipe: every setting of how data is read, learnt and scored. The benchmarks' are in TOML."""

import argparse
import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import GenerationConfig

from ..families.choosing import FAMILIES_BY_TYPE
from ..video.sampling import check_fps


def _read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


BENCHMARKS = _read_toml(Path(__file__).with_name("benchmarks.toml"))
ABLATIONS = _read_toml(Path(__file__).with_name("ablations.toml"))
NAMES = [name for name in BENCHMARKS if not name.startswith("_")]
# An ablation is one of the paper's model, also where the model's own banks are others.
PAPER_BANKS = {"scene_visual_rule": "merge", "scene_query_slots": 10}
SHORTCUTS = ("fps", "prompt", "epochs", "max_steps", "batch_size", "learning_rate", "seed")


@strict
@dataclass
class Recipe:
    """The defaults suit a few dozen clips on a laptop. docs/training.md describes each setting."""

    name: str = ""
    homepage: str = ""  # Where a benchmark's videos and splits come from.
    annotations: dict[str, Any] = field(default_factory=dict)  # How a benchmark's files are read.
    task: str = ""
    prompt: str | None = None
    skip_missing: bool = False

    fps: float | int | None = None
    num_frames: int | None = None
    folder_fps: float | int = 10  # Of folders of frames, with `num_frames`.
    typical_frames: int = 3
    jitter: bool = False
    augment: bool = False

    rank: bool = True
    generation: dict[str, Any] = field(default_factory=dict)  # Arguments of `generate`.
    metric: Literal["exact", "first_word", "coco", "judge"] = "exact"

    epochs: int | None = None
    max_steps: int | None = None
    batch_size: int = 4
    micro_batch_size: int = 4
    learning_rate: float = 5e-5
    lora_learning_rate: float = 5e-4
    lora_rank: int = 32
    weight_decay: float | int = 0.05
    max_grad_norm: float | int | None = 1.0
    schedule: Literal["cosine", "constant", "ma-lmm"] = "cosine"
    warmup_steps: int = 5
    checkpointing: bool = True
    eval_steps: int | None = None
    save_steps: int = 100
    workers: int = 0
    seed: int = 0

    config: dict[str, Any] = field(default_factory=dict)  # Values of the model's config.

    def validate_ranges(self) -> None:
        check_fps(self.fps)
        if unknown := (generation := GenerationConfig()).update(**self.generation):
            raise ValueError(f"generate has no argument called {', '.join(unknown)}.")
        generation.validate(strict=True)  # Else it would fail on being saved, after the training.
        counts = "num_frames", "typical_frames", "epochs", "max_steps", "batch_size"
        for name in *counts, "micro_batch_size", "eval_steps", "save_steps", "learning_rate":
            if (value := getattr(self, name)) is not None and value <= 0:
                raise ValueError(f"{name} is {value}; it must be above 0.")


def _named(name: str) -> dict[str, Any]:
    """Return a benchmark's settings or a TOML file's, over those of the one it `extends`."""
    if name in BENCHMARKS:
        values = dict(BENCHMARKS[name])
    elif os.path.isfile(name):
        values = _read_toml(Path(name))
    else:
        raise ValueError(
            f"No recipe is called {name!r}. Give a TOML file, or one of {', '.join(NAMES)}."
        )
    base = _named(values.pop("extends")) if "extends" in values else {}
    tables = {k: base.get(k, {}) | v for k, v in values.items() if isinstance(v, dict)}
    return base | values | tables


def load_recipe(
    name: str | None = None, ablation: str | None = None, changes: Iterable[tuple[str, Any]] = ()
) -> Recipe:
    """Return a recipe. A change may set the recipe, the model's config, or `generation.NAME`."""
    values = {**_named(name), "name": Path(name).stem} if name else {}
    if ablation and ablation not in ABLATIONS:
        raise ValueError(f"No ablation is called {ablation!r}. There are {', '.join(ABLATIONS)}.")
    own = {x.name for x in fields(Recipe)}
    model = {x.name for family in FAMILIES_BY_TYPE.values() for x in fields(family.config_class)}
    result: dict[str, Any] = {"config": {}, "generation": {}}
    preset = PAPER_BANKS | ABLATIONS[ablation] if ablation else {}
    for key, value in *values.items(), *preset.items(), *changes:
        if key in own:
            result[key] = dict(value) if isinstance(value, dict) else value
        elif key in model:
            result["config"][key] = value
        elif key.startswith("generation."):
            result["generation"][key.removeprefix("generation.")] = value
        else:
            hint = "".join(f" Did you mean {x}?" for x in get_close_matches(key, own | model, 1))
            raise ValueError(f"There is no setting called {key!r}.{hint}")
        if key == "fps":  # A rate takes the place of an earlier number of frames.
            result["num_frames"] = None
    if result["generation"].get("num_beams", 1) == 1:  # A benchmark's, once its beams are set to 1.
        result["generation"].pop("length_penalty", None)
    return Recipe(**result)


def recipe_from(args: argparse.Namespace) -> Recipe:
    given = [
        (name, value) for name in SHORTCUTS if (value := getattr(args, name, None)) is not None
    ]
    return load_recipe(args.recipe, args.ablation, [*given, *args.set])
