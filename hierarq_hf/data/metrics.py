"""Scoring generated answers."""

import unicodedata
from collections.abc import Sequence
from statistics import fmean


def words(text: str) -> list[str]:
    """Return the words, less the case, accents and punctuation that BERT's tokenizer loses."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")
    spaced = "".join(" " if unicodedata.category(x).startswith("P") else x for x in plain)
    return spaced.split()


def score_answers(predictions: Sequence[str], answers: Sequence[str]) -> dict[str, float]:
    """Return exact-match accuracy, and that of MSVD-QA's rule: the first word alone may match."""
    pairs = [(words(a), words(b)) for a, b in zip(predictions, answers, strict=True)]
    return {
        "accuracy": fmean(said == right for said, right in pairs),
        "first_word_accuracy": fmean(right in (said, said[:1]) for said, right in pairs),
        "count": len(pairs),
    }
