"""A chat model's SigLIP without its VLM: all that indexing and searching need."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from transformers.utils import PROCESSOR_NAME

from ..chat.loading import GLANCER, chat_config_of, vlm_config_of
from ..chat.loading_siglip import load_siglip
from ..chat.memory_mixin import MemoryMixin
from ..chat.record.pictures import HeldFrames
from ..configuration_hierarq_chat import HierarQChatConfig
from ..hub.checkpoint_files import base_of, has_file, resolve_name
from ..video.frames_at_times import Frame


@dataclass
class Glancer(MemoryMixin):
    """It stands in for a chat model and its processor, and shares their entries in the cache."""

    config: HierarQChatConfig
    glancer: Any
    glance_tokenizer: Any
    name_or_path: str
    speech: bool = True  # As a processor's: whether it listens.
    model_type = HierarQChatConfig.model_type

    @classmethod
    def of(cls, model: Any) -> Glancer:
        return cls(model.config, model.glancer, model.glance_tokenizer, model.name_or_path)

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike = "hierarq-chat",
        dtype: torch.dtype = torch.float32,
        device: str | torch.device = "cpu",
        config: HierarQChatConfig | None = None,
    ) -> Glancer:
        """Load the SigLIP of whatever `HierarQChatModel.from_pretrained` takes."""
        base = base_of(name, {})
        vlm_config = vlm_config_of(base, {})
        config = config or chat_config_of(base, vlm_config, {})
        own = config.glance_config if vlm_config is None else None
        return cls(config, *load_siglip(base if own else GLANCER, dtype, device, own), base)

    def chunks(self, frames: Iterable[Frame], size: int) -> Iterator[dict[str, Any]]:
        frames = iter(frames)
        while chunk := tuple(islice(frames, size)):
            yield {"video_sources": [HeldFrames(chunk)]}


def saved_fps(name: str) -> float | None:
    """Return the rate of a chat model's processor, which is slow to load and not needed here."""
    file = has_file(resolve_name(name), PROCESSOR_NAME, {})
    file = file or has_file(base_of(name, {}), PROCESSOR_NAME, {})
    return json.loads(Path(file).read_bytes()).get("fps", 1.0) if file else 1.0
