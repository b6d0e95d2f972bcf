"""The parts of fine-tuning. The loop that joins them is examples/finetune.py."""

from .arguments import parse_arguments
from .batches import Batches
from .checkpoints import Run
from .export import create_repository, export, push
from .features import Features
from .lora import load_for_training, make_optimizer, whole_weights
from .task import Task, load_task

__all__ = [
    "Batches",
    "Features",
    "Run",
    "Task",
    "create_repository",
    "export",
    "load_for_training",
    "load_task",
    "make_optimizer",
    "parse_arguments",
    "push",
    "whole_weights",
]
