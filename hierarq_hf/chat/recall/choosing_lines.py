"""Ranking passages, and which of their lines a reader is given for a question."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from ...configuration_hierarq_chat import SMALL_WIDTH, HierarQChatConfig
from ...questions.recognising import Question
from ...shared.calibration import Calibration
from ...shared.evidence import LEAST_SHARE, MOST_SPANS, Span, span_of, span_of_line
from ...text.lines import Line
from ...text.matching import key_of
from ...text.reranking import ENGLISH, is_english, rerank
from .passages import Passage, best_first

FEW_SENTENCES = 32  # With more, the bar for a passage rises.
MARGIN = 0.2  # Other passages are read if they score within this much of the best.
# A reranked passage's score is the mean of the matcher's, and of the reranker's on the same scale.
AT_ZERO, PER_LOGIT, NO_ANSWER = 0.6, 0.045, -11.0
MOST_RERANKED = 32  # Of each sense.
SCALE = 15.0  # From scores to logits, for their shares of the evidence.
SEEN_SHARE = 0.25  # Of the evidence, which is left to the pictures when lines are read.


def reranked(
    passages: Sequence[Passage], words: str, question: Question, config: HierarQChatConfig
) -> list[Passage]:
    """Return the passages, best first. English ones are scored anew, each as a whole."""
    is_asked_in_english = ENGLISH.search(question.focus) or question.sought
    scored = []
    for is_written in False, True:
        own = [x for x in passages if x.line.is_written == is_written]
        lines = [line for passage in own for line in passage.lines]
        if own and config.reranker and is_asked_in_english and is_english(lines):
            own = [_reranked(x, words, config.reranker, place) for place, x in enumerate(own)]
        scored += own
    return list(best_first(scored))


def _reranked(passage: Passage, words: str, reranker: str, place: int) -> Passage:
    logit = rerank(words, passage.whole.text, reranker) if place < MOST_RERANKED else NO_ANSWER
    if logit is None:
        return passage
    return passage._replace(score=(passage.score + AT_ZERO + PER_LOGIT * logit) / 2)


def apart(passages: Sequence[Passage]) -> list[Passage]:
    """Return those that repeat no better one's lines, as a slide that is shown again would."""
    distinct, known = [], set[str]()
    for passage in passages:
        if key_of(passage.line.text) not in known:
            distinct.append(passage)
            known |= {key_of(line.text) for line in passage.lines}
    return distinct


def least_score(
    question: Question, best_glance: float | None, sentences: int, fitted: Calibration
) -> float:
    """Return what the best line must score. `best_glance` is None if there are no pictures."""
    if best_glance is None or question.asks_to_hear or question.asks_why:
        return fitted.fits_at_all
    if question.asks_to_see:
        return fitted.fits_for_sight
    bar = float(np.interp(best_glance, fitted.glances_of_bars, fitted.bars))
    if question.sought:
        bar = max(bar, fitted.fits_for_a_thing)
    bar += fitted.bar_per_doubling * math.log2(max(sentences / FEW_SENTENCES, 1))
    return min(bar, max(fitted.bars))


def lines_to_read(passages: Sequence[Passage], most: int) -> list[Line]:
    """Return the best passages' lines, in the order in which they were said."""
    good = [passage for passage in passages if passage.score >= passages[0].score - MARGIN]
    by_worth = [line for x in good for line in (x.line, *x.after, *x.before)]
    return sorted(list(dict.fromkeys(by_worth))[:most])


def can_read(config: HierarQChatConfig, lines: Sequence[Line]) -> bool:
    """Whether the lines are English, or the VLM is large enough to know other languages."""
    return config.get_text_config().hidden_size > SMALL_WIDTH or is_english(lines)


def evidence_of_passages(passages: Sequence[Passage], seen: Sequence[Span] = ()) -> list[Span]:
    """Return the passages' own lines and the spans that were seen, with their shares."""
    best = sorted(passages, key=lambda passage: -passage.score)[:MOST_SPANS]
    shares = torch.tensor([SCALE * passage.score for passage in best]).softmax(0)
    shares *= 1 - SEEN_SHARE if seen else 1
    spans = [span_of_line(x.line, share) for x, share in zip(best, shares.tolist(), strict=True)]
    spans += [span_of(x.start, x.end, SEEN_SHARE * x.score, x.heard, x.written) for x in seen]
    spans.sort(key=lambda span: -span.score)
    return [span for span in spans[:MOST_SPANS] if span.score >= LEAST_SHARE]
