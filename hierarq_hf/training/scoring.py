"""Scoring a model on the rows of `--eval`, in the middle of a run."""

from typing import Any

from ..data.evaluation import predict
from ..data.metrics import score
from .features import Features
from .task import Task


def evaluate(model: Any, task: Task, features: Features) -> dict[str, Any]:
    answers = predict(model, task.processor, task.eval, task.recipe, features.chunks)
    predictions = [answer.text for answer in answers]
    return score(task.eval, predictions, task.recipe, task.processor.answers_in_sentences)
