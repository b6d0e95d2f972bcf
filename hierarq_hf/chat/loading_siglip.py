"""Loading a chat model's SigLIP without its VLM."""

from typing import Any

import torch
from transformers import AutoTokenizer, PreTrainedTokenizerFast, SiglipConfig, SiglipModel

from ..hub.checkpoint_files import has_file, load_whole
from .loading import GLANCE_TOKENIZER


def load_siglip(
    source: str, dtype: torch.dtype, device: str | torch.device, inside: SiglipConfig | None = None
) -> tuple[Any, Any]:
    """Return it and its tokenizer. `inside` is its config, if `source` is a checkpoint of ours."""
    options = {"config": inside, "key_mapping": {r"^glancer\.": ""}} if inside else {}
    siglip = load_whole(SiglipModel, source, options)
    _move(siglip.requires_grad_(False), dtype, torch.device(device))
    return siglip, _load_tokenizer(source, GLANCE_TOKENIZER if inside else "")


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
