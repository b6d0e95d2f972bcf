"""A chat model's SigLIP without its VLM: all that indexing and searching need."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, PreTrainedTokenizerFast, SiglipModel
from transformers.utils import PROCESSOR_NAME

from ..chat.loading import GLANCE_TOKENIZER, GLANCER, chat_config_of, vlm_config_of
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
    def of(cls, model: Any) -> "Glancer":
        return cls(model.config, model.glancer, model.glance_tokenizer, model.name_or_path)

    @classmethod
    def from_pretrained(
        cls,
        name: str | os.PathLike = "hierarq-chat",
        dtype: torch.dtype = torch.float32,
        device: str | torch.device = "cpu",
        config: HierarQChatConfig | None = None,
    ) -> "Glancer":
        """Load the SigLIP of whatever `HierarQChatModel.from_pretrained` takes."""
        base = base_of(name, {})
        vlm_config = vlm_config_of(base, {})
        config = config or chat_config_of(base, vlm_config, {})
        options: dict[str, Any] = {"dtype": "auto", "output_loading_info": True}
        if vlm_config is None:  # A converted checkpoint holds its own.
            source, folder = base, GLANCE_TOKENIZER
            options |= {"config": config.glance_config, "key_mapping": {r"^glancer\.": ""}}
        else:
            source, folder = GLANCER, ""
        siglip, report = SiglipModel.from_pretrained(source, **options)
        if lost := sorted(report["missing_keys"]):  # Transformers has filled them with noise.
            raise OSError(
                f"{name} lacks {len(lost)} tensors ({lost[0]}). Copy or download it again."
            )
        _move(siglip.requires_grad_(False), dtype, torch.device(device))
        return cls(config, siglip, _load_tokenizer(source, folder), base)

    def chunks(self, frames: Iterable[Frame], size: int) -> Iterator[dict[str, Any]]:
        frames = iter(frames)
        while chunk := tuple(islice(frames, size)):
            yield {"video_sources": [HeldFrames(chunk)]}


def _move(siglip: Any, dtype: torch.dtype, device: torch.device) -> None:
    if device.type != "cpu":
        siglip.to(device, dtype)
        return
    # Half of the weights are the table of words, of which a query needs a few rows. It stays
    # mapped from its file, and only those rows are cast, which saves a second.
    embeddings = siglip.text_model.embeddings
    words, embeddings.token_embedding = embeddings.token_embedding, None
    siglip.to(dtype)
    words.register_forward_hook(lambda module, ids, rows: rows.to(dtype))
    embeddings.token_embedding = words


def _load_tokenizer(source: str, folder: str) -> Any:
    # The tokenizer's own class would build it anew from this file, in three times the time.
    is_built = has_file(source, "tokenizer.json", {"subfolder": folder})
    loader = PreTrainedTokenizerFast if is_built else AutoTokenizer
    return loader.from_pretrained(source, subfolder=folder)


def saved_fps(name: str) -> float | None:
    """Return the rate of a chat model's processor, which is slow to load and not needed here."""
    file = has_file(resolve_name(name), PROCESSOR_NAME, {})
    file = file or has_file(base_of(name, {}), PROCESSOR_NAME, {})
    return json.loads(Path(file).read_bytes()).get("fps", 1.0) if file else 1.0
