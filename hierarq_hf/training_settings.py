"""Every setting of how data is read, learnt and scored, with its default."""

from dataclasses import dataclass, field
from typing import Any, Literal

from huggingface_hub.dataclasses import strict
from transformers import GenerationConfig

from .video.sampling import check_fps


@strict
@dataclass
class Recipe:
    """The defaults suit a few dozen clips on a laptop. docs/training.md describes each setting."""

    name: str = ""
    homepage: str = ""  # Where a benchmark's videos and splits come from.
    annotations: dict[str, Any] = field(default_factory=dict)  # How a benchmark's files are read.
    task: str = ""
    prompt: str | None = None
    skip_missing: bool = False

    fps: float | int | None = None
    num_frames: int | None = None
    folder_fps: float | int = 10  # Of folders of frames, with `num_frames`.
    typical_frames: int = 3
    jitter: bool = False
    augment: bool = False

    rank: bool = True
    generation: dict[str, Any] = field(default_factory=dict)  # Arguments of `generate`.
    metric: Literal["exact", "first_word", "coco", "judge"] = "exact"

    epochs: int | None = None
    max_steps: int | None = None
    batch_size: int = 4
    micro_batch_size: int = 4
    learning_rate: float = 5e-5
    lora_learning_rate: float = 5e-4
    lora_rank: int = 32
    weight_decay: float | int = 0.05
    max_grad_norm: float | int | None = 1.0
    schedule: Literal["cosine", "constant", "ma-lmm"] = "cosine"
    warmup_steps: int = 5
    alignment_share: float | int = 0
    checkpointing: bool = True
    eval_steps: int | None = None
    save_steps: int = 100
    workers: int = 0
    seed: int = 0

    config: dict[str, Any] = field(default_factory=dict)  # Values of the model's config.

    def validate_ranges(self) -> None:
        check_fps(self.fps)
        if unknown := (generation := GenerationConfig()).update(**self.generation):
            raise ValueError(f"generate has no argument called {', '.join(unknown)}.")
        generation.validate(strict=True)  # Else it would fail on being saved, after the training.
        if not 0 <= self.alignment_share < 1:
            raise ValueError(f"alignment_share is {self.alignment_share}; it must be 0 to below 1.")
        counts = "num_frames", "typical_frames", "epochs", "max_steps", "batch_size"
        for name in *counts, "micro_batch_size", "eval_steps", "save_steps", "learning_rate":
            if (value := getattr(self, name)) is not None and value <= 0:
                raise ValueError(f"{name} is {value}; it must be above 0.")


# In place of those defaults, for a model from parts. Its Q-Formers have everything to learn.
FOR_NEW_WEIGHTS: dict[str, Any] = {"alignment_share": 0.75, "lora_learning_rate": 2e-3}
ALIGNING_RATE = (
    10  # Times the learning rate. At that rate, the answer's loss would undo the lesson.
)
