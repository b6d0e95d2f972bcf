"""The text side of the inputs: a prompt's nouns, and tokens for each model that reads them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..questions.tidying import IGNORED, MAX_PROMPT_LETTERS, check_characters
from ..sources import end_token_id
from .relevance.probes import Probe

# The Q-Formers and BERT have 512 positions. Training and answering share the one limit.
MAX_PROMPT_TOKENS = 512


def extract_nouns(prompt: str) -> list[str]:
    """Return the nouns of an English prompt, in order. A verb such as "park" may slip in."""
    from textblob.en import tag  # Imported here because it takes seconds.

    # In lower case, or the tagger takes every capitalised word for a name.
    return [
        word
        for word, kind in tag(prompt.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        if kind.startswith("NN") and len(word) > 1 and any(map(str.isalpha, word))
    ]


def _encode(tokenizer: Any, texts: Sequence[str], **options: Any) -> list[list[int]]:
    for text in texts:
        check_characters(text)
    # A "[SEP]" or "</s>" that a user types stays text.
    return tokenizer(list(texts), split_special_tokens=True, verbose=False, **options)["input_ids"]


def _padded(tokenizer: Any, rows: list[list[int]], prefix: str = "") -> dict[str, Tensor]:
    """Return `{prefix}input_ids` and `{prefix}attention_mask`, padded on the right."""
    # Not `tokenizer(..., padding=True)`, which changes a tokenizer that threads may share.
    batch = tokenizer.pad(
        {"input_ids": rows}, padding_side="right", return_attention_mask=True, return_tensors="pt"
    )
    return {f"{prefix}{name}": tensor for name, tensor in batch.items()}


def encode_prompts(tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
    """Return each prompt's ids. One past the limit is refused, and a huge one without delay."""
    rows = _encode(tokenizer, [text[:MAX_PROMPT_LETTERS] for text in texts]) if texts else []
    for text, row in zip(texts, rows, strict=True):
        if len(row) > MAX_PROMPT_TOKENS or len(text) > MAX_PROMPT_LETTERS:
            raise ValueError(
                f"The prompt {text[:40]!r}... is too long: the limit is {MAX_PROMPT_TOKENS} "
                f"tokens, and {MAX_PROMPT_LETTERS:,} characters. Shorten it."
            )
    return rows


def tokenize_prompts(tokenizer: Any, texts: Sequence[str], prefix: str) -> dict[str, Tensor]:
    return _padded(tokenizer, encode_prompts(tokenizer, texts), prefix)


def tokenize_probes(
    tokenizer: Any, qformer_tokenizer: Any, probes: Sequence[Probe]
) -> dict[str, Tensor]:
    """Return the fields of `Probes`, each with "probe_" in front."""
    answers = _yes_and_no(tokenizer)
    data = {
        "probe_answer_ids": torch.tensor([answers if x.scores_frames else (0, 0) for x in probes]),
        "probe_lean": torch.tensor([x.lean for x in probes]),
        "probe_is_question": torch.tensor([x.is_question for x in probes]),
    }
    texts = [probe.text or "?" for probe in probes]  # A row needs a token, even if it goes unused.
    for reader, prefix in (tokenizer, "probe_"), (qformer_tokenizer, "probe_qformer_"):
        # A probe may be a word longer than its prompt, which must not get that refused.
        rows = [row[:MAX_PROMPT_TOKENS] for row in _encode(reader, texts)]
        data |= _padded(reader, rows, prefix)
    return data


def _yes_and_no(tokenizer: Any) -> tuple[int, int]:
    """Return the first tokens in which the two answers differ, or zeros if there are none."""
    yes, no = _encode(tokenizer, ["yes", "no"], add_special_tokens=False)
    for yes_id, no_id in zip(yes, no, strict=False):
        if yes_id != no_id:
            return yes_id, no_id
    return 0, 0


def tokenize_answers(tokenizer: Any, answers: Sequence[str]) -> Tensor:
    """Return labels: each answer's tokens and the end token, padded with -100."""
    rows = _encode(tokenizer, answers, add_special_tokens=False)
    batch = _padded(tokenizer, [[*row, end_token_id(tokenizer)] for row in rows])
    return batch["input_ids"].masked_fill(batch["attention_mask"] == 0, IGNORED)


def tokenize_options(tokenizer: Any, options: Sequence[str]) -> Tensor:
    """Return labels for answers that are to be told apart."""
    labels = tokenize_answers(tokenizer, options)
    seen: dict[tuple[int, ...], str] = {}
    for option, row in zip(options, labels.tolist(), strict=True):
        if (twin := seen.setdefault(tuple(row), option)) != option:
            raise ValueError(f"To this model {twin!r} and {option!r} are the same. Rename one.")
    return labels
