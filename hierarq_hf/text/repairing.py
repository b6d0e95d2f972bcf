"""Mending what a small model writes: it goes round in circles, and stops in mid-sentence."""

import re

from .claims import NUMBERING
from .lines import BETWEEN_SENTENCES, SENTENCE_END

# The same few words, three times or more in a row.
STUTTER = re.compile(r"\b([^\W\d].{0,80}?)(?:,? \1\b){2,}", re.IGNORECASE)


def without_loops(text: str) -> str:
    """Return the text with each sentence, and each item of a list in a sentence, only once."""
    rows, known = [], set[str]()
    for row in STUTTER.sub(r"\1", text).splitlines():
        number = "".join(NUMBERING.findall(row))
        fresh = []
        for sentence in BETWEEN_SENTENCES.split(row.removeprefix(number)):
            if _key(sentence) not in known:
                fresh.append(_without_repeated_items(sentence))
            known |= {_key(sentence)} - {""}
        rows += [number + " ".join(fresh)] if fresh else []
    return "\n".join(rows).strip()


def _without_repeated_items(sentence: str) -> str:
    items: dict[str, str] = {}
    for item in sentence.split(", "):
        items.setdefault(_key(item.removeprefix("and ")), item)
    if len(items) > sentence.count(", "):
        return sentence
    return ", ".join(items.values()).rstrip(".") + "."


def _key(words: str) -> str:
    return re.sub(r"\W+", " ", words.casefold()).strip()


def without_the_unfinished(text: str) -> str:
    """Return a text that was cut off, up to its last whole sentence or else its last clause."""
    if SENTENCE_END.search(text) and not re.search(r"(?:^|\n)\d+\.$", text):
        return text
    ends = [x.start() for x in re.finditer(r"\n|(?<=[^\d\n][.!?])\s", text)]
    if ends:
        return text[: ends[-1]].strip()
    clauses, comma, _ = text.rpartition(",")
    return f"{clauses}." if comma else text
