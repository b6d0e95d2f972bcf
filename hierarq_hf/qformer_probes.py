"""Turning an English question into a probe: a yes/no question that finds the frames it is about."""

import re
from typing import NamedTuple

from .typed_text import without_placeholders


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
    "this that it there the a an something he she they him her them you we i here happen happens "
    "happened happening going on in of to be being do see seen shown show shows showing visible "
    "about take takes place appear appears come comes thing things scene screen picture video next "
    "time activity action task event events story"
)
VIDEO = r"(the|this|my) (video|clip|film|movie|footage|recording)\b(?! game)"
WHOLE = re.compile(
    r"\b(mainly|mostly|most of|overall|generally|in general|throughout|always|all the time|never|"
    r"usually|topic|theme|genre|summar\w+|steps|how (many times|often)|\d+:\d\d|(whole|entire) "
    rf"(video|clip|time)|main (activity|action|subject|character|idea|point|thing)|{VIDEO})\b"
)
# Not "the end of the road", "the first floor" or "who scores first", which may be at any time.
EDGE = r"\b((at|in) the (very )?({0})( of {2}|\b(?! of))|{1} (thing|scene|shot|frame)|{3} {1}$)"
SHOWN = "(happens?|happened|appears?|appeared|shown|seen)"
EARLY = EDGE.format("beginning|start", "first", VIDEO, SHOWN) + r"|\bat first$"
LATE = EDGE.format("end", "last", VIDEO, SHOWN) + r"|\b((right )?now|currently)\b"
# Ways of saying it that change nothing, and their plain forms.
PLAIN = {
    r"^(\w+)['\N{RIGHT SINGLE QUOTATION MARK}]s\b": r"\1 is",
    r"^(can|do|did) you see\b": "is there",
    r"^(can|could) you tell me (?=wh|how)": "",
    r" (short answer|answer|a):.*": "",  # The rest of a template, if the question has no "?".
    rf" (in|during) {VIDEO}": "",
}


class Probe(NamedTuple):
    text: str = ""  # Empty if no frame is more relevant than another by what it shows.
    lean: int = 0  # -1 if the question is about the beginning, and 1 if about the end.
    is_question: bool = False  # Whether the probe is itself what was asked.


def is_question(text: str) -> bool:
    first = re.split(r"\W", text.strip().lower())[0]
    return first in QUESTION_WORDS or first in AUXILIARIES


def probe_from_question(prompt: str) -> Probe:
    """Return the probe of a question, which may stand in a template such as "Q: ... A:"."""
    text = " ".join(prompt.lower().partition("?")[0].split())
    text = re.sub(r"\b(mrs?|ms|dr|st)\.", r"\1", text)
    text = next(filter(_asks, reversed(re.split(r"[.!] |(?<!answer): ", text))), "")
    if not is_question(text):  # "In the kitchen, what is he slicing?"
        where, _, question = text.partition(", ")
        text = f"{question} {where}".strip()
    for form, plain in PLAIN.items():
        text = re.sub(form, plain, text)
    lean = bool(re.search(LATE, text)) - bool(re.search(EARLY, text))
    if WHOLE.search(text := re.sub(f"{EARLY}|{LATE}", "", text)):
        return Probe("", lean)
    first, *rest = re.findall(r"\w[\w'-]*", text) or [""]
    if first in AUXILIARIES:
        # "Is there a dog?" is settled by one frame. "Is it raining?" is not by the rainiest one.
        exists = bool(rest) and rest[0] in INDEFINITE or "ever" in rest
        return Probe(f"{first} {' '.join(rest)}?" if exists else "", lean, exists)
    words = _statement(first, rest)
    return Probe("" if VAGUE.issuperset(words) else f"is this {' '.join(words)}?", lean)


def probe_from_description(description: str) -> str:
    """Return the question whether a frame shows what is described, or what a question asks."""
    text = " ".join(without_placeholders(description).split())
    if is_question(text) and (text.endswith("?") or text.lower().startswith(("is ", "are "))):
        return probe_from_question(text).text or f"{text.rstrip('?')}?"
    return f"is this {text.rstrip('?.!')}?"


def _asks(sentence: str) -> bool:
    return is_question(sentence) or is_question(sentence.partition(", ")[2])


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
