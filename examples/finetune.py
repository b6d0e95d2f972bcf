"""Fine-tune HierarQ on questions, labels or captions.

    accelerate launch examples/finetune.py --train train.csv --eval val.csv --output my-model

The ViT and the language model stay frozen. The modulators, Q-Formers and projection are trained,
with LoRA in the language model. Run the same command again to resume. See docs/training.md.
"""

import argparse
import math
import sys
from contextlib import nullcontext

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import set_seed
from tqdm.auto import tqdm

from hierarq_hf import training


def backward(accelerator: Accelerator, model: torch.nn.Module, micro_batches: list) -> float:
    """Accumulate the gradients of one batch, and return its loss."""
    total = torch.zeros((), device=accelerator.device)
    for number, (inputs, weight) in enumerate(micro_batches, 1):
        with accelerator.no_sync(model) if number < len(micro_batches) else nullcontext():
            loss = weight * model(**inputs).loss
            accelerator.backward(loss)
        total += loss.detach()
    return accelerator.reduce(total, "mean").item()


def evaluate(
    model: torch.nn.Module, task: training.Task, features: training.Features, run: training.Run
) -> None:
    """Score the step that was saved last, and keep its weights if they are the best so far."""
    accelerator, step = run.accelerator, run.record["step"]
    set_seed(task.recipe.seed)  # Sampled answers are then the same in a resumed run.
    model.eval()
    with training.whole_weights(model), accelerator.autocast():
        scores = training.evaluate(model, task, features)
    accelerator.log({f"eval/{k}": v for k, v in scores.items() if isinstance(v, float)}, step)
    accelerator.print(f"\nStep {step}: {training.headline(scores)}", file=sys.stderr)
    run.add_scores(model, scores)


def train(args: argparse.Namespace, task: training.Task, run: training.Run) -> None:
    accelerator, recipe = run.accelerator, task.recipe
    model = training.load_for_training(args, task, run)
    features = training.Features(model, task, args.feature_cache or run.folder.features)
    wrapped, optimizer = accelerator.prepare(model, training.make_optimizer(model, recipe))
    features.store(model, task.train + task.eval)
    batches = training.Batches(task, features)
    done = run.resume(model, optimizer)
    accelerator.init_trackers("hierarq")

    is_due = batches.is_scored_after
    if task.eval and is_due(done) and not run.has_scores(done):  # Stopped while evaluating.
        evaluate(model, task, features, run)

    quiet = not accelerator.is_local_main_process
    bar = tqdm(desc="Training", total=batches.steps, initial=done, disable=quiet)
    for step, micro_batches in enumerate(batches.from_step(done, model), done + 1):
        loss = backward(accelerator, wrapped.train(), micro_batches)
        if not math.isfinite(loss):
            raise ValueError(f"The loss is {loss} at step {step}. Lower the learning rate.")
        if recipe.max_grad_norm:
            accelerator.clip_grad_norm_(model.parameters(), recipe.max_grad_norm)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * batches.rate_factor(step - 1)
        optimizer.step()
        optimizer.zero_grad()
        bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
        bar.update()
        accelerator.log({"loss": loss, "learning_rate": optimizer.param_groups[0]["lr"]}, step)

        if is_due(step) or step % recipe.save_steps == 0:
            run.save(model, optimizer, step)  # First, because an evaluation can take hours.
        if task.eval and is_due(step):
            evaluate(model, task, features, run)
    bar.close()


def main(args: argparse.Namespace) -> None:
    accelerator = Accelerator(
        cpu=training.join_processes(args.device).device.type == "cpu",
        log_with=args.report_to,
        project_dir=args.output / "logs" if args.report_to else None,
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )
    task = training.load_task(args)  # Lists every bad row and video before any weights load.
    run = training.Run(args.output, task.identity, accelerator)
    pushes = args.push_to_hub is not None and accelerator.is_main_process
    repository = training.create_repository(args) if pushes else None  # Any refusal comes now.
    if not run.finished:
        train(args, task, run)
    accelerator.free_memory()
    accelerator.end_training()
    if accelerator.is_main_process:
        training.export(args, task, run)
    if repository:
        training.push(args, run, repository)


if __name__ == "__main__":
    sys.exit(training.run_command(main, training.parse_arguments()))
