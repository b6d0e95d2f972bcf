"""What a message asks, and about what and when. What is not recognised goes to the VLM."""

import re
from dataclasses import dataclass, replace

from ..text.matching import EMPTY_WORDS, key_words
from ..text.times import seconds_on_clock
from .about_now import is_about_now, without_now
from .lettered_options import INSTRUCTION, QUESTION_LABEL, choice_in
from .wordings import (
    ABOUT_SOUND,
    AROUND_A_SUBJECT,
    ASKS_TO_HEAR,
    ASKS_TO_SEE,
    IN_WRITING,
    NO_SUBJECT,
    NO_TOPIC,
    PLAIN,
    SOMEONE_SAYS,
    WORDINGS,
    Kind,
    pattern,
)

MOST_WORDS = 40  # A longer question is none of the simple kinds.
A_WAIT = (
    "(after|before) [about|around] * (sec*|min*)"  # "After 20 minutes" in the oven is no place.
)
FOREVER = 1e12  # Seconds.
CLOCK = r"(\d+(?::\d\d){1,2}(?! ?[ap]\.?m)|(?:second|minute) \d+|[\d.]+ ?(?:sec\w*|min\w*)\b)"
ONLY_POINTS = "it|this|that|them|<video>"
ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1, "final": -1}
BRIEF = re.compile(r"\b(?:one word|single word|brief|short answer|yes or no)", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    focus: str  # The words that frames are compared with: as typed, less options and instructions.
    kind: Kind = Kind.OPEN
    subjects: tuple[str, ...] = ()  # The things to look for, such as "the red car".
    ordinal: int | None = None  # Which of the subject's appearances: 0 is the first, -1 the last.
    window: tuple[float, float] | None = None  # The seconds that it is about, if it names any.
    # A part that is known only once the video is: shares of it, or minus seconds from its end.
    part: tuple[float, float] | None = None
    latest: str = ""  # "now" or "end", if it is about the latest frames.
    is_brief: bool = False  # Whether it asks for a word, not a sentence.
    wants_a_letter: bool = False  # Whether it offers lettered options, and asks for one of them.
    topic: str = ""  # What speech is searched for, such as "the budget". By default, the focus.
    is_follow_up: bool = False  # If so, the focus begins with an earlier question.

    @property
    def asks_to_see(self) -> bool:
        return bool(pattern(ASKS_TO_SEE).search(self._own_words))

    @property
    def asks_to_hear(self) -> bool:
        """Unlike `kind`, it holds for a question with options, or of several sentences."""
        if self.kind in ABOUT_SOUND or pattern(SOMEONE_SAYS).search(self._own_words):
            return True
        return bool(pattern(ASKS_TO_HEAR).search(self._own_words)) and not self.asks_to_see

    @property
    def has_a_topic(self) -> bool:
        """ "What does she say at 1:30?" has none."""
        _, words = _with_place(self, self._own_words)
        if self.topic and not self.is_follow_up:
            return not pattern(ONLY_POINTS).fullmatch(words)
        return bool(key_words(pattern(NO_TOPIC).sub("", _plain(words))) - EMPTY_WORDS)

    @property
    def _own_words(self) -> str:
        return _as_words(self.topic or self.focus)

    @property
    def statement(self) -> str:
        """The focus without its asking, more like the captions that SigLIP learnt from."""
        asking = "^ (what|who|which|where|when|why|how [many]) [<be>|<do>]|doing"
        return pattern(asking).sub("", _as_words(self.focus)).strip() or self.focus


def recognise(text: str) -> Question:
    """Return what a message asks."""
    choice = choice_in(text)
    without_options = choice.question if choice else text
    sentences = [x.strip() for x in re.split(r"(?<=[?!.])\s+|\n", without_options)]
    asked = [x for x in sentences if x and not INSTRUCTION.match(x)]
    focus = QUESTION_LABEL.sub("", " ".join(asked))
    focus = focus or without_options
    question = Question(
        focus,
        is_brief=bool(BRIEF.search(text.replace(focus, ""))),
        wants_a_letter=bool(choice and choice.wants_a_letter),
    )
    question, words = _with_place(question, _as_words(focus))
    # Several sentences may ask for more than one thing.
    if len(asked) != 1 or words.count(" ") > MOST_WORDS:
        return question
    with_kind = _with_kind(question, words)
    # Options are left to the VLM, so nothing is looked for. A kind still chooses its pictures.
    if choice and (with_kind.subjects or not choice.wants_a_letter):
        return question
    return with_kind


def looking_for(description: str) -> Question:
    """Return the question where a description, or the subject of "Is there...?", is to be seen."""
    asked = recognise(description)
    subjects = asked.subjects if asked.kind == Kind.PRESENT else (description.strip(" ?.!"),)
    return Question(subjects[0], Kind.WHEN, subjects)


def _as_words(text: str) -> str:
    """Return the words in lower case, each followed by one space, as the wordings take them."""
    text = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").rstrip("?!. ")
    text = re.sub(r"\b(what|when|where|who|how|there|it)'?s\b(?<!its)", r"\1 is", text)
    text = re.sub(r"[,:](?!\d)|\s[-\N{EM DASH}\N{EN DASH}]\s", " ", text).replace("'s ", " 's ")
    return "".join(f"{word} " for word in text.split())


def _with_place(question: Question, words: str) -> tuple[Question, str]:
    """Note which part of the video a question is about, and take those words out of it."""
    near = rf"\b(at|around|near|after|before) (?:about |around |the )?{CLOCK}(?: mark| in\b)? "
    if found := re.search(rf"(?:between|from) (?:{CLOCK}|(\d+)) (?:and|to|until) {CLOCK} ", words):
        first = found[1] or re.sub(r"[\d.:]+", found[2], found[3])  # "Between 10 and 20 seconds"
        start, stop = sorted([_seconds(first), _seconds(found[3])])
        question = replace(question, window=(start, stop))
    elif found := re.search(r"(?:in|during|within) the first (\d+ )?(second|minute)s? ", words):
        question = replace(question, window=(0, _seconds((found[1] or "1 ") + found[2])))
    elif found := re.search(
        r"(?:in|during|within) the (?:last|final|past) (\d+ )?(second|minute|hour)s? ", words
    ):
        question = replace(question, part=(-_seconds((found[1] or "1 ") + found[2]), 1))
    elif found := pattern("(in|during) the (first|second|last) half [of <video>]").search(words):
        question = replace(question, part=(0, 0.5) if "first" in found[0] else (0.5, 1))
    elif (found := re.search(near, words)) and not pattern(A_WAIT).fullmatch(found[0]):
        at = _seconds(found[2])
        windows = {"after": (at, FOREVER), "before": (0, at)}
        question = replace(question, window=windows.get(found[1], (at, at)))
    elif found := pattern("<beginning>").search(words):
        question = replace(question, window=(0, 0))
    elif found := pattern("<end>").search(words):
        question = replace(question, latest="end")
    elif is_about_now(words):
        return replace(question, latest="now"), _as_words(without_now(words))
    return question, words.replace(found[0], "") if found else words


def _seconds(words: str) -> float:
    """Read "1:30", "2 minutes" or "second 5"."""
    number = re.search(r"\d+(?::\d\d)*(?:\.\d+)?", words)
    unit = 3600 if "hour" in words else 60 if "min" in words else 1
    return unit * seconds_on_clock(number[0]) if number else 0


def _plain(words: str) -> str:
    for wording, plain in PLAIN.items():
        words = pattern(wording).sub(f"{plain} ".lstrip(), words)
    return words


def _with_kind(question: Question, words: str) -> Question:
    words = _plain(words)
    for kind, wording in WORDINGS:
        if not (found := pattern(wording).fullmatch(words)):
            continue
        if kind in ABOUT_SOUND and pattern(IN_WRITING).search(words):
            return question
        if kind in ABOUT_SOUND:
            return _about_sound(question, kind, words, next(filter(None, found.groups()), ""))
        subjects = [_subject(phrase) for phrase in found.groups() if phrase]
        if any(not x or pattern(NO_SUBJECT).fullmatch(x) for x in subjects):
            return question
        names_a_place = question.window or question.part or question.latest
        if names_a_place and not subjects:  # "What happens at 1:30?"
            return question
        ordinal = _ordinal(words) if len(subjects) == 1 and kind != Kind.OPEN else None
        names = tuple(subject.strip().replace(" 's", "'s") for subject in subjects)
        return replace(question, kind=kind, subjects=names, ordinal=ordinal)
    return question


def _about_sound(question: Question, kind: Kind, words: str, phrase: str) -> Question:
    topic = pattern("(for the * time|again) $").sub("", phrase)
    # "The last quarter" is a topic, and not the last mention of a quarter.
    ordinal = _ordinal(words.replace(topic, "")) if kind == Kind.WHEN_SAID else None
    topic = topic.replace(" 's", "'s").strip(
        " \"'\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
    )
    return replace(question, kind=kind, topic=topic, ordinal=ordinal)


def _ordinal(words: str) -> int | None:
    """Return which appearance is meant by "the second dog", "first appear" or "the last time"."""
    if words.startswith("how long "):  # There, a "last" at the end is a verb.
        words = pattern("last [for] $").sub("", words)
    return next((ORDINALS[x] for x in words.split() if x in ORDINALS), None)


def _subject(phrase: str) -> str:
    """Return what to look for: "the first scene with a dog appears" gives "a dog"."""
    for wording in AROUND_A_SUBJECT:
        phrase = pattern(wording).sub("", phrase)
    return re.sub(rf"^the (?:{'|'.join(ORDINALS)}) ", "the ", phrase)


def indefinite(subject: str) -> str:
    """Return "a giraffe" for "the giraffe", and "any pandas" for "the pandas"."""
    subject = re.sub(r"^(?:any|some)(?:one|body)\b", "a person", subject)
    article, _, rest = subject.partition(" ")
    if article not in ("the", "this", "that", "these", "those", "any") or not rest:
        return subject
    noun = re.split(r" (?:in|on|at|of|with|that|who|\w+ing(?= |$))\b", rest)[0].split()[-1]
    if re.fullmatch(r".*[^su]s|people|men|women|children|water|snow|rain|smoke|food", noun):
        return f"any {rest}"
    return f"{'an' if rest[0] in 'aeiou' else 'a'} {rest}"
