"""Turning a finished run into a checkpoint that stands alone."""

import argparse
import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import HfApi
from transformers.utils import CONFIG_NAME

from ..commands.runtime import pick_dtype
from ..data.metrics import headline
from ..modeling_hierarq import HierarQModel
from ..source_card import make_card
from ..source_loading import ADAPTER_SETTINGS
from .checkpoints import Run, load_weights
from .lora import add_adapter, trained_tensors
from .task import Task


def summary(run: Run) -> list[str]:
    """Return a line for the weights that are kept, and one for the last if they are others."""
    if not (best := run.best_entry):
        return [f"Kept the last weights, of step {run.record['step']}. They were not evaluated."]
    last = run.record["history"][-1]
    return [
        f"Best, and kept: step {best['step']}, {headline(best['scores'])}.",
        f"Last: step {last['step']}, {headline(last['scores'])}.",
    ]


def export(args: argparse.Namespace, task: Task, run: Run) -> None:
    """Write the best weights, merged into the base as it is stored, and remove the run's state."""
    if not run.finished:
        # Loaded anew, because the model that was trained may be quantised, rounded or sharded.
        settings = run.config | task.recipe.config
        base = HierarQModel.from_pretrained(args.model, **settings)
        if pick_dtype(base.config, base.device, exact=True) == torch.float32:
            base.float()  # As it was trained and scored.
        tuned = add_adapter(base, task.recipe.lora_rank)
        load_weights(run.best if run.best_entry else run.last, trained_tensors(tuned))
        with tempfile.TemporaryDirectory(prefix=".export.partial-", dir=run.folder) as stage:
            draft = Path(stage)
            tuned.save_pretrained(draft / "adapter", save_embedding_layers=False)
            (draft / "adapter" / "README.md").unlink()  # peft's blank form
            (draft / "adapter" / ADAPTER_SETTINGS).write_text(json.dumps(settings))
            model = tuned.merge_and_unload()
            model.generation_config.update(**task.recipe.generation)
            model.save_pretrained(draft, max_shard_size="5GB")
            task.processor.save_pretrained(stage)
            report = {**run.record, "recipe": asdict(task.recipe), "examples": len(task.train)}
            (draft / run.report.name).write_text(json.dumps(report, indent=1))
            make_card(model.config, training=_describe(task, run)).save(draft / "README.md")
            # The config goes last: without it the folder is no model, and the run is not finished.
            for file in sorted(draft.iterdir(), key=lambda x: x.name == CONFIG_NAME):
                shutil.rmtree(run.output / file.name, ignore_errors=True)
                file.replace(run.output / file.name)
    shutil.rmtree(run.folder)
    print(*summary(run), f"The model is in {run.output}.", sep="\n")


def _describe(task: Task, run: Run) -> str:
    recipe, processor = task.recipe, task.processor
    facts = [
        f"Recipe: {recipe.name or 'the default'}; every setting is in `training.json`.",
        f"{len(task.train)} examples, {run.record['step']} steps of {recipe.batch_size}, learning "
        f"rate {recipe.learning_rate:g}, LoRA rank {recipe.lora_rank}. `adapter/` has it unmerged.",
        f"It reads {processor.fps:.3g} frames a second."
        if processor.fps
        else "It reads every frame.",
        *summary(run),
    ]
    if run.best_entry:
        facts.append(
            "The best step was chosen on the data that scores it, so its score is optimistic."
        )
    if processor.task_prompt:
        facts.append(
            "Its prompt and any labels are `processor.task_prompt` and `processor.task_labels`."
        )
    return "\n".join(f"- {fact}" for fact in facts)


def create_repository(args: argparse.Namespace) -> str:
    name = args.push_to_hub or args.output.resolve().name
    return HfApi().create_repo(name, private=not args.public, exist_ok=True).repo_id


def push(folder: Path, repository: str) -> None:
    # Weights that an earlier push sharded otherwise would be loaded in place of these.
    options: dict[str, Any] = {
        "ignore_patterns": ["logs/*"],
        "delete_patterns": ["model*.safetensors*"],
    }
    HfApi().upload_folder(repo_id=repository, folder_path=folder, **options)
    print(f"Pushed to {repository}.")
