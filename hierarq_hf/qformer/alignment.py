"""A first lesson for new Q-Formers, without the language model: to point at the answer's words.

The paper's Q-Formers come from InstructBLIP, and so have had one. Through a frozen language model
alone, a few hundred examples teach random ones only the form of an answer.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ..questions.tidying import IGNORED
from .layers import Tokens

OWN_LOGIT = 8.0  # What a typical word gets from a video token that equals its embedding.


def word_ids_of(tokenizer: Any, answers: Iterable[str]) -> Tensor:
    """Return the tokens of some answers, as often as they come, without the one that ends them."""
    rows = tokenizer(list(answers), add_special_tokens=False, split_special_tokens=True)
    return torch.tensor(sorted(token for row in rows["input_ids"] for token in row))


def word_loss(video: Tokens, embeddings: nn.Module, labels: Tensor, word_ids: Tensor) -> Tensor:
    """Return the cross-entropy of the answer's tokens, in any order, as a choice among `word_ids`.

    `video` is what the language model would be given. Tokens of `labels`, (batch, n), that are not
    among `word_ids`, such as the end token, count as right.
    """
    real = video.mask[..., None]
    mean_token = (video.values * real).sum(1) / real.sum(1)  # (batch, width)
    word_ids, frequencies = word_ids.to(mean_token.device).unique(return_counts=True)
    labels = labels.to(mean_token.device)
    with torch.no_grad():
        words = embeddings(word_ids).to(mean_token)  # (words, width)
        words = words * (OWN_LOGIT / words.square().sum(1).mean())
    # Common words are expected anyway, so the video's tokens are left to say what sets it apart.
    log_chances = ((mean_token @ words.T).float() + frequencies.log()).log_softmax(1)
    counts = (labels[..., None] == word_ids).sum(1)  # (batch, words)
    return -(counts * log_chances).sum() / (labels != IGNORED).sum()
