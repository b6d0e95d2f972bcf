"""Turning an English question into a probe: a yes/no question that finds the frames it is about."""

import re
from itertools import dropwhile
from typing import NamedTuple

from ...questions.about_now import is_about_now, without_now
from ...questions.tidying import AUXILIARIES, is_question, without_placeholders


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = _words("a an the this that these those his her their its my some someone something")
PREPOSITIONS = _words("in on at with near under behind inside next")
ASKED_FOR = _words("many much long old color colour colors colours kind kinds type types sort of")
INDEFINITE = _words("there a an any anyone anybody anything someone somebody something")
SUBJECTS = {"who": "someone", "what": "something"}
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
LATE = EDGE.format("end", "last", VIDEO, SHOWN) + r"|\bjust now\b"
# Ways of saying it that change nothing, and their plain forms.
PLAIN = {
    r"^(\w+)['\N{RIGHT SINGLE QUOTATION MARK}]s\b": r"\1 is",
    r"^(can|do|did) you see\b": "is there",
    r"^(can|could) you tell me (?=wh|how)": "",
    r" (short answer|answer|a):.*": "",  # The rest of a template, if the question has no "?".
    rf" (in|during) {VIDEO}": "",
    r" (up )?(until|till|before) now\b": "",
}
# A probe's `lean`. These numbers are in saved streams.
BEGINNING, ANY_TIME, END, NOW = -1, 0, 1, 2


class Probe(NamedTuple):
    """What finds a question's frames.

    A question about NOW needs no search. Its probe is the question itself, less its words of time,
    and is asked of the latest frame in the prompt's place.
    """

    text: str = ""  # Empty if no frame is more relevant than another by what it shows.
    lean: int = ANY_TIME  # The part of the video that the question is about.
    is_question: bool = False  # Whether the probe is itself what was asked.

    @property
    def scores_frames(self) -> bool:
        return bool(self.text) and self.lean != NOW


def probe_from_question(prompt: str) -> Probe:
    """Return the probe of a question, which may stand in a template such as "Q: ... A:"."""
    sentence = _main_sentence(prompt)
    text = _plain_question(sentence)
    early, late = bool(re.search(EARLY, text)), bool(re.search(LATE, text))
    if is_about_now(sentence):
        if not (early or late):
            return Probe(without_now(prompt), NOW, is_question=True)
        text, late = without_now(text), True  # "Is he still there at the end?"
    lean = ANY_TIME if early == late else BEGINNING if early else END

    text = re.sub(f"{EARLY}|{LATE}", "", text)
    words = re.findall(r"\w[\w'-]*", text)
    if not words or WHOLE.search(text):
        return Probe("", lean)
    first, rest = words[0], words[1:]
    if first in AUXILIARIES:
        # "Is there a dog?" is settled by one frame. "Is it raining?" is not by the rainiest one.
        if (rest and rest[0] in INDEFINITE) or "ever" in rest:
            return Probe(f"{' '.join(words)}?", lean, is_question=True)
        return Probe("", lean)
    statement = _statement(first, rest)
    if VAGUE.issuperset(statement):
        return Probe("", lean)
    return Probe(f"is this {' '.join(statement)}?", lean)


def probe_from_description(description: str) -> str:
    """Return the question whether a frame shows what is described, or what a question asks."""
    text = " ".join(without_placeholders(description).split())
    if is_question(text) and (text.endswith("?") or text.lower().startswith(("is ", "are "))):
        if is_about_now(text):  # Every frame is asked about, and to each it is now.
            text = without_now(text)
        return probe_from_question(text).text or f"{text.rstrip('?')}?"
    return f"is this {text.rstrip('?.!')}?"


def _main_sentence(prompt: str) -> str:
    """Return, in lower case, the last sentence that asks something, or else the very last."""
    text = " ".join(prompt.lower().partition("?")[0].split())
    text = re.sub(r"\b(mrs?|ms|dr|st)\.", r"\1", text)  # These end no sentence.
    sentences = re.split(r"[.!] |(?<!answer): ", text)
    questions = [sentence for sentence in sentences if _question_first(sentence)]
    return (questions or sentences)[-1]


def _question_first(sentence: str) -> str:
    """Return a sentence so that it begins with its question, or "" if it has none."""
    if is_question(sentence):
        return sentence
    where, _, question = sentence.partition(", ")  # "In the kitchen, what is he slicing?"
    return f"{question} {where}".strip() if is_question(question) else ""


def _plain_question(sentence: str) -> str:
    text = _question_first(sentence)
    for form, plain in PLAIN.items():
        text = re.sub(form, plain, text)
    return text


def _statement(question_word: str, words: list[str]) -> list[str]:
    """Drop what is asked for, the auxiliary and "doing"; supply a subject if that was asked for."""
    named = list(dropwhile(ASKED_FOR.__contains__, words))  # "what [color] is the car?"
    # The auxiliary comes at once, or after a noun or two: "which animal is eating?"
    places = range(min(1 if question_word == "who" else 3, len(named)))
    at = next((place for place in places if named[place] in AUXILIARIES), None)
    rest = [word for place, word in enumerate(named) if place != at]

    has_noun = named != words or at not in (None, 0)
    if question_word in SUBJECTS and rest and not has_noun and rest[0] not in DETERMINERS:
        # "what is flying?" lacks a subject, but "what are children playing?" has one.
        is_verb = at is None or rest[0].endswith(("ing", "ed")) or rest[0] in PREPOSITIONS
        who_is = question_word == "who" and named[0] not in ("do", "does", "did")
        if is_verb or who_is:
            return [SUBJECTS[question_word], *rest]
    return [word for word in rest if word != "doing"]
