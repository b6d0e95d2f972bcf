"""What is trained: LoRA in the language model and, in the paper's family, the parts before it."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import peft
import torch
from accelerate import DistributedType
from accelerate.utils import set_seed
from torch.distributed.fsdp import FSDPModule

from ..configuration_hierarq_chat import HierarQChatConfig
from ..data.recipes import Recipe
from ..questions.tidying import tidy
from ..runtime.loading import load_model
from .chosen_settings import FIRST_WITH_CHOICES, choose_settings, explain, vit_dtype
from .task import Task

TRAINED = (
    "entity_modulator",
    "scene_modulator",
    "entity_qformer",
    "scene_qformer",
    "language_projection",
)
# The queries and values of every attention, as LLaMA, T5 and BERT call them.
LORA_TARGETS = r"language_model\..*\.(q_proj|v_proj|q|v|query|value)"
# The same in VLMs' language models, some of which have one matrix for queries, keys and values.
VLM_LORA_TARGETS = r"\..*\.(q_proj|v_proj|qkv_proj|qkv|query_key_value)"
# A chat model that has been taught its answers gives those, and ranks options as it learnt them.
TUNED_CHAT_SETTINGS = {"computed_answers": False, "lettered_options": False}


def model_settings(task: Task, run: Any) -> dict[str, Any]:
    """Return the config values that the model is trained, and then saved, with."""
    own = TUNED_CHAT_SETTINGS if task.processor.answers_in_sentences else run.config
    return own | task.recipe.config


def _add_chat_adapter(model: Any, rank: int) -> Any:
    if not rank:
        raise ValueError("lora_rank is 0, but LoRA is all that a chat model trains.")
    language_model = model.vlm.get_decoder()
    name = next(name for name, module in model.named_modules() if module is language_model)
    targets = re.escape(name) + VLM_LORA_TARGETS
    return peft.get_peft_model(
        model, peft.LoraConfig(r=rank, lora_alpha=rank, target_modules=targets)
    )


def add_adapter(model: Any, rank: int) -> Any:
    """Wrap the whole model, so that the adapter holds every trained tensor."""
    if isinstance(model.config, HierarQChatConfig):
        return _add_chat_adapter(model, rank)
    parts = [name for name in TRAINED if getattr(model, name) is not None]
    for name in parts:
        getattr(model, name).float()  # Half precision would round small updates away.
    unread = {
        name
        for name, x in model.named_parameters()
        if not x.requires_grad and name.startswith(TRAINED)
    }
    config = peft.LoraConfig(
        r=rank or 1, lora_alpha=rank or 1, target_modules=LORA_TARGETS, modules_to_save=parts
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


def _has_probes(task: Task) -> bool:
    """Whether any prompt has a probe to put to its frames."""
    if task.processor.answers_in_sentences:
        return False
    questions = {tidy(row.question) for row in task.train + task.eval}
    return any(task.processor(text=x, entities=[])["probe_answer_ids"].any() for x in questions)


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
    settings = {"exact": True, "copy_scorer": _has_probes(task)} | model_settings(task, run)
    model = load_model(args.model, device, args.dtype, args.quantize, **settings)
    if getattr(model, "peft_config", None):
        raise ValueError(f"{args.model} is an adapter. Give --model the full checkpoint.")
    is_chat = isinstance(model.config, HierarQChatConfig)
    if accelerator.distributed_type == DistributedType.FSDP and is_chat:
        raise ValueError(
            "FSDP can't shard a chat model, which looks at one row at a time. Use DDP."
        )
    if accelerator.distributed_type == DistributedType.FSDP and model.all_tied_weights_keys:
        raise ValueError("FSDP can't shard this model, whose embeddings are tied. Use DDP.")
    if accelerator.distributed_type == DistributedType.FSDP and model.config.uses_relevance:
        raise ValueError("FSDP can't shard a model that puts a probe to each frame. Use DDP.")
    if not (is_chat or sharded) and run.record["first_version"] >= FIRST_WITH_CHOICES:
        model.vision_model.to(vit_dtype(args, model))
    language_model = model.vlm if is_chat else model.language_model
    if recipe.checkpointing and language_model.supports_gradient_checkpointing:
        model.activation_checkpointing_enable()
    return add_adapter(model, recipe.lora_rank)


def trained_tensors(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    return {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}


def make_optimizer(model: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, tensor in trained_tensors(model).items():
        rate = recipe.lora_learning_rate if "lora_" in name else recipe.learning_rate
        decay = recipe.weight_decay if tensor.ndim > 1 else 0.0  # Not on biases and norms.
        groups.setdefault((rate, decay), []).append(tensor)
    options = [
        {"params": tensors, "lr": rate, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), tensors in groups.items()
    ]
    return torch.optim.AdamW(options, fused=True)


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
