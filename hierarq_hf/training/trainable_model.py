"""What is trained: LoRA in the language model and, in the paper's family, the parts before it."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import peft
import torch
from accelerate import DistributedType
from accelerate.utils import set_seed
from torch.distributed.fsdp import FSDPModule

from ..families.choosing import family_for, family_of
from ..questions.tidying import tidy
from ..runtime.loading import load_model
from .chosen_settings import FIRST_WITH_CHOICES, choose_settings, encoder_dtype, explain
from .task import Task


def model_settings(task: Task, run: Any) -> dict[str, Any]:
    """Return the config values that the model is trained, and then saved, with."""
    return family_for(task.processor).tuned_settings(run.config) | task.recipe.config


def add_adapter(model: Any, rank: int) -> Any:
    """Wrap the whole model, so that the adapter holds every trained tensor."""
    family = family_of(model, None)
    parts = [name for name in family.trained_parts if getattr(model, name) is not None]
    if not (rank or parts):
        raise ValueError("lora_rank is 0, but LoRA is all that this model trains.")
    for name in parts:
        getattr(model, name).float()  # Half precision would round small updates away.
    unread = {
        name
        for name, x in model.named_parameters()
        if not x.requires_grad and name.startswith(family.trained_parts)
    }
    config = peft.LoraConfig(
        r=rank or 1,
        lora_alpha=rank or 1,
        target_modules=family.lora_targets(),
        modules_to_save=parts or None,
    )
    tuned = peft.get_peft_model(model, config)
    for name, tensor in model.named_parameters():
        # Without LoRA there is one all the same, which stays at zero: peft can't do without.
        if name.replace(".modules_to_save.default", "") in unread or not rank and "lora_" in name:
            tensor.requires_grad_(False)
    for name in parts:
        _train_in_place(getattr(model, name))
    return tuned


def _train_in_place(wrapper: Any) -> None:
    """Free peft's copy of a trained part, which only serves to switch the adapter off."""
    copies = wrapper.modules_to_save["default"].parameters()
    for copied, original in zip(copies, wrapper.original_module.parameters(), strict=True):
        copied.data = original.data


def load_for_training(args: argparse.Namespace, task: Task, run: Any) -> Any:
    recipe, accelerator = task.recipe, run.accelerator
    # FSDP shards the model on its way to the GPUs.
    sharded = accelerator.distributed_type == DistributedType.FSDP and not args.quantize
    device = "cpu" if sharded else str(accelerator.device)
    if not run.record["step"]:
        run.record["chosen"] = choose_settings(args, task)
        for line in explain(run.record["chosen"]):
            accelerator.print(line, file=sys.stderr)
    set_seed(recipe.seed)
    # Without probes nothing would call the scorer's copy. The export takes one all the same.
    questions = {tidy(row.question) for row in task.train + task.eval}
    has_probes = family_for(task.processor).needs_scorer(task.processor, questions)
    settings = {"exact": True, "copy_scorer": has_probes} | model_settings(task, run)
    model = load_model(args.model, device, args.dtype, args.quantize, **settings)
    if getattr(model, "peft_config", None):
        raise ValueError(f"{args.model} is an adapter. Give --model the full checkpoint.")
    family = family_of(model, task.processor)
    if accelerator.distributed_type == DistributedType.FSDP and (
        what := family.cannot_be_sharded()
    ):
        raise ValueError(f"FSDP can't shard {what}. Use DDP.")
    may_choose = not sharded and run.record["first_version"] >= FIRST_WITH_CHOICES
    if may_choose and (dtype := encoder_dtype(args, model)):
        family.set_encoder_precision(dtype)
    if recipe.checkpointing:
        family.checkpoint_activations()
    return add_adapter(model, recipe.lora_rank)


def trained_tensors(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}


@contextmanager
def whole_weights(model: torch.nn.Module) -> Iterator[None]:
    """Under FSDP, gather every shard, so that each process can answer at its own pace."""
    units = [module for module in model.modules() if isinstance(module, FSDPModule)]
    for unit in units:
        unit.set_reshard_after_forward(False, recurse=False)
        unit.unshard()
    yield
    for unit in units:
        unit.reshard()
        unit.set_reshard_after_forward(unit is not units[0], recurse=False)
