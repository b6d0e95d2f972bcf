"""What a message asks, and about what and when. What is not recognised goes to the VLM."""

import re
from dataclasses import dataclass, replace

from .chat_wordings import AROUND_A_SUBJECT, NO_SUBJECT, PLAIN, WORDINGS, Kind, pattern
from .typed_now import is_about_now, without_now

MOST_WORDS = 40  # A longer question is none of the simple kinds.
FOREVER = 1e12  # Seconds.
CLOCK = r"(\d+(?::\d\d){1,2}(?! ?[ap]\.?m)|(?:second|minute) \d+|[\d.]+ ?(?:s|sec\w*|min\w*)\b)"
ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1, "final": -1}
INSTRUCTION = re.compile(
    r"(?:please )?(?:answer|respond|reply|give (?:a|an|only) [\w ]*answer|keep it|be brief|select|"
    r"choose|the best answer|options?:|choices:|yes or no)",
    re.IGNORECASE,
)
OPTIONS = re.compile(r"(?:^|\s)\(?A[.):]\s.*\s\(?B[.):]\s.*", re.DOTALL)
BRIEF = re.compile(r"\b(?:one word|single word|brief|short answer|yes or no)", re.IGNORECASE)
REFERS_BACK = re.compile(r"\b(?:its?|he|him|his|she|her|they|them|their|that one)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    focus: str  # The words that frames are compared with: as typed, less options and instructions.
    kind: Kind = Kind.OPEN
    subjects: tuple[str, ...] = ()  # The things to look for, such as "the red car".
    ordinal: int | None = None  # Which of the subject's appearances: 0 is the first, -1 the last.
    window: tuple[float, float] | None = None  # The seconds that it is about, if it names any.
    latest: str = ""  # "now" or "end", if it is about the latest frames.
    is_brief: bool = False  # Whether it asks for a word, not a sentence.

    @property
    def statement(self) -> str:
        """The focus without its asking, more like the captions that SigLIP learnt from."""
        asking = "^ (what|who|which|where|when|why|how [many]) [<be>|<do>]|doing"
        return pattern(asking).sub("", _as_words(self.focus)).strip() or self.focus


def recognise(text: str, earlier: str = "") -> Question:
    """Return what a message asks. `earlier` is the one before, for "What is it doing?"."""
    without_options = OPTIONS.sub("", text)
    sentences = [x.strip() for x in re.split(r"(?<=[?!.])\s+|\n", without_options)]
    asked = [x for x in sentences if x and not INSTRUCTION.match(x)]
    focus = re.sub(r"^(?:question|q): *", "", " ".join(asked), flags=re.IGNORECASE) or text
    question = Question(focus, is_brief=bool(BRIEF.search(text.replace(focus, ""))))
    question, words = _with_place(question, _as_words(focus))
    # Options need a choice, and several sentences may ask for more than one thing.
    if without_options == text and len(asked) == 1 and words.count(" ") <= MOST_WORDS:
        question = _with_kind(question, words)
    if earlier and not question.subjects and REFERS_BACK.search(focus):
        question = replace(question, focus=f"{recognise(earlier).focus} {focus}")
    return question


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
    elif found := re.search(near, words):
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


def _seconds(clock: str) -> float:
    numbers = [float(x) for x in re.findall(r"\d+(?:\.\d+)?", clock)]
    total = sum(number * 60**place for place, number in enumerate(reversed(numbers)))
    return 60 * total if "min" in clock else total


def _with_kind(question: Question, words: str) -> Question:
    for wording, plain in PLAIN.items():
        words = pattern(wording).sub(f"{plain} ".lstrip(), words)
    for kind, wording in WORDINGS:
        if not (found := pattern(wording).fullmatch(words)):
            continue
        subjects = [_subject(phrase) for phrase in found.groups() if phrase]
        if any(not x or pattern(NO_SUBJECT).fullmatch(x) for x in subjects):
            return question
        if not subjects and (question.window or question.latest):  # "What happens at 1:30?"
            return question
        ordinal = None
        if kind in (Kind.WHEN, Kind.WHEN_OR_CONTENT, Kind.WHEN_GONE, Kind.HOW_LONG):
            less_the_verb = pattern("^ how long ... last [for] $").search(words)
            named = words.rpartition("last")[0] if less_the_verb else words
            ordinal = next((ORDINALS[x] for x in named.split() if x in ORDINALS), None)
        names = tuple(subject.strip().replace(" 's", "'s") for subject in subjects)
        return replace(question, kind=kind, subjects=names, ordinal=ordinal)
    return question


def _subject(phrase: str) -> str:
    """Return what to look for: "the first scene with a dog appears" gives "a dog"."""
    for wording in AROUND_A_SUBJECT:
        phrase = pattern(wording).sub("", phrase)
    return re.sub(rf"^the (?:{'|'.join(ORDINALS)}) ", "the ", phrase)
