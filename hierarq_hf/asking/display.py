"""How results are written for people and for programs."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from PIL import Image, ImageOps

from ..shared.answers import Answer
from ..shared.evidence import Span, words_of
from ..text.times import clock
from ..video.reading import Clip

NOT_SURE = "(Not sure.)"


def span_text(span: Span) -> str:
    """Write a span of evidence. Its score is only a share, which would read as a confidence."""
    times = "-".join(dict.fromkeys(map(clock, span[:2])))
    return " ".join([times, *words_of(span)])


def main_spans(evidence: Sequence[Span]) -> list[Span]:
    """Return the best three, less any so weak that it would mislead beside the best."""
    return [span for span in evidence[:3] if span.score >= evidence[0].score / 10]


def times_text(evidence: Sequence[Span]) -> str:
    return ", ".join(map(span_text, main_spans(evidence)))


def belief_text(span: Span) -> str:
    """Write a moment that was found, with the model's belief in it."""
    return with_words(f"{span_text(span)} ({span.score:.0%})", span)


def with_words(text: str, span: Span) -> str:
    return text + "".join(f' "{words}"' for words in words_of(span).values())


def span_records(spans: Iterable[Span]) -> list[dict[str, Any]]:
    """Only a span that was heard or written has such a key, with its words."""
    return [
        {"start": span.start, "end": span.end, "score": round(span.score, 4)} | words_of(span)
        for span in spans
    ]


def marked(answer: Answer) -> str:
    """Return an answer for a person to read. Its own text has no mark of doubt."""
    return answer.text if answer.sure else f"{answer.text} {NOT_SURE}"


def answer_record(answer: Answer) -> dict[str, Any]:
    record = {"answer": answer.text, "sure": answer.sure, "evidence": span_records(answer.evidence)}
    return record | ({"probabilities": answer.probabilities} if answer.probabilities else {})


def thumbnail(clip: Clip, time: float, side: int = 480) -> Image.Image:
    (picture,) = clip.pictures_at([time])
    return ImageOps.contain(Image.fromarray(picture), (side, side))


def json_line(record: Any) -> str:
    """Return strict JSON, in ASCII. It has no NaN or infinity, so those are written as null."""
    lenient = json.dumps(record, default=str)
    return json.dumps(json.loads(lenient, parse_constant=lambda _: None))
