"""What a run learns: its checked rows, its recipe with every choice made, and its processor."""

import argparse
import atexit
import logging
import math
import shutil
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from ..asking.senses import with_speech
from ..data.clips import folder_rate
from ..data.metrics import check_scorer
from ..data.recipes import recipe_from
from ..data.rows import fill_in, label_names, load_rows
from ..families.choosing import family_for
from ..runtime.loading import load_config, load_processor
from ..tables.rows import Row, TableError
from ..training_settings import FOR_NEW_WEIGHTS, Recipe
from .former_lengths import with_former_lengths
from .identity import FIRST_BY_CONTENT, Identity, as_begun, identify, version_begun
from .synthetic import write_order_clips

EXAMPLES_TO_SEE = 480  # By default; at most 10 epochs, and at least one.
FIRST_TO_READ_OPTIONS = 4  # A version of the state.
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    processor: Any  # It remembers the frame rate, the prompt and the labels.
    train: list[Row]  # One answer each.
    eval: list[Row]
    identity: Identity  # A run resumes only with the same one.


def load_task(args: argparse.Namespace) -> Task:
    version = version_begun(args.output)
    has_new_weights = bool(getattr(load_config(args.model), "untrained_ids", None))
    recipe = as_begun(recipe_from(args, FOR_NEW_WEIGHTS if has_new_weights else None), version)
    sources, videos = [args.train, args.eval], args.videos
    if not args.train:
        if args.eval or videos or args.recipe:
            raise ValueError("--train is missing. Name the table to learn from.")
        atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()))
        sources = [write_order_clips(folder, "train", 24), write_order_clips(folder, "eval", 8)]
        recipe = replace(recipe, epochs=recipe.epochs or 2)
    # Training does not listen, so neither does its checkpoint.
    processor = with_speech(load_processor(args.model, recipe.fps), False)
    family = family_for(processor)
    if recipe.alignment_share and not family.trained_parts:
        raise ValueError("alignment_share is for Q-Formers, and this model has none.")
    if version < FIRST_TO_READ_OPTIONS:  # The run has been learning from whole prompts.
        family.set_reading_of_options(processor, False)

    train, evaluation = _load_both(sources, videos, recipe, processor)

    # A checkpoint that was fine-tuned before forgets that task's prompt and labels.
    processor.task_prompt, processor.task_labels = None, label_names(train) or None
    train = [replace(x, answers=(y,)) for x in fill_in(train, processor, recipe) for y in x.answers]
    if recipe.prompt and "{}" in recipe.prompt:
        processor.task_prompt = recipe.prompt
    elif train[0].kind != "answer" and len({row.question for row in train}) == 1:
        processor.task_prompt = train[0].question
    evaluation = fill_in(evaluation, processor, recipe)
    if version < FIRST_BY_CONTENT:  # The run keeps the frame rate that its release gave it.
        train = with_former_lengths(train, folder_rate(recipe, processor))
    # A glance is cheap, and the memory picks a few pictures however many frames there are.
    if not recipe.fps and (recipe.num_frames or not family.has_glances):
        train = _choose_rate(train, processor, recipe)
    # An example that only aligns costs little, so those come on top.
    epochs = min(math.ceil(EXAMPLES_TO_SEE / len(train)), 10) / (1 - recipe.alignment_share)
    epochs = recipe.epochs or round(epochs)
    recipe = replace(recipe, epochs=epochs)

    identity = identify(args.model, args.quantize, recipe, train, evaluation)
    return Task(recipe, processor, train, evaluation, identity)


def _load_both(
    sources: list[Any], videos: str | None, recipe: Recipe, processor: Any
) -> tuple[list[Row], list[Row]]:
    """Return the rows to train on and those to score, or list the faults of both tables."""
    tables: dict[bool, list[Row]] = {False: []}
    faults = []
    for training, source in zip((True, False), filter(None, sources), strict=False):
        try:
            tables[training], _ = load_rows(source, videos, recipe, processor, training)
        except TableError as error:
            faults.append(str(error))
    if faults:
        raise TableError("\n".join(faults))
    train, evaluation = tables[True], tables[False]
    if evaluation:
        check_scorer(evaluation, recipe)
    if shared := {row.clip for row in train} & {row.clip for row in evaluation}:
        logger.warning(f"{len(shared)} clips are in --train and --eval, so scores are too high.")
    return train, evaluation


def _choose_rate(rows: list[Row], processor: Any, recipe: Recipe) -> list[Row]:
    """Set the rate at which a typical clip has enough frames, and thin out the far longer ones."""
    # Folders of frames are kept whole at any rate, so only files can set it.
    timed = [x.seconds if recipe.num_frames or x.video.is_file() else None for x in rows]
    if not any(timed):
        return rows
    typical = recipe.num_frames or recipe.typical_frames
    processor.fps, most = min(typical / median(filter(None, timed)), 30.0), 10 * typical
    if recipe.num_frames:
        return rows
    pairs = zip(rows, timed, strict=True)
    return [replace(x, num_frames=most) if (s or 0) * processor.fps > most else x for x, s in pairs]
