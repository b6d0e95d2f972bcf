"""Which answer the paper's model is taught, however a trainer passes it.

Here `input_ids` is the prompt alone, and `labels` the answer alone. Trainers that take their own
loss keep `labels` back, so the processor gives the answer under two more names: `answer_ids`, which
always reaches the model, and `shift_labels`, by which TRL knows that they need no shifting.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..questions.tidying import IGNORED
from ..shared.trainer_support import USE_THE_COLLATOR

ANSWER_INPUTS = "labels", "answer_ids", "shift_labels"


def answer_to_teach(
    labels: Tensor | None, answer_ids: Tensor | None, input_ids: Tensor | None
) -> Tensor | None:
    """Return `labels`, unless they were copied from `input_ids`, as for a causal model."""
    if labels is None:
        return answer_ids
    if answer_ids is not None and torch.equal(labels, answer_ids):
        return labels
    if input_ids is None or not _is_copy(labels, input_ids):
        return labels
    if answer_ids is None:
        raise ValueError(
            "labels are a copy of input_ids, which here is the prompt alone, so no answer would be "
            "learnt. Make the inputs with processor(..., text_target=answers), or with "
            "processor.apply_chat_template(messages, tokenize=True, return_dict=True) from "
            "messages that end with the answer."
        )
    return answer_ids


def _is_copy(labels: Tensor, input_ids: Tensor) -> bool:
    if labels.shape != input_ids.shape:
        return False
    return bool(((labels == input_ids.to(labels.device)) | (labels == IGNORED)).all())


def check_loss_of_trl(answer_ids: Tensor | None, arguments: Mapping[str, Any]) -> None:
    """Refuse a training step without labels in which TRL's own loss would miss the answer.

    Of the trainers that keep the labels back, only TRL's passes `use_cache`.
    """
    if "use_cache" not in arguments:
        return
    if answer_ids is None:
        raise ValueError(f"This batch has no answer to learn. {USE_THE_COLLATOR}")
    if "shift_labels" in arguments:  # Its usual loss takes them out.
        raise ValueError(
            "TRL's label_smoothing_factor and compute_loss_func shift the labels, which here are "
            "the answer alone. Use them with Transformers' Trainer."
        )
