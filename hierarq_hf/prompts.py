"""The text side of the inputs: a prompt's nouns, and tokens for each model that reads them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

# The Q-Formers and BERT have 512 positions. Training and answering share the one limit.
MAX_PROMPT_TOKENS = 512
IGNORED = -100


def extract_nouns(prompt: str) -> list[str]:
    """Return the nouns of an English prompt, in order. A verb such as "park" may slip in."""
    from textblob.en import tag  # Imported here because it takes seconds.

    # In lower case, or the tagger takes every capitalised word for a name.
    return [
        word
        for word, kind in tag(prompt.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
        if kind.startswith("NN") and len(word) > 1 and any(map(str.isalpha, word))
    ]


def with_template(question: str, task_prompt: str | None) -> str:
    """Put a question into the task's prompt, if that is a template such as "Q: {} A:"."""
    return task_prompt.replace("{}", question) if task_prompt and "{}" in task_prompt else question


def end_token_id(tokenizer: Any) -> int:
    """Return the token that ends an answer. BLIP's is BERT's separator."""
    return tokenizer.sep_token_id if tokenizer.eos_token_id is None else tokenizer.eos_token_id


def _pad(rows: list[list[int]], value: int) -> Tensor:
    tensors = [torch.tensor(row, dtype=torch.long) for row in rows]
    return torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=value)


def _encode(tokenizer: Any, texts: Sequence[str], **options: Any) -> list[list[int]]:
    # A "[SEP]" or "</s>" that a user types stays text.
    return tokenizer(list(texts), split_special_tokens=True, verbose=False, **options)["input_ids"]


def tokenize_prompts(tokenizer: Any, texts: Sequence[str], prefix: str) -> dict[str, Tensor]:
    """Return `{prefix}input_ids` and `{prefix}attention_mask`, padded on the right."""
    rows = _encode(tokenizer, texts)
    for text, row in zip(texts, rows, strict=True):
        if len(row) > MAX_PROMPT_TOKENS:
            raise ValueError(
                f"The prompt {text[:40]!r}... has {len(row)} tokens; the limit is "
                f"{MAX_PROMPT_TOKENS}. Shorten it."
            )
    return {
        f"{prefix}input_ids": _pad(rows, tokenizer.pad_token_id),
        f"{prefix}attention_mask": _pad([[1] * len(row) for row in rows], 0),
    }


def tokenize_answers(tokenizer: Any, answers: Sequence[str]) -> Tensor:
    """Return labels: each answer's tokens and the end token, padded with -100."""
    rows = _encode(tokenizer, answers, add_special_tokens=False)
    return _pad([[*row, end_token_id(tokenizer)] for row in rows], IGNORED)


def tokenize_options(tokenizer: Any, options: Sequence[str]) -> Tensor:
    """Return labels for answers that are to be told apart."""
    labels = tokenize_answers(tokenizer, options)
    seen: dict[tuple[int, ...], str] = {}
    for option, row in zip(options, labels.tolist(), strict=True):
        if (twin := seen.setdefault(tuple(row), option)) != option:
            raise ValueError(f"To this model {twin!r} and {option!r} are the same. Rename one.")
    return labels
