"""What `model.answer` takes and returns, in both families."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .evidence import Span

CANNOT_HEAR = "I can't hear this video. I only see its pictures."
UNTRAINED = "This model is untrained. Train it with examples/finetune.py, and ask the result."
SURE_CHOICE = 0.8  # The least probability of an option that is chosen as sure.
Choices = Sequence[Sequence[str]]  # For each question, the options to choose from, or none.


class _AnswerItems(NamedTuple):
    text: str
    probabilities: dict[str, float]  # Of each option, likeliest first; empty if there were none.
    evidence: list[Span]  # Best first.


class Answer(_AnswerItems):
    """It unpacks as `text, probabilities, evidence`."""

    is_cut: bool = False  # Whether it reached the limit on its length.
    sure: bool = True  # If not, the evidence does not settle it, or it could not be checked.


def unsure_answer(text: str) -> Answer:
    """Return words that stand in place of an answer."""
    answer = Answer(text, {}, [])
    answer.sure = False
    return answer


def written_answer(tokenizer: Any, ids: Tensor, end_ids: Any, evidence: list[Span]) -> Answer:
    """Return the answer whose tokens are `ids`. `end_ids` is a generation config's end token."""
    answer = Answer(tokenizer.decode(ids, skip_special_tokens=True).strip(), {}, evidence)
    ends = torch.tensor([] if end_ids is None else end_ids)
    answer.is_cut = not torch.isin(ids.cpu(), ends).any()
    return answer


def chosen_answer(options: Sequence[str], scores: Tensor, evidence: list[Span]) -> Answer:
    """Return the likeliest option, from each one's log-likelihood."""
    chances = zip(options, scores.softmax(0).tolist(), strict=True)
    ranked = dict(sorted(chances, key=lambda pair: -pair[1]))
    answer = Answer(next(iter(ranked)), ranked, evidence)
    answer.sure = ranked[answer.text] >= SURE_CHOICE
    return answer


def with_options(questions: Sequence[Any], options: Choices | None) -> list[tuple[Any, tuple]]:
    """Pair each question, or each prompt's number, with its distinct options."""
    options = [()] * len(questions) if options is None else options
    if len(options) != len(questions) or any(isinstance(x, str) for x in options):
        raise ValueError("Give a list of questions and, if any, a list of options for each one.")
    return list(zip(questions, (tuple(dict.fromkeys(x)) for x in options), strict=True))


def check_numbers(scores: Tensor) -> None:
    """Refuse NaN. What follows from it is arbitrary, and would pass for a result."""
    if not scores.isfinite().all():
        raise ValueError(
            "The model's scores are not numbers. Its weights are damaged, or overflow in this "
            "precision: try --dtype float32."
        )


def check_answers(answers: Iterable[Answer]) -> None:
    for _, probabilities, evidence in answers:
        check_numbers(torch.tensor([*probabilities.values(), *(span.score for span in evidence)]))
