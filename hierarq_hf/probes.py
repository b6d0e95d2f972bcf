"""Turning an English question into a probe: a yes/no question that finds the frames it is about."""

import re
from typing import NamedTuple


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


QUESTION_WORDS = _words("what who whom whose which where when why how")
AUXILIARIES = _words("is are was were do does did has have had can could will would")
DETERMINERS = _words("a an the this that these those his her their its my some someone something")
PREPOSITIONS = _words("in on at with near under behind inside next")
ASKED_FOR = _words("many much long old color colour colors colours kind kinds type types sort of")
INDEFINITE = _words("there a an any anyone anybody anything someone somebody something")
# A probe with only these would fit any frame.
VAGUE = _words(
    "this that it there the a an something happen happens happened happening going on in "
    "of to be being see seen shown show shows showing visible you we i here about take takes place "
    "appear appears come comes thing things scene screen picture"
)
WHOLE = re.compile(
    r"\b(mainly|mostly|most of|main|overall|generally|in general|throughout|whole|entire|always|"
    r"all the time|never|usually|topic|theme|genre|summar\w+|how (many times|often))\b"
)
# "In this video" says nothing. Otherwise, a question that names the video is about all of it.
VIDEO = r"(the|this|my) (video|clip|film|movie|footage|recording)\b(?! game)"
EARLY = r"\b((at|in) the (very )?(beginning|start)|(at )?first(?! (person|aid|base)))\b"
LATE = (
    r"\b((at|in) the (very )?end(?! of (?!" + VIDEO + r"))|(right )?now|currently|last|finally)\b"
)


class Probe(NamedTuple):
    text: str = ""  # Empty if no frame is more relevant than another by what it shows.
    lean: int = 0  # -1 if the question is about the beginning, and 1 if about the end.


def is_question(text: str) -> bool:
    first = re.split(r"\W", text.strip().lower())[0]
    return first in QUESTION_WORDS or first in AUXILIARIES


def probe_for(prompt: str) -> Probe:
    """Return the probe of a question, which may stand in a template such as "Q: ... A:"."""
    sentences = re.split(r"[.:!]\s", prompt.lower().partition("?")[0])
    text = " ".join(next(filter(is_question, reversed(sentences)), "").split())
    text = re.sub(r"^(\w+)['\N{RIGHT SINGLE QUOTATION MARK}]s\b", r"\1 is", text)
    lean = bool(re.search(LATE, text)) - bool(re.search(EARLY, text))
    text = re.sub(rf"{EARLY}|{LATE}|\b(in|of|during) {VIDEO}", "", text)
    if WHOLE.search(text) or re.search(VIDEO, text):
        return Probe("", lean)
    first, *rest = re.findall(r"\w[\w'-]*", text) or [""]
    if first in AUXILIARIES:
        # "Is there a dog?" is settled by one frame. "Is it raining?" is not by the rainiest one.
        exists = bool(rest) and rest[0] in INDEFINITE or "ever" in rest
        return Probe(f"{first} {' '.join(rest)}?" if exists else "", lean)
    words = _statement(first, rest)
    return Probe("" if VAGUE.issuperset(words) else probe_of(" ".join(words)), lean)


def probe_of(description: str) -> str:
    """Return the question whether a frame shows what is described."""
    text = " ".join(description.split()).rstrip("?.!")
    return f"{text}?" if text.lower().partition(" ")[0] in AUXILIARIES else f"is this {text}?"


def _statement(question_word: str, words: list[str]) -> list[str]:
    """Drop what is asked for, the auxiliary and "doing"; supply a subject if that was asked for."""
    asked = next((i for i, word in enumerate(words) if word not in ASKED_FOR), len(words))
    words = words[asked:]
    # The auxiliary comes at once, or after a noun or two: "which animal is eating?"
    at = next((i for i, word in enumerate(words[:3]) if word in AUXILIARIES), None)
    if at and question_word == "who":
        at = None
    rest = [word for i, word in enumerate(words) if i != at]
    subject = {"who": "someone", "what": "something"}.get(question_word)
    if subject and rest and not at and not asked and rest[0] not in DETERMINERS:
        is_verb = at is None or rest[0].endswith(("ing", "ed")) or rest[0] in PREPOSITIONS
        if is_verb or subject == "someone" and words[0] not in ("do", "does", "did"):
            return [subject, *rest]
    return [word for word in rest if word != "doing"]
