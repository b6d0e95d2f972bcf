"""Scoring answers, labels and captions."""

import math
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from statistics import fmean, pstdev
from typing import Any

from ..tables.rows import Row
from ..training_settings import Recipe

Z = 1.96  # For intervals of 95%.


def words(text: str) -> list[str]:
    """Return the words, less the case, accents and punctuation that BERT's tokenizer loses."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")
    return "".join(" " if unicodedata.category(x).startswith("P") else x for x in plain).split()


def wilson_interval(share: float, count: int) -> list[float]:
    middle = (share + Z**2 / (2 * count)) / (1 + Z**2 / count)
    half = Z * math.sqrt(share * (1 - share) / count + (Z / (2 * count)) ** 2) / (1 + Z**2 / count)
    return [max(middle - half, 0), min(middle + half, 1)]


def check_scorer(rows: Sequence[Row], recipe: Recipe) -> None:
    """Fail now, not after hours of answering, if the rows could not be scored."""
    if rows[0].kind == "captions" and not find_spec("pycocoevalcap"):
        raise ValueError("Scoring captions needs pycocoevalcap: pip install pycocoevalcap")
    if recipe.metric == "coco" and not shutil.which("java"):
        raise ValueError(
            "The published caption scores need Java. Install it, or --set metric=exact."
        )


def score(
    rows: Sequence[Row], predictions: Sequence[str], recipe: Recipe, in_sentences: bool = False
) -> dict[str, Any]:
    """Return the scores. The first is the one to compare models by, and `interval` is its own.

    A chat model's leading article is ignored, except under a recipe, whose scores are comparable.
    """
    if rows[0].kind == "captions":
        return _score_captions(rows, predictions, published=recipe.metric == "coco")

    def matches(row: Row, said: str, first_word: bool, strict: bool) -> bool:
        if row.options:  # "C" is not "C#".
            return said == row.answers[0]
        if strict:
            return row.answers[0] == (said.split(" ")[0] if first_word else said)
        right, given = words(row.answers[0]), words(said)
        if in_sentences and not recipe.name:
            right, given = _without_article(right), _without_article(given)
        return right in (given, given[: 1 if first_word else None])

    pairs = list(zip(rows, predictions, strict=True))
    first_word, strict = recipe.metric == "first_word", recipe.annotations.get("strict", False)
    right = [matches(row, said, first_word, strict) for row, said in pairs]
    by_type = defaultdict(list)
    for row, is_right in zip(rows, right, strict=True):
        by_type[_type_of(row)].append(is_right)
    scores = {
        "accuracy": fmean(right),
        "interval": wilson_interval(fmean(right), len(right)),
        "count": len(right),
        "first_word_accuracy": fmean(
            matches(*pair, first_word=True, strict=False) for pair in pairs
        ),
        "by_type": {k: {"accuracy": fmean(v), "count": len(v)} for k, v in sorted(by_type.items())},
    }
    if strict:
        scores["lenient_accuracy"] = fmean(matches(*x, first_word, strict=False) for x in pairs)
    if "windows" in recipe.annotations:
        votes: dict[Any, Counter] = defaultdict(Counter)
        for row, said in pairs:
            votes[row.video, tuple(words(row.answers[0]))][tuple(words(said))] += 1
        scores["video_accuracy"] = fmean(
            x.most_common(1)[0][0] == key[1] for key, x in votes.items()
        )
    if recipe.metric == "judge":
        scores["note"] = (
            "This is exact match. The published score is a judge's, and not comparable."
        )
    return scores


def _without_article(answer: list[str]) -> list[str]:
    return answer[1:] if answer[1:] and answer[0] in ("a", "an", "the") else answer


def _type_of(row: Row) -> str:
    if row.type or row.kind == "label":
        return row.type or row.answers[0]
    return (words(row.cells.get("as_published", row.cells).get("question", "")) or [""])[0]


def _score_captions(
    rows: Sequence[Row], predictions: Sequence[str], published: bool
) -> dict[str, Any]:
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.meteor.meteor import Meteor
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    references: dict[Any, list[str]] = defaultdict(list)
    said = {}
    for row, prediction in zip(rows, predictions, strict=True):  # Rows of one clip count as one.
        references[row.clip] += row.answers
        said[row.clip] = [prediction]

    def tokenise(texts: dict[Any, list[str]]) -> dict[Any, list[str]]:
        if published:
            return PTBTokenizer().tokenize(
                {
                    clip: [{"caption": " ".join(x.split())} for x in each]
                    for clip, each in texts.items()
                }
            )
        return {clip: [" ".join(words(x)) for x in each] for clip, each in texts.items()}

    both = tokenise(references), tokenise(said)
    cider, each_cider = Cider().compute_score(*both)
    half = Z * pstdev(each_cider) / math.sqrt(len(said))
    return {
        "cider": float(cider),
        "interval": [float(max(cider - half, 0)), float(cider + half)],
        "count": len(said),
        "bleu4": Bleu(4).compute_score(*both, verbose=0)[0][3],
        "rouge_l": float(Rouge().compute_score(*both)[0]),
        **({"meteor": Meteor().compute_score(*both)[0]} if published else {}),
    }


def _show(name: str, value: Any) -> str:
    if name.endswith("accuracy"):
        return f"{value:.1%}"
    return f"{value:.3f}" if isinstance(value, float) else str(value)


def headline(scores: dict[str, Any]) -> str:
    (name, value), (low, high) = next(iter(scores.items())), scores["interval"]
    value, low, high = (_show(name, x) for x in (value, low, high))
    return f"{name} {value} on {scores['count']} (95% interval {low} to {high})"


def report(scores: dict[str, Any]) -> Iterator[str]:
    yield headline(scores)
    for name, value in list(scores.items())[3:]:  # After those of the headline.
        if name == "by_type":
            yield from (f"  {k}: {v['accuracy']:.1%} on {v['count']}" for k, v in value.items())
        else:
            yield f"{name.replace('_', ' ')}: {_show(name, value)}"


def judge_input(rows: Sequence[Row], predictions: Sequence[str]) -> dict[str, Any]:
    """Return, for each type of question, what MovieChat's judging script reads."""
    files: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for row, said in zip(rows, predictions, strict=True):
        texts = row.cells.get("as_published", {"question": row.question, "answer": row.answers[0]})
        files[row.type or "global"][row.video.name].append({**texts, "pred": said})
    return files
