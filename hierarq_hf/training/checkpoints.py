"""Saving and resuming a run. Each file is replaced whole, so a killed run loses only some steps."""

import json
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from safetensors import safe_open
from torch import Tensor
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_optimizer_state_dict,
    set_optimizer_state_dict,
)
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor, distribute_tensor

from ..configuration_hierarq import FORMAT_VERSION
from ..storage.tensor_files import write_tensors
from .folders import OutputFolder
from .identity import Identity, first_version
from .state_files import STATE_VERSION, read_record
from .trainable_model import trained_tensors


class Run:
    """A run in the folder `output`: new, half done or finished."""

    def __init__(self, output: Path, identity: Identity, accelerator: Accelerator) -> None:
        self.folder, self.accelerator = OutputFolder(output), accelerator
        self.record: dict[str, Any] = {
            "version": STATE_VERSION,
            "first_version": STATE_VERSION,
            "format_version": FORMAT_VERSION,
            "chosen": {},  # The settings that the trainer chose when the run began.
            "identity": identity.by_content,
            "step": 0,
            "history": [],
        }
        self.finished = self.folder.has_results
        if self.finished:
            self._adopt(json.loads(self.folder.report.read_bytes()), identity)
        elif self.folder.last.exists():
            self._adopt(read_record(self.folder.last), identity)
            self._check_best()
        elif self.folder.is_foreign:
            raise self._not_ours()
        accelerator.wait_for_everyone()
        if accelerator.is_main_process and not self.finished:
            self.folder.claim()

    def _not_ours(self) -> FileExistsError:
        return FileExistsError(f"{self.folder.path} holds other files. Give --output a new folder.")

    def _adopt(self, record: Any, identity: Identity) -> None:
        if not isinstance(record, dict) or not {"version", "identity"} <= record.keys():
            raise self._not_ours()
        if record["version"] > STATE_VERSION:
            raise ValueError(f"{self.folder.path} was written by a newer hierarq_hf. Upgrade it.")
        if record["identity"] != identity.in_version(record["version"]):
            raise FileExistsError(
                f"{self.folder.path} holds a run with other data or settings. Give a new --output."
            )
        # An older run is saved as one of today's from here on, but keeps its model's format.
        self.record = record | {
            "version": STATE_VERSION,
            "first_version": first_version(record),
            "format_version": record.get("format_version", 1),
            "chosen": record.get("chosen", {}),
            "identity": identity.by_content,
        }

    def _check_best(self) -> None:
        """Find damage now, and not in the export after hours of training."""
        if self.best_entry or self.folder.best.exists():
            best = read_record(self.folder.best)
            if best["step"] == self.record["step"]:  # It was written later, with that step's score.
                self.record["history"] = best["history"]

    @property
    def config(self) -> dict[str, Any]:
        """What makes the base load as it did when the run began."""
        return {"format_version": self.record["format_version"]} | self.record["chosen"]

    @property
    def best_entry(self) -> dict[str, Any] | None:
        """The evaluation with the highest first score; of equals, the latest."""
        history = reversed(self.record["history"])
        return max(history, key=lambda entry: next(iter(entry["scores"].values())), default=None)

    def has_scores(self, step: int) -> bool:
        return any(entry["step"] == step for entry in self.record["history"])

    def resume(self, model: Any, optimizer: Any) -> int:
        """Load the last state, if there is one, and return how many steps are done."""
        if self.record["step"]:
            load_weights(self.folder.last, trained_tensors(model))
            _load_moments(self.folder.last, model, _unwrapped(optimizer))
            if self.accelerator.scaler and self.record["scaler"]:
                self.accelerator.scaler.load_state_dict(self.record["scaler"])
            if isinstance(model, FSDPModule):
                # FSDP takes the first unit that runs for the root. A resumed run may begin with
                # an evaluation, which calls the model's parts and not the model.
                model._get_fsdp_state()._lazy_init()
        return self.record["step"]

    def save(self, model: Any, optimizer: Any, step: int) -> None:
        scaler = self.accelerator.scaler
        self.record |= {"step": step, "scaler": scaler and scaler.state_dict()}
        moments = _gather_moments(model, _unwrapped(optimizer))
        self._write(self.folder.last, self._gather_weights(model) | moments)

    def add_scores(self, model: Any, scores: dict[str, Any]) -> None:
        """Note the scores of the step that was saved last, and keep its weights if they are best.

        Other scores reach the disk with the next state. A run killed before that scores again.
        """
        entry = {"step": self.record["step"], "scores": scores}
        self.record["history"].append(entry)
        if entry is self.best_entry:
            self._write(self.folder.best, self._gather_weights(model))

    def _gather_weights(self, model: Any) -> dict[str, Tensor]:
        # Not `get_model_state_dict`, which also gathers buffers and tied or quantised weights.
        weights = {}
        for name, tensor in trained_tensors(model).items():  # Every process gives its shard.
            whole = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
            if self.accelerator.is_main_process:
                weights[name] = whole.detach().cpu().contiguous()
        return weights

    def _write(self, path: Path, tensors: dict[str, Tensor]) -> None:
        if self.accelerator.is_main_process:
            write_tensors(path, tensors, self.record)
        self.accelerator.wait_for_everyone()


@torch.no_grad()
def load_weights(path: Path, tensors: dict[str, Any]) -> None:
    with safe_open(path, "pt") as file:
        for name, tensor in tensors.items():
            value = file.get_tensor(name).to(tensor.device)
            if isinstance(tensor, DTensor):
                value = distribute_tensor(value, tensor.device_mesh, tensor.placements)
            tensor.copy_(value)


def _unwrapped(optimizer: Any) -> torch.optim.Optimizer:
    """Return the optimiser inside Accelerate's, whose `step` would also move the loss scaler."""
    return getattr(optimizer, "optimizer", optimizer)


def _gather_moments(model: Any, optimizer: torch.optim.Optimizer) -> dict[str, Tensor]:
    """Return the optimiser's state as "exp_avg/NAME" and so on. Only the main process gets it."""
    if not optimizer.state:  # The loss scaler skipped every step so far. PyTorch would take one.
        return {}
    options = StateDictOptions(full_state_dict=True, cpu_offload=True)
    whole: Any = get_optimizer_state_dict(model, optimizer, options=options)
    return {
        f"{kind}/{name}": value.contiguous()
        for name, moments in whole.get("state", {}).items()
        for kind, value in moments.items()
    }


def _load_moments(path: Path, model: Any, optimizer: torch.optim.Optimizer) -> None:
    stored: dict[str, dict[str, Tensor]] = {}
    with safe_open(path, "pt") as file:
        for key in file.keys():  # noqa: SIM118 (It is no dict.)
            kind, _, name = key.partition("/")
            if name:
                stored.setdefault(name, {})[kind] = file.get_tensor(key).clone()
    groups = get_optimizer_state_dict(model, optimizer)["param_groups"]  # The recipe sets these.
    state: Any = {"state": stored, "param_groups": groups}
    options = StateDictOptions(full_state_dict=True, strict=False)
    set_optimizer_state_dict(model, optimizer, state, options=options)
    # PyTorch has made up a first step for the tensors that have had no gradient yet.
    for name, tensor in trained_tensors(model).items():
        if name not in stored:
            optimizer.state.pop(tensor, None)
