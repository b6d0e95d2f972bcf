"""What a message asks: the form of its answer, its place in the video, and its anchor."""

import re
from dataclasses import dataclass, replace

from ..text.matching import EMPTY_WORDS
from .forms import LEAVES, Asking, Form, asking_of
from .lettered_options import INSTRUCTION, QUESTION_LABEL, choice_in
from .places import VIDEO, place_in
from .senses import SIGHT, is_about_speech
from .subjects import ASKS

MOST_WORDS = 40  # A longer question is read as it was typed.
BRIEF = re.compile(r"\b(?:one word|single word|brief|short answer|yes or no)", re.IGNORECASE)
# Ways of saying it that change nothing, and their plain forms. They are applied in turn.
PLAIN = {
    r"^(?:hey|hi|ok|okay|so|and)\b,?|,? ?\bplease\b,?|\bfor me$": "",
    r"\b(?:exactly|roughly|approximately|ever|actually|anywhere|at all|altogether|in total)\b": "",
    r"^(?:(?:can|could|would|will) you|i (?:want|would like)(?: you)? to) (?!see |spot |hear )": "",
    r"^(?:tell me|show me|let me know|(?:do you )?know|find out|check) (?=wh|how |if )": "",
    r"^i'?m looking for": "show me",
    r"^(?:if|whether) (?=there )(there) (\w+)": r"\2 \1",
    rf"^(?:where|whereabouts|how far) in(?:to)? {VIDEO}": "when",
    rf"(?<=part )of {VIDEO}|(?<=point )of {VIDEO}|\b(?:in|during|throughout|within) {VIDEO}": "",
    r"\bat (?:any|some) (?:point|time|moment)\b": "",
    r"\b(?:right|just|immediately|directly) (after|before)\b": r"\1",
    r"\blater than\b": "after",
    r"\b(?:earlier than|prior to|sooner than|le(?:d|ads) up to)\b": "before",
}
ASKING = re.compile(
    r"^(?:what|who|which|where|when|why|how(?: many)?) (?:(?:is|are|was|were|does|do|did) )?"
    r"|\bdoing\b ?"
)
ONLY_ASKS = frozenset(
    ["topic", "topics", "things", "subject", "ask", "transcript", "give", "write"]
)


@dataclass(frozen=True)
class Question:
    focus: str  # The words that frames are compared with: as typed, less options and instructions.
    form: Form = Form.OTHER
    subjects: tuple[str, ...] = ()  # The things, events or topics to find, such as "the red car".
    ordinal: int | None = None  # Which of a subject's appearances: 0 is the first, -1 the last.
    anchor: str = ""  # "after", "before" or "when", if it asks about that time of its last subject.
    premise: str = ""  # A thing that it takes for granted.
    window: tuple[float, float] | None = None  # These three are its `Place`.
    part: tuple[float, float] | None = None
    latest: str = ""
    is_brief: bool = False  # Whether it asks for a word, not a sentence.
    wants_a_letter: bool = False  # Whether it offers lettered options, and asks for one of them.
    is_for_the_reader: bool = False  # Whether nothing may be computed in its place.
    follow_up: str = ""  # Its own words, if the focus begins with an earlier question.

    def left_to_the_reader(self) -> Question:
        return replace(self, **Asking()._asdict(), wants_a_letter=False, is_for_the_reader=True)

    @property
    def sought(self) -> tuple[str, ...]:
        """What the memory keeps a timeline and passages for."""
        return (*self.subjects, self.premise) if self.premise else self.subjects

    @property
    def has_a_place(self) -> bool:
        return bool(self.window or self.part or self.latest)

    @property
    def words(self) -> str:
        return plain_words(self.follow_up or self.focus)

    @property
    def asks_to_see(self) -> bool:
        return bool(SIGHT.search(self.words))

    @property
    def asks_to_hear(self) -> bool:
        return self.form != Form.OVERVIEW and is_about_speech(self.words)

    @property
    def asks_why(self) -> bool:
        return self.words.startswith("why ")

    @property
    def asks_what_is_done(self) -> bool:
        return bool(
            re.search(r"\b(?:happen\w*|doing|(?:do|does|did) \w+(?: \w+)? do)\b", self.words)
        )

    @property
    def only_speech_can_tell(self) -> bool:
        """Unlike "What is he holding when he mentions the exam?"."""
        is_plain = not (self.is_for_the_reader or (self.anchor and self.asks_to_see))
        return self.asks_to_hear and is_plain

    @property
    def asks_when_it_ends(self) -> bool:
        return self.form == Form.TIME and bool(LEAVES.search(place_in(self.words)[1]))

    @property
    def has_a_topic(self) -> bool:
        """ "What does she say at 1:30?" has none."""
        _, words = place_in(self.words)
        speaker = rf"\b{ASKS} the (?:\w+ ){{1,2}}(?=say|talk|discuss|ask)"
        left = set(re.findall(r"\w+", re.sub(speaker, "", words)))
        return bool(self.subjects or left - EMPTY_WORDS - ONLY_ASKS)

    @property
    def statement(self) -> str:
        """The focus without its asking, more like the captions that SigLIP learnt from."""
        return ASKING.sub("", _as_words(self.focus).replace(",", "")).strip() or self.focus


def recognise(text: str) -> Question:
    """Return what a message asks."""
    choice = choice_in(text)
    without_options = choice.question if choice else text
    sentences = [x.strip() for x in re.split(r"(?<=[?!.])\s+|\n", without_options)]
    asked = [x for x in sentences if x and not INSTRUCTION.match(x)]
    focus = QUESTION_LABEL.sub("", " ".join(asked)) or without_options
    place, words = place_in(plain_words(focus))
    # Several sentences may ask for more than one thing.
    is_simple = len(asked) == 1 and words.count(" ") < MOST_WORDS
    asking = asking_of(words) if is_simple else Asking()
    if asking.form == Form.OVERVIEW and any(place):  # "What happens at 1:30?"
        asking = Asking()
    # Options are left to the reader, so nothing is looked for. An overview keeps its pictures.
    if choice and not (asking.form == Form.OVERVIEW and choice.wants_a_letter):
        asking = Asking()
    is_brief = bool(BRIEF.search(text.replace(focus, "")))
    wants_a_letter = bool(choice and choice.wants_a_letter)
    return Question(focus, *asking, *place, is_brief, wants_a_letter, bool(choice))


def looking_for(description: str) -> Question:
    """Return the question where a description, or the subject of "Is there...?", is to be seen."""
    asked = recognise(description)
    is_asked = asked.form == Form.YES_NO and re.match(rf"{ASKS}|can\b|any", asked.words)
    subject = asked.subjects[0] if is_asked and asked.subjects else description.strip(" ?.!")
    return Question(subject, Form.TIME, (subject,))


def plain_words(text: str) -> str:
    words = _as_words(text)
    for wording, plain in PLAIN.items():
        words = " ".join(re.sub(wording, plain, words).split())
    return words.replace(" ,", ",").strip(", ")


def _as_words(text: str) -> str:
    """Return the words in lower case, with commas as the only marks between them."""
    text = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").rstrip("?!. ")
    text = re.sub(r"\b(what|when|where|who|how|there|it)'?s\b(?<!its)", r"\1 is", text)
    return " ".join(re.sub(r":(?!\d)|\s[-\N{EM DASH}\N{EN DASH}]\s", ", ", text).split())
