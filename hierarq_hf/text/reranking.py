"""How well an English passage answers a question, by a model that reads the two together."""

import logging
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from .lines import LOADING_FAULTS, Line

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MOST_TOKENS = 192
STRAY_LETTERS = 0.02  # A share. OCR reads an icon as a letter of another script now and then.
ENGLISH = re.compile(
    r"\b(?:the|and|are|you|that|this|with|have|it|be|our|they|what|when|where|who|why|how|which"
    r"|does|did|is there|about|my|his|she)\b",
    re.IGNORECASE,
)
logger = logging.getLogger(__name__)


def is_english(lines: Sequence[Line]) -> bool:
    """Subtitles and screens don't say which language they are in, and a screen has few words."""
    if languages := {line.language for line in lines if line.language}:
        return "english" in languages
    text = " ".join(line.text for line in lines)
    is_latin = len(re.findall(r"[^\W\x00-\x7f]", text)) <= STRAY_LETTERS * len(text)
    is_plain_screen = is_latin and all(line.is_written for line in lines)
    return is_plain_screen or bool(ENGLISH.search(text))


@lru_cache(2**12)
@torch.no_grad()
def rerank(question: str, passage: str, name: str) -> float | None:
    """Return the logit that a passage answers a question, or None if there is no such model.

    One at a time, so that no padding is computed, and a score does not depend on its company.
    """
    if (loaded := load_reranker(name)) is None:
        return None
    model, tokenizer = loaded
    inputs = tokenizer(
        question, passage, truncation=True, max_length=MOST_TOKENS, return_tensors="pt"
    )
    return float(model(**inputs).logits[0, 0])


@lru_cache(1)
def load_reranker(name: str) -> tuple[Any, Any] | None:
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        options = {"dtype": torch.float32, "trust_remote_code": False}
        return AutoModelForSequenceClassification.from_pretrained(name, **options), tokenizer
    except LOADING_FAULTS as error:
        cause = str(error).splitlines()[0]
        logger.warning(f"Passages are chosen less well, since {name} can't be loaded: {cause}")
        return None
