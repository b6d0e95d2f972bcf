"""The form of the answer that an English question asks for, and its anchor.

Whatever is doubtful is `Form.OTHER`, and is recalled and read as it was typed.
"""

import re
from enum import StrEnum
from typing import NamedTuple

from ..text.matching import EMPTY_WORDS
from .places import VIDEO
from .senses import is_about_speech
from .subjects import (
    ASKS,
    DOING,
    IS_SEEN,
    LINK,
    NOUN,
    PERSON,
    SCENE,
    TEACHES,
    THE,
    WE_SEE,
    object_of,
    ordinal_in,
    subject_in,
    thing_in,
    topic_in,
)


class Form(StrEnum):
    TIME = "time"
    LENGTH = "length"  # Without a subject, that of the video.
    COUNT = "count"  # Of times, not of things.
    ORDER = "order"
    YES_NO = "yes or no"
    OVERVIEW = "overview"
    OTHER = "other"


class Asking(NamedTuple):
    """The fields of a `Question` that its wording gives."""

    form: Form = Form.OTHER
    subjects: tuple[str, ...] = ()
    ordinal: int | None = None
    anchor: str = ""
    premise: str = ""


# Each group of a pattern holds the words of a subject.
A_TIME = re.compile(
    rf"(?:when|how far in|(?:at |around |in )?(?:what|which) (?:time|point|second|minute|{SCENE}))"
    r" (?!of |is (?:it|on|shown|displayed) )(.+)"
    rf"|where (.*\b(?:{TEACHES}|(?:we|i|you) (?:see|spot|find)|comes? up|begin|start)\b.*)"
    r"|(?:find|locate|show me|(?:jump|skip|go|take me) to|.*\btime ?stamps? (?:of|for)) (.+)"
    r"|(?:what is|give|indicate) the (?:\w+ )?(?:time|moment) (?:when|at which) (.+)"
    r"|(.+) at what (?:time|point)"
)
A_COUNT = re.compile(
    r"(?:count )?(?:how (?:often|frequently|many (?:\w+ )?times)|(?:the )?number of times) (.+)"
)
A_LENGTH = re.compile(  # Not "How long is the bridge?".
    r"(?:for )?how (?:long|many (?:seconds|minutes)|much time)"
    rf" (?=do|did|{WE_SEE}|.* (?:{IS_SEEN}|{SCENE}|{DOING}|in the)\b)(?!.*\b(?:takes?|it)\b)"
    r"(.+?)(?: last)?(?: for)?"
)
THE_VIDEOS_LENGTH = re.compile(
    rf"how long (?:is (?:{VIDEO}|this)|does {VIDEO} (?:last|run))|.* (?:length|duration) of {VIDEO}"
)
EARLY, LATE = "first|earlier|sooner", "last|later"
AN_ORDER = re.compile(
    rf"(?:which|what|who) [^,]*?\b(?:{EARLY}|{LATE}),? ([^,]+) or ([^,]+)"
    rf"|(?:{ASKS} )?([^,]+) or ([^,]+?),? (?:which is )?(?:{EARLY}|{LATE})"
    r"|([^,]+) (?:before or after|after or before) ([^,]+)"
    rf"|(?:in )?(?:what|which) order {ASKS} ([^,]+) and ([^,]+)"
)
A_SIGHTING = re.compile(
    rf"((?={ASKS}|can){WE_SEE} .+|(?:{ASKS}|can) .+ {IS_SEEN})"
    rf"|(?:is |are |was |were )?((?:any|anyone|anybody|someone) .+)|(?:is|was) (an? .+)"
)
AN_OVERVIEW = re.compile(
    r"\b(?:summar\w+|sum|recap|overview|outline|rundown|synopsis|timeline|tl;?dr|gist|notes|steps?"
    r"|takeaways?|highlights|narrate|describe|\w+ me through|topics?|theme|points|happen\w*"
    r"|(?:main|key) (?:content|idea|focus|story|plot|message|event|fact|moment|lesson|subject)s?"
    r"|going on|about$|mostly|mainly|most of"
    rf"|(?:{VIDEO}|it) (?:shows?|showing|covers?))\b"
)
# All else that a request for an overview may say. With any other word, it asks for something.
OF_AN_OVERVIEW = EMPTY_WORDS | frozenset(
    """
    give write out make list provide explain short brief briefly quick few sentence sentences bullet
    study whole entire everything events order start finish shown seen time general overall cover
    covered lesson course class meeting interview call webinar lecture tutorial presentation film
    movie footage podcast episode recipe process one two three five paragraph detail main key
    """.split()  # noqa: SIM905
)
# These ask for advice, or about the world. No moment of the video is their answer.
NOT_OF_A_MOMENT = re.compile(
    r"\b(?:should|must|would|need|supposed|ought|recommends?|usually|typically|per)\b"
    r"|^(?:when|how \w+) to "
    r"|\bcan (?:i|you) (?!see|spot|find)|\b(?:built|born|founded|invented|filmed|published)\b"
    r"|\bw(?:as|ere) .+ (?:made|written|taken|painted|created|discovered|held|hosted)$"
)
LEAVES = re.compile(
    r"(?<!\bthe) (?:leaves?(?: the room)?|disappears?|vanish|exits?|ends?|gone|no longer \w+"
    r"|(?:go|walk|drive|run|fly) (?:away|out of (?:the )?\w+)|(?:walk|drive|run|fly) off)"
    r"(?= for the \w+ time$|$)"
)
ANCHOR_FIRST = re.compile(
    rf"(?:[^,]+, )?(?P<relation>after|once|before|when|while) (?!{ASKS}\b)(?P<anchor>[^,]+?)"
    r"(?:, | (?=(?:what|which|who|how|why|where)\b))(?P<rest>.+)"
)
ANCHOR_LAST = re.compile(  # Not "the part when he falls", or "before or after".
    rf"(?!.*(?:\b(?:{SCENE}|to|me|find|time|and) when|before or after|after or before))"
    r"(?P<rest>.+?),?(?<!\bthe) (?P<relation>after|once|follows|before|precedes|when|while)"
    r" (?P<anchor>[^,]+).*"
)
RELATIONS = {"once": "after", "follows": "after", "precedes": "before", "while": "when"}
A_PREMISE = re.compile(
    rf"(?:what|which) (?:colou?rs?|size|shape|breed|brand|make) {ASKS} ({THE} {NOUN})"
    rf"(?:(?:{LINK}|{PERSON}) .+)?"
    rf"|(?:(?:what|who|where|why|how)\b.* )?{ASKS} ({THE} {NOUN}?)"
    rf"(?:{DOING}(?! (?:to|place)\b)|do|eat|wear|hold)\b.*"
    rf"|(?:who is {DOING}|where {ASKS}|how (?:big|tall|old|fast) {ASKS}) ({THE} {NOUN})"
    rf"|how many (\w+) (?:{IS_SEEN}|{WE_SEE})"
)
# "Did I wash my hands?", and "Where did I put my keys?". A state, such as needing, can't be seen.
A_DEED = re.compile(
    rf"(?:(?:what|which|where|why|how)\b[\w ]*? )??((?:do|does|did) (?:{PERSON}|it|the \w+) "
    r"(?!(?:need|want|know|think|like|have|seem|look|mean|feel|cost|recommend|suggest|call|say)\b).+)"
)


