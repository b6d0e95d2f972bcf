"""Turning a finished run into a checkpoint that stands alone."""

import argparse
import json
import tempfile
from dataclasses import asdict
from pathlib import Path

import torch

from ..data.metrics import headline
from ..families.choosing import family_for
from ..hub.checkpoint_files import ADAPTER_SETTINGS
from ..hub.model_cards import make_card
from ..runtime.devices import pick_dtype
from .checkpoints import Run, load_weights
from .chosen_settings import explain
from .folders import EXPORT_DRAFT, list_files
from .state_files import read_record
from .task import Task
from .trainable_model import add_adapter, model_settings, trained_tensors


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
        with tempfile.TemporaryDirectory(prefix=EXPORT_DRAFT, dir=run.folder.state) as draft:
            _write_checkpoint(args, task, run, Path(draft))
            _write_report(task, run, Path(draft))
            run.folder.move_in(Path(draft))
    run.folder.remove_state(args.feature_cache)
    print(*summary(run), f"The model is in {run.folder.path}.", sep="\n")


def _write_checkpoint(args: argparse.Namespace, task: Task, run: Run, draft: Path) -> None:
    kept = run.folder.best if run.best_entry else run.folder.last
    read_record(kept)  # It may have lain on the disk for days.
    # Loaded anew, because the model that was trained may be quantised, rounded or sharded.
    settings = model_settings(task, run)
    base = family_for(task.processor).model_class.from_pretrained(args.model, **settings)
    if pick_dtype(base.config, base.device, exact=True) == torch.float32:
        base.float()  # As it was trained and scored.
    tuned = add_adapter(base, task.recipe.lora_rank)
    load_weights(kept, trained_tensors(tuned))

    tuned.save_pretrained(draft / "adapter", save_embedding_layers=False)
    (draft / "adapter" / "README.md").unlink()  # peft's blank form
    (draft / "adapter" / ADAPTER_SETTINGS).write_text(json.dumps(settings))

    model = tuned.merge_and_unload()
    model.generation_config.update(**task.recipe.generation)
    model.save_pretrained(draft, max_shard_size="5GB")
    task.processor.save_pretrained(str(draft))
    make_card(model.config, training=_describe(task, run)).save(draft / "README.md")


def _write_report(task: Task, run: Run, draft: Path) -> None:
    name = run.folder.report.name
    run.record["files"] = [*list_files(draft), name]
    report = {**run.record, "recipe": asdict(task.recipe), "examples": len(task.train)}
    (draft / name).write_text(json.dumps(report, indent=1))


def _describe(task: Task, run: Run) -> str:
    recipe, processor = task.recipe, task.processor
    facts = [
        f"Recipe: {recipe.name or 'the default'}; every setting is in `training.json`.",
        f"{len(task.train)} examples, {run.record['step']} steps of {recipe.batch_size}, learning "
        f"rate {recipe.learning_rate:g}, LoRA rank {recipe.lora_rank}. `adapter/` has it unmerged.",
        f"It reads {processor.fps:.3g} frames a second."
        if processor.fps
        else "It reads every frame.",
        *explain(run.record["chosen"]),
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
