"""How well an English passage answers a question, by models that read the two together."""

import logging
import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from transformers import (
    AutoModelForQuestionAnswering,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

from .lines import LOADING_FAULTS, Line
from .matching import as_spoken

RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
SPAN_READER = "distilbert/distilbert-base-cased-distilled-squad"
MOST_TOKENS, LONGEST_SPAN = 192, 20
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
    """Return the logit that a passage bears on a question, or None if there is no such model.

    One at a time, so that no padding is computed, and a score does not depend on its company.
    """
    if (loaded := load_ranker(AutoModelForSequenceClassification, name)) is None:
        return None
    model, tokenizer = loaded
    return float(model(**_as_a_pair(tokenizer, question, passage)).logits[0, 0])


@lru_cache(2**12)
@torch.no_grad()
def best_span(question: str, passage: str, name: str) -> tuple[str, float] | None:
    """Return the words that answer a question best, and their logit; None without such a model.

    A reranker likes a passage that repeats the question as much as one that answers it.
    """
    if (loaded := load_ranker(AutoModelForQuestionAnswering, name)) is None:
        return None
    model, tokenizer = loaded
    inputs = _as_a_pair(tokenizer, question, passage)
    output = model(**inputs)
    in_passage = torch.tensor([part == 1 for part in inputs.sequence_ids()])
    spans = output.start_logits[0, :, None] + output.end_logits[0]  # (first token, last token)
    is_a_span = (in_passage[:, None] & in_passage).triu().tril(LONGEST_SPAN)
    logit, place = spans.where(is_a_span, -math.inf).flatten().max(0)
    first, last = divmod(int(place), len(spans))
    return tokenizer.decode(inputs["input_ids"][0, first : last + 1]), float(logit)


def _as_a_pair(tokenizer: Any, question: str, passage: str) -> Any:
    options = {"truncation": True, "max_length": MOST_TOKENS, "return_tensors": "pt"}
    return tokenizer(as_spoken(question), passage, **options)


@lru_cache(2)
def load_ranker(auto_class: Any, name: str) -> tuple[Any, Any] | None:
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        options = {"dtype": torch.float32, "trust_remote_code": False}
        return auto_class.from_pretrained(name, **options), tokenizer
    except LOADING_FAULTS as error:
        cause = str(error).splitlines()[0]
        logger.warning(f"Passages are chosen less well, since {name} can't be loaded: {cause}")
        return None
