"""A run's saved state. Each file is replaced whole, so a killed run loses only some steps."""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor

from ..configuration_hierarq import FORMAT_VERSION
from ..storage.files import staged
from .lora import trained_tensors

STATE_VERSION = 2
MOMENTS = ("step", "exp_avg", "exp_avg_sq")


class Run:
    """The folder `output`. Until the run is over, its state is in the subfolder `training`."""

    def __init__(self, output: Path, identity: str, accelerator: Accelerator) -> None:
        self.output, self.accelerator = output, accelerator
        self.folder, self.report = output / "training", output / "training.json"
        self.last, self.best = self.folder / "last.safetensors", self.folder / "best.safetensors"
        self.record: dict[str, Any] = {
            "version": STATE_VERSION,
            "format_version": FORMAT_VERSION,
            "identity": identity,
            "step": 0,
            "history": [],
        }
        # The subfolder is deleted in the end, so it must be ours.
        marker = self.folder / ".hierarq"
        self.finished = self.report.exists() and (output / "config.json").exists()
        if self.finished:
            self._adopt(json.loads(self.report.read_bytes()))
        elif self.last.exists():
            with safe_open(self.last, "pt") as file:
                self._adopt(json.loads(file.metadata()["record"]))
        elif not marker.exists() and any(x != self.folder for x in output.rglob("*")):
            raise FileExistsError(f"{output} holds other files. Give --output a new folder.")
        accelerator.wait_for_everyone()
        if accelerator.is_main_process:
            for leftover in self.folder.glob(".*.partial-*"):
                shutil.rmtree(leftover)
            self.folder.mkdir(parents=True, exist_ok=True)
            marker.touch()

    def _adopt(self, record: dict[str, Any]) -> None:
        if record["version"] > STATE_VERSION:
            raise ValueError(f"{self.output} was written by a newer hierarq_hf. Upgrade it.")
        if record["identity"] != self.record["identity"]:
            raise FileExistsError(
                f"{self.output} holds a run with other data or settings. Give a new --output."
            )
        self.record = record

    @property
    def config(self) -> dict[str, int]:
        """What makes a source convert as it did when the run began."""
        return {"format_version": self.record.get("format_version", 1)}

    @property
    def best_entry(self) -> dict[str, Any] | None:
        """The evaluation with the highest first score; of equals, the latest."""
        history = reversed(self.record["history"])
        return max(history, key=lambda entry: next(iter(entry["scores"].values())), default=None)

    def resume(self, model: Any, optimizer: Any) -> int:
        """Load the last state, if there is one, and return how many steps are done."""
        if self.record["step"]:
            tensors = trained_tensors(model)
            load_weights(self.last, tensors)
            with safe_open(self.last, "pt") as file:
                stored = set(file.keys())
                for name, tensor in tensors.items():
                    if f"step/{name}" in stored:
                        state = {
                            key: _like(file.get_tensor(f"{key}/{name}"), tensor)
                            for key in MOMENTS[1:]
                        }
                        state["step"] = file.get_tensor(f"step/{name}").to(tensor.device, copy=True)
                        optimizer.state[tensor] = state
            if self.accelerator.scaler and self.record["scaler"]:
                self.accelerator.scaler.load_state_dict(self.record["scaler"])
        return self.record["step"]

    def save(self, model: Any, optimizer: Any, step: int, scores: dict[str, Any] | None) -> None:
        scaler, tensors = self.accelerator.scaler, trained_tensors(model)
        self.record |= {"step": step, "scaler": scaler and scaler.state_dict()}
        if scores:
            self.record["history"].append(entry := {"step": step, "scores": scores})
            if entry is self.best_entry:  # First: if the run dies now, it comes this way again.
                self._write(self.best, tensors)
        moments = {
            f"{key}/{name}": optimizer.state[tensor][key]
            for name, tensor in tensors.items()
            for key in (MOMENTS if optimizer.state.get(tensor) else ())
        }
        self._write(self.last, tensors | moments)

    def _write(self, path: Path, tensors: dict[str, Any]) -> None:
        whole = {}
        for name, tensor in tensors.items():  # Every process takes part in gathering a shard.
            tensor = tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
            if self.accelerator.is_main_process:
                whole[name] = tensor.detach().cpu().contiguous()
        if self.accelerator.is_main_process:
            with staged(path) as draft:
                save_file(whole, draft, {"record": json.dumps(self.record)})
        self.accelerator.wait_for_everyone()


def _like(value: Tensor, model: Tensor) -> Tensor:
    """Return a copy of `value` that is placed, and sharded, as `model` is."""
    value = value.to(model.device, copy=True)
    if isinstance(model, DTensor):
        return distribute_tensor(value, model.device_mesh, model.placements)
    return value


@torch.no_grad()
def load_weights(path: Path, tensors: dict[str, Any]) -> None:
    with safe_open(path, "pt") as file:
        for name, tensor in tensors.items():
            tensor.copy_(_like(file.get_tensor(name), tensor))
