"""What an answer claims that words can bear out: its quotations, numbers, times and names."""

import re

from .matching import EMPTY_WORDS, WORD, key_of, key_words, share_in

QUOTATION = re.compile(r"[\"“]([^\"“”]+)(?:[\"”]|$)|(?<!\w)['‘](.+?)['’](?!\w)")
NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
NUMBERING = re.compile(r"^\W*\d+[.)] ", re.MULTILINE)
NUMBER_WORDS = "two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
DIGITS = {word: str(number) for number, word in enumerate(NUMBER_WORDS, 2)}
COUNT = re.compile(  # Such as "two dogs", and not "two minutes".
    rf"\b(?:{'|'.join(NUMBER_WORDS)})\b(?! (?:second|minute|hour|day|week|month|year|degree))",
    re.IGNORECASE,
)
NAME = re.compile(r"(?<=[\w,] )[A-Z](?:[a-z]|\w\w)\w*")  # It begins no sentence. Not "TV".
NEW_PHRASE = re.compile(r", | (?:with|that|which|titled|called|named|labell?ed|in|on|at|for) ")
# With these a model frames any answer.
FRAMING = frozenset(["image", "picture", "shows", "shown", "person", "someone", "screen", "reads"])


def unsupported_claims(answer: str, evidence: str, question: str = "") -> list[str]:
    """Return those that stand neither in the evidence nor, but for quotations, in the question."""
    answer, known = NUMBERING.sub("", answer), f"{evidence} {question}"
    quotations = ["".join(groups) for groups in QUOTATION.findall(answer)]
    quotable, numbers, names = key_of(evidence), numbers_in(known), key_of(known)
    return [
        *(x for x in quotations if key_of(x) not in quotable),
        *(x for x in numbers_in(answer) if x not in numbers),
        *(x for x in NAME.findall(answer) if key_of(x) not in names),
    ]


def unseen_claims(answer: str, evidence: str, question: str = "") -> list[str]:
    """Like `unsupported_claims`, for an answer from pictures, in which things can be counted."""
    return unsupported_claims(COUNT.sub("some", answer), evidence, question)


def numbers_in(text: str) -> list[str]:
    """Return them in digits, without the commas of thousands."""
    spelt = [DIGITS[word] for word in WORD.findall(text.casefold()) if word in DIGITS]
    return [*spelt, *(number.replace(",", "") for number in NUMBER.findall(text))]


def share_of_words_in(answer: str, evidence: str, question: str = "") -> float:
    """Return the share of what an answer adds to its question that the evidence has too."""
    words = key_words(answer) - EMPTY_WORDS - FRAMING
    news = frozenset(word for word in words if not share_in(frozenset([word]), question))
    return share_in(news, evidence)


def before_its_first_claim(sentence: str, evidence: str) -> str:
    """Return a description up to the phrase with its first unseen claim, or else without any."""
    if not unseen_claims(sentence, evidence):
        return sentence
    beginnings = [sentence[: phrase.start()] for phrase in NEW_PHRASE.finditer(sentence)]
    sound = [x for x in beginnings if not unseen_claims(x, evidence)]
    if sound:
        return f"{sound[-1].rstrip(', ')}."
    for claim in QUOTATION, NAME, NUMBER:  # It is in the first phrase, as in "A Persian cat".
        sentence = claim.sub("", sentence)
    return " ".join(sentence.split()).replace(" .", ".")