def asking_of(words: str) -> Asking:
    """Read a question's plain words, from which its place has been taken."""
    if not (found := ANCHOR_FIRST.fullmatch(words) or ANCHOR_LAST.fullmatch(words)):
        return _without_anchor(words)
    asking, anchor = _without_anchor(found["rest"]), subject_in(found["anchor"])
    relation = RELATIONS.get(found["relation"], found["relation"])
    if not anchor or re.search(r"\b(?:what|which|when)\b|^\d+$", anchor):
        return Asking()
    # "Does the cat appear after the dog?", and "When does the cat appear after the dog?".
    if asking.form in (Form.YES_NO, Form.TIME) and asking.subjects and relation != "when":
        return Asking(asking.form, (*asking.subjects, anchor), anchor=relation)
    return Asking(Form.OTHER, (anchor,), ordinal_in(found["anchor"]), relation)


def _without_anchor(words: str) -> Asking:
    if len(both := tuple(filter(None, map(thing_in, _phrases(AN_ORDER, words))))) == 2:
        return Asking(Form.ORDER, both, -1 if re.search(rf"\b(?:{LATE})\b", words) else None)
    if THE_VIDEOS_LENGTH.fullmatch(words):
        return Asking(Form.LENGTH)
    for form, wording in (Form.COUNT, A_COUNT), (Form.LENGTH, A_LENGTH), (Form.TIME, A_TIME):
        if (phrases := _phrases(wording, words)) and not NOT_OF_A_MOMENT.search(words):
            return _about_a_moment(form, phrases[0], " last" in words and form == Form.LENGTH)
    others = set(re.findall(r"[^\W\d]+", AN_OVERVIEW.sub("", words)))
    if AN_OVERVIEW.search(words) and others <= OF_AN_OVERVIEW:
        return Asking(Form.OVERVIEW)
    form = Form.YES_NO if re.match(rf"(?:{ASKS}|can)\b", words) else Form.OTHER
    if is_about_speech(words):
        names_a_topic = " about " in words or (form == Form.YES_NO and " that " not in words)
        topic = topic_in(words) if names_a_topic else ""
        return Asking(form, (topic,) if topic else ())
    if seen := tuple(filter(None, map(thing_in, _phrases(A_SIGHTING, words)))):
        return Asking(Form.YES_NO, seen)
    deed = "".join(_phrases(A_DEED, words))
    if form == Form.YES_NO and re.match(rf"{ASKS} {PERSON} ", deed):
        return Asking(form, (deed,))
    premise = thing_in("".join(_phrases(A_PREMISE, words)))
    is_definite = not re.match("an? |any |some ", acted_on := object_of(deed))  # Not "a look".
    return Asking(form, premise=premise or (acted_on if is_definite else ""))


def _about_a_moment(form: Form, phrase: str, lasts: bool) -> Asking:
    # That a thing leaves, or lasts, is found where it appears.
    phrase = f"{phrase} appear" if lasts else LEAVES.sub(" appear", phrase)
    if not (subject := subject_in(phrase)):
        return Asking()
    return Asking(form, (subject,), ordinal_in(phrase), premise=object_of(subject))


def _phrases(wording: re.Pattern[str], words: str) -> list[str]:
    found = wording.fullmatch(words)
    return [phrase.strip() for phrase in found.groups() if phrase] if found else []
