"""Results as programs read them."""

import json
import math
from collections.abc import Iterable
from typing import Any

from ..asking.answering import Answer


def json_line(record: Any) -> str:
    """Return strict JSON, in ASCII. It has no NaN or infinity, so those are written as null."""
    lenient = json.dumps(record, default=str)
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None))


def check_answers(answers: Iterable[Answer]) -> None:
    """Refuse answers that rest on NaN: their text is arbitrary, and would pass for a result."""
    for answer in answers:
        scores = *answer.probabilities.values(), *(span.score for span in answer.evidence)
        if not all(map(math.isfinite, scores)):
            raise ValueError(
                "The model's scores are not numbers. Its weights are damaged, or overflow in this "
                "precision: try --dtype float32."
            )
