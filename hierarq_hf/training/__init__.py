"""The parts of fine-tuning. The loop that joins them is examples/finetune.py."""

from ..data.metrics import headline
from ..runtime.devices import join_processes
from ..runtime.errors import run_command
from .batches import Batches
from .checkpoints import Run
from .command_line import parse_arguments
from .export import export
from .features import Features
from .optimizer_and_schedule import make_optimizer
from .pushing import create_repository, push
from .scoring import evaluate
from .task import Task, load_task
from .trainable_model import load_for_training, whole_weights

__all__ = [
    "Batches",
    "Features",
    "Run",
    "Task",
    "create_repository",
    "evaluate",
    "export",
    "headline",
    "join_processes",
    "load_for_training",
    "load_task",
    "make_optimizer",
    "parse_arguments",
    "push",
    "run_command",
    "whole_weights",
]
