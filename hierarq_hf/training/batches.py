"""Each step's examples: a function of the step alone, so resuming is exact."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import set_seed
from torch import Tensor

from ..qformer.alignment import word_ids_of
from ..questions.tidying import IGNORED, tidy
from ..training_settings import ALIGNING_RATE
from .features import Features, collate
from .optimizer_and_schedule import share_of_peak_rate
from .task import Task

MOST_EVALUATIONS = 4  # By default. A named recipe evaluates after every epoch, as published.
SORTED_BATCHES = 8  # So many batches at a time are sorted by length, to spare padding.


class Batches:
    """Cuts each step's batch into micro-batches, the same number for every process."""

    def __init__(self, task: Task, features: Features) -> None:
        self.rows, self.recipe, self.processor = task.train, task.recipe, task.processor
        self.features = features
        self.per_epoch = math.ceil(len(self.rows) / self.recipe.batch_size)
        self.steps = self.recipe.max_steps or self.per_epoch * (self.recipe.epochs or 1)
        self.aligning_steps = int(self.recipe.alignment_share * self.steps)  # They come first.
        epochs_apart = math.ceil(self.steps / self.per_epoch / MOST_EVALUATIONS)
        self.eval_steps = self.recipe.eval_steps or self.per_epoch * (
            1 if self.recipe.name else epochs_apart
        )

    def __getitem__(self, key: tuple[int, int]) -> dict[str, Tensor]:
        """Return a row's frames for an epoch."""
        rng = np.random.default_rng([self.recipe.seed, *key])
        return self.features.read(self.rows[key[1]], rng)

    def _plan(self, first: int) -> Iterator[tuple[int, list[int]]]:
        """Yield each step's epoch and rows, from step `first` on."""
        size, span = self.recipe.batch_size, SORTED_BATCHES * self.recipe.batch_size
        for epoch in range(first // self.per_epoch, math.ceil(self.steps / self.per_epoch)):
            rng = np.random.default_rng([self.recipe.seed, epoch])
            order = rng.permutation(len(self.rows)).tolist()
            for i in range(0, len(order), span):
                order[i : i + span] = sorted(order[i : i + span], key=self._frame_count)
            for step, batch in enumerate(rng.permutation(self.per_epoch), epoch * self.per_epoch):
                if first <= step < self.steps:
                    yield epoch, order[batch * size : (batch + 1) * size]

    def _frame_count(self, index: int) -> int:
        seconds = self.rows[index].seconds or 0
        return self.recipe.num_frames or math.ceil(seconds * (self.processor.fps or 1))

    def _mine(self, batch: list[int]) -> list[list[int]]:
        world = PartialState()
        rounds = math.ceil(len(batch) / (self.recipe.micro_batch_size * world.num_processes))
        parts = np.array_split(batch, rounds * world.num_processes)
        return [part.tolist() for part in parts[world.process_index :: world.num_processes]]

    def _tokens(self, indices: list[int]) -> int:
        answers = [self.rows[index].answers[0] for index in indices]
        return int((self.processor.tokenize_answers(answers) != IGNORED).sum()) if answers else 0

    def is_scored_after(self, step: int) -> bool:
        """`step` counts from 1. While it aligns, a model has no answers to score."""
        return step > self.aligning_steps and (step % self.eval_steps == 0 or step == self.steps)

    def from_step(self, first: int, model: Any) -> Iterator[list[tuple[dict[str, Tensor], float]]]:
        """Yield each step's micro-batches, with the weights that make their losses the batch's."""
        world, plan = PartialState(), list(self._plan(first))
        # A process with no example left must still take part: it repeats one, at no weight.
        keys = (
            [(epoch, i) for i in part or batch[:1]]
            for epoch, batch in plan
            for part in self._mine(batch)
        )
        loader: Any = torch.utils.data.DataLoader(
            self,  # type: ignore[arg-type]
            batch_sampler=keys,
            collate_fn=list,
            num_workers=self.recipe.workers,
            multiprocessing_context="spawn" if self.recipe.workers else None,
        )
        clips = iter(loader)
        aligning = {}
        if first < self.aligning_steps:
            answers = [row.answers[0] for row in self.rows]
            aligning["align_with"] = word_ids_of(self.processor.tokenizer, answers)
        for step, (_, batch) in enumerate(plan, first):
            parts, tokens, micro_batches = self._mine(batch), self._tokens(batch), []
            for part, frames in zip(parts, islice(clips, len(parts)), strict=True):
                rows = [self.rows[index] for index in part or batch[:1]]
                text = self.processor(
                    text=[tidy(x.question) for x in rows], text_target=[x.answers[0] for x in rows]
                )
                weight = self._tokens(part) / tokens * world.num_processes
                lesson = aligning if step < self.aligning_steps else {}
                micro_batches.append(({**text, **collate(model, frames), **lesson}, weight))
            set_seed(hash((self.recipe.seed, step, world.process_index)) % 2**32)  # For dropout.
            yield micro_batches

    def rate_factor(self, step: int) -> float:
        """Return the share of the peak learning rate at `step`, which counts from 0."""
        aligning = self.aligning_steps  # Each stage has a schedule of its own.
        if step < aligning:
            return ALIGNING_RATE * share_of_peak_rate(self.recipe, step, aligning, self.per_epoch)
        return share_of_peak_rate(
            self.recipe, step - aligning, self.steps - aligning, self.per_epoch
        )
