"""What a tool may ask of a family of models."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Protocol

import torch
from torch import Tensor, nn

from ..questions.follow_ups import Turn
from ..shared.evidence import Span
from ..video.frames_at_times import Frame
from ..video.reading import Clip

Chunks = Iterable[Mapping[str, Any]]  # Inputs of `step`.


class Judge(Protocol):
    def margins(self, frame: Frame, are_present: Sequence[bool]) -> list[float]:
        """Return by how many logits a frame passes the test of presence, for each thing."""


@dataclass(frozen=True)
class Family(ABC):
    """A loaded model and its processor. Class members serve before either is loaded."""

    model: Any
    processor: Any

    default_model: ClassVar[str]  # Saved streams name their family by it.
    config_class: ClassVar[Any]
    model_class: ClassVar[Any]
    processor_class: ClassVar[Any]
    # The option that names the second model which a source is joined with, and its default.
    companion: ClassVar[tuple[str, str]]
    tokenizer_folders: ClassVar[tuple[str, ...]]  # In a checkpoint.

    hears: ClassVar[bool]
    has_glances: ClassVar[bool]  # One vector a frame, by which an archive can be indexed.
    writes_chapters: ClassVar[bool]
    scores_are_beliefs: ClassVar[bool]  # Whether a frame's score is the logit of a yes.
    find_threshold: ClassVar[float]
    feature_kind: ClassVar[str]  # What the cache files a frame's features under.
    frames_per_step: ClassVar[int]  # Of stored features, at least.
    trained_parts: ClassVar[tuple[str, ...]]  # Modules that fine-tuning trains whole.

    # Loading

    @classmethod
    @abstractmethod
    def config_of(cls, name: str) -> Any:
        """Return the config that a checkpoint, or a source, loads with."""

    @classmethod
    @abstractmethod
    def loading_options(
        cls, config: Any, *, may_be_inexact: bool, small_glances: bool, copy_scorer: bool
    ) -> dict[str, Any]:
        """Return arguments of `from_pretrained`, from those of `load_model`."""

    @classmethod  # noqa: B027
    def take_shortcuts(cls, model: Any) -> None:
        """Speed up a loaded model that need not be exact."""

    @classmethod
    @abstractmethod
    def language_model(cls, model: Any) -> nn.Module:
        """Return the part that is quantised, and that gets LoRA."""

    @classmethod
    @abstractmethod
    def write_checkpoint(cls, source: str, folder: Path, dtype: Any, **options: Any) -> None:
        """Convert a source into `folder`, which does not exist yet."""

    @classmethod  # noqa: B027
    def set_reading_of_options(cls, processor: Any, reads: bool) -> None:
        """Say whether a prompt's lettered options are taken out of it, where that is a choice."""

    # The cache and saved streams

    @abstractmethod
    def frame_encoder(self) -> tuple[Any, Any]:
        """Return the module that turns a picture into features, and how it is prepared for that."""

    def encoder_shortcuts(self) -> list[tuple[str, float]]:
        """Name those that are taken, so that what was stored with none keeps its name."""
        return []

    @abstractmethod
    def features(self, clip: Clip, skipped_chunks: int) -> Iterator[dict[str, Any]]:
        """Yield a clip's features, `chunk_frames` at a time."""

    @abstractmethod
    def what_shapes_a_state(self) -> tuple[dict[str, Tensor], list[Any]]:
        """Return weights and settings. Saved streams are named by them, so neither may change."""

    # Asking

    @abstractmethod
    def groups(self, questions: Sequence[str]) -> list[list[str]]:
        """Return the distinct questions, in groups that go through the model together."""

    @abstractmethod
    def start(self, questions: Sequence[str]) -> Any:
        """Return the state of one group, before any frame."""

    @abstractmethod
    def start_turn(self, question: str, earlier: Sequence[Turn], instructions: str) -> Any:
        """Return the state of a question, as it was typed, that may go on from earlier turns."""

    @abstractmethod
    def scored_rows(self, state: Any) -> list[int]:
        """Return the prompts for which frames differ in relevance by what they show."""

    @abstractmethod
    def find(self, chunks: Chunks, description: str, threshold: float) -> list[Span]:
        """Return the moments of one video that fit a description, best first."""

    @abstractmethod
    def judge(self, descriptions: Sequence[str]) -> Judge:
        """Return what alerts go by."""

    # Drawing the memory

    @abstractmethod
    def slots(self, state: Any) -> tuple[list[Span], list[Span]]:
        """Return what the first prompt's long-term and short-term slots hold, where they run."""

    def scored_lines(self, state: Any, row: int) -> list[Span]:
        """Return the lines, heard or written, that fit a prompt best, with scores from 0 to 1."""
        return []

    def idle_short_slots(self) -> int:
        """Return the size of a short-term bank that the model has, but may not be running."""
        return 0

    def goes_by_time(self, state: Any) -> bool:
        """Whether a prompt that scores no frames still prefers some, for their time."""
        return False

    # Fine-tuning

    @classmethod
    @abstractmethod
    def tuned_settings(cls, of_the_run: dict[str, Any]) -> dict[str, Any]:
        """Return the config values that a model is trained, and then saved, with."""

    @classmethod
    def needs_scorer(cls, processor: Any, questions: Iterable[str]) -> bool:
        """Whether training on these prompts needs the frozen copy that scores relevance."""
        return False

    @abstractmethod
    def lora_targets(self) -> str:
        """Return a pattern for the names of the modules that get LoRA."""

    @abstractmethod
    def cannot_be_sharded(self) -> str | None:
        """Return what the model is, if FSDP can't shard such a one."""

    @abstractmethod
    def checkpoint_activations(self) -> None:
        """Recompute them in the backward pass, where that is possible and saves much memory."""

    def set_encoder_precision(self, dtype: torch.dtype) -> None:  # noqa: B027
        """Run the frozen encoder in another precision than the training, if the family can."""
