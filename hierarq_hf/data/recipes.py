"""Making a `Recipe` from a benchmark or a TOML file, an ablation, and the user's changes."""

import argparse
import os
import tomllib
from collections.abc import Iterable
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..families.choosing import FAMILIES_BY_TYPE
from ..training_settings import Recipe


def _read_toml(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


BENCHMARKS = _read_toml(Path(__file__).with_name("benchmarks.toml"))
ABLATIONS = _read_toml(Path(__file__).with_name("ablations.toml"))
NAMES = [name for name in BENCHMARKS if not name.startswith("_")]
# An ablation is one of the paper's model, also where the model's own banks are others.
PAPER_BANKS = {"scene_visual_rule": "merge", "scene_query_slots": 10}
SHORTCUTS = ("fps", "prompt", "epochs", "max_steps", "batch_size", "learning_rate", "seed")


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
    name: str | None = None,
    ablation: str | None = None,
    changes: Iterable[tuple[str, Any]] = (),
    defaults: dict[str, Any] | None = None,
) -> Recipe:
    """Return a recipe. A change may set the recipe, the model's config, or `generation.NAME`.

    `defaults` are a model's own. They hold where nothing else has a say.
    """
    values = {**(defaults or {}), **({**_named(name), "name": Path(name).stem} if name else {})}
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


def recipe_from(args: argparse.Namespace, defaults: dict[str, Any] | None = None) -> Recipe:
    given = [
        (name, value) for name in SHORTCUTS if (value := getattr(args, name, None)) is not None
    ]
    return load_recipe(args.recipe, args.ablation, [*given, *args.set], defaults)
