"""What a run of the paper's family chooses, where the user has not: its parts and its precision."""

import argparse
import re
from statistics import median
from typing import Any

import torch
from transformers.modeling_utils import load_state_dict

from ..families.choosing import family_for
from ..hub.checkpoint_files import base_of
from ..qformer.source_weights import list_tensors
from ..runtime.devices import pick_dtype
from ..runtime.errors import reading_weights
from ..runtime.loading import load_config
from .task import Task

FIRST_WITH_CHOICES = 4  # A version of the state.
# The gates through which the scene Q-Former hears the entity stream. No source has any.
HIERARCHY_GATE = re.compile(r"\.hierarchy\.\w+\.output\.")
EXPLANATIONS = {
    "use_entity_stream": "The entity stream is left out, since a typical clip fits in the "
    "long-term memory. --set use_entity_stream=true keeps it.",
}


def choose_settings(args: argparse.Namespace, task: Task) -> dict[str, Any]:
    """Return config values that suit the task's clips. None is one that the user has set."""
    config, given = load_config(args.model), task.recipe.config
    if not family_for(config).trained_parts:  # With LoRA alone, there is nothing to choose.
        return {}
    config.update(given)

    chosen: dict[str, Any] = {"untrained_ids": None} if config.untrained_ids else {}
    # It makes training from BLIP about three times as quick, at the same accuracy. InstructBLIP,
    # which has learnt queries, always trains as the paper's model.
    may_depart = not (config.num_query_tokens or _names_a_method(args))
    clips_fit = _typical_frames(task) <= config.scene_visual_slots
    if may_depart and clips_fit and _can_spare_entity_stream(args.model, config, given):
        chosen["use_entity_stream"] = False

    if config.learned_relevance and config.uses_relevance and "short_video_margin" not in given:
        chosen["short_video_margin"] = 0  # Within the margin, scores would get no gradient.
    return chosen


def encoder_dtype(args: argparse.Namespace, model: Any) -> torch.dtype | None:
    """The frozen encoder may run as in the commands. Training itself needs the exact precision."""
    return None if args.dtype or _names_a_method(args) else pick_dtype(model.config, model.device)


def explain(chosen: dict[str, Any]) -> list[str]:
    return [text for name, text in EXPLANATIONS.items() if name in chosen]


def _names_a_method(args: argparse.Namespace) -> bool:
    """A recipe or an ablation is trained as it is written, so that its scores are comparable."""
    return bool(args.recipe or args.ablation)


def _typical_frames(task: Task) -> int:
    if task.recipe.num_frames:
        return task.recipe.num_frames
    seconds = median(row.seconds or 0 for row in task.train)
    return round(seconds * (task.processor.fps or 1))


def _can_spare_entity_stream(name: str, config: Any, given: dict[str, Any]) -> bool:
    """Whether the user has said nothing of it, and the model answers the same without it."""
    if not config.has_hierarchy or any("entity" in key or key == "fusion" for key in given):
        return False
    with reading_weights(name):
        gates = [x for x in list_tensors(base_of(name, {}), {}) if HIERARCHY_GATE.search(x.key)]
        files = {file: load_state_dict(file) for file in {gate.file for gate in gates}}
        return not any(files[gate.file][gate.key].any() for gate in gates)
