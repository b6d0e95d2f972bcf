"""How well a line fits a question: by its meaning, and by the words that they share."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import snowballstemmer
import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModel, PreTrainedTokenizerFast

from .lines import LOADING_FAULTS, UNSPACED, Line, SpeechError

MATCHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MOST_TOKENS = 128
# A line's score is its cosine with the question, and up to this much more for the question's words.
# The cosine finds "pets" in a line about dogs, and the words find names and numbers.
WORDS_WEIGHT = 0.3
MENTIONED = 0.5  # From this score on, a line mentions a thing. One with all its words always does.
SHARPNESS = 8.0  # Logits for each unit of a score.
EMPTY_WORDS = frozenset(
    """
    a about all also am an and any anybody anyone anything are as at be been being by can could did
    do does for from get had has have he her here hers him his how i if in is it its many me much
    must my of on or our s she should so some somebody someone something than that the their them
    then there these they this those to up us was we were what when where which who whom whose why
    will with would you your
    according audio clip dialogue discuss discussed discussing hear heard mention mentioned mentions
    narrator people presenter recording said say saying says speak speaker speaking speech spoken
    summarise summarize talk talked talking talks tell transcribe video word words
    """.split()  # noqa: SIM905
)
WORD = re.compile(rf"[{UNSPACED}]+|[^\W{UNSPACED}]+")
IDENTIFIER = re.compile(r"\b[a-z]{2,}(?:[A-Z_][a-z]+)+\b")
ARTICLES = {"a", "an", "the", "any"}


class Query(NamedTuple):
    vector: Tensor  # (width,), of length 1
    words: frozenset[str]  # From `key_words`

    def scores(self, texts: Sequence[str], cosines: Tensor) -> Tensor:
        """Return each line's score, from its text and its cosine with `vector`."""
        shares = torch.tensor([share_in(self.words, text) for text in texts])
        scores = cosines + WORDS_WEIGHT * shares
        return scores.where(shares < 1, scores.clamp(min=MENTIONED))

    def is_mentioned_in(self, line: Line, score: float) -> bool:
        """A screen's scraps are near in meaning to much, so there it takes the very words."""
        return share_in(self.words, line.text) == 1 if line.is_written else score >= MENTIONED


def belief_in(score: float) -> float:
    """Return a line's score as `find` gives one: 0.5 for a bare mention, and up to 1."""
    return torch.tensor(SHARPNESS * (score - MENTIONED)).sigmoid().item()


def key_words(text: str) -> frozenset[str]:
    """Return the words that carry a text's meaning. In a mere name, such as "the US", all do."""
    words = set(WORD.findall(text.casefold())) - ARTICLES
    return frozenset(words if len(words) == 1 else words - EMPTY_WORDS)


def as_spoken(text: str) -> str:
    """Write names from code, such as "getUserName" and "user_name", as a transcript has them."""
    return IDENTIFIER.sub(lambda name: re.sub("_|(?=[A-Z])", " ", name[0]).lower(), text)


def key_of(text: str) -> str:
    """Return its letters and digits. Whisper and OCR are unsure of spaces, case and punctuation."""
    return re.sub(r"[\W_]", "", text.casefold())


def share_in(words: frozenset[str], text: str) -> float:
    """Return the share of `words` that a text has, in any form."""
    folded = text.casefold()
    if not (likely := [word for word in words if root_of(word) in folded]):  # Quick to see.
        return 0.0
    stems = set(map(stem_of, WORD.findall(folded)))
    # Where words have no spaces between them, any place counts.
    found = [x for x in likely if stem_of(x) in stems or re.match(f"[{UNSPACED}]", x)]
    return len(found) / len(words)


@lru_cache(2**16)
def stem_of(word: str) -> str:
    """A stemmer keeps state, so threads can't share one."""
    return snowballstemmer.stemmer("english").stemWord(word)


def root_of(word: str) -> str:
    """Return letters that every form of a word begins with: "polic", for the stem "polici"."""
    return stem_of(word).removesuffix("e").removesuffix("i")


@torch.no_grad()
def embed(texts: Sequence[str], name: str) -> Tensor:
    """Return a unit vector for each text, (texts, width), rounded as the cache keeps them."""
    model, tokenizer = load_matcher(name)
    options = {"padding": True, "truncation": True, "max_length": MOST_TOKENS}
    inputs = tokenizer(list(texts), return_tensors="pt", **options)
    tokens = model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
    return normalize(tokens.sum(1), dim=1).half()


@lru_cache(1)
def load_matcher(name: str) -> tuple[Any, Any]:
    """It is small, so it stays on the CPU, in float32 and mapped from its file."""
    try:
        # The tokenizer's own class would build it anew from the same file, in a second more.
        tokenizer = PreTrainedTokenizerFast.from_pretrained(name)
        options = {"dtype": torch.float32, "trust_remote_code": False}
        return AutoModel.from_pretrained(name, **options), tokenizer
    except LOADING_FAULTS as error:
        raise SpeechError(f"{name} can't be loaded: {str(error).splitlines()[0]}") from error
