"""The thing, event or topic that a question is about, as words that can be looked for."""

import re

from .places import VIDEO

# Classes of words, as patterns.
ASKS = "(?:is|are|was|were|do|does|did|has|have|had)"
PERSON = "(?:i|you|he|she|we|they|someone|somebody|anyone|anybody)"
THE = "(?:the|a|an|this|that|these|those|my|your|his|her|our|their|any|some)"
LINK = "(?:in|on|at|of|to|for|from|with|into|onto|by|near|next|behind|under|that|which|who|and|or)"
NOUN = rf"(?:(?!(?:{LINK}|{THE}|{PERSON}|{ASKS})\b)[\w'-]+\b ?){{1,3}}"
DOING = r"(?!\w*thing\b|(?:dur|build|morn|even|ceil|str|spr|r|k|w)ing\b)\w+ing"
SCENE = "(?:scene|shot|part|segment|section|clip|bit|moment|example|discussion|footage|chapter)"
IN_VIEW = "(?:on (?:the )?(?:screen|camera)|in(?:to)? (?:the )?(?:view|frame|shot|sight|picture))"
SPEAKS = (
    r"(?:says?|said|saying|mention\w*|discuss\w*|explain\w*|announce\w*|refer\w* to"
    r"|(?:talk\w*|speak\w*|spoken?) (?:about|of)|(?:brings?|brought) up)"
)
TEACHES = (  # Not "cover the pot".
    rf"(?:{SPEAKS}|teach(?:es)?|define[sd]?"
    rf"|(?:cover|covered|introduced?|go over|get to|move on to)(?! {THE}\b| it\b))"
)
# What says of a subject only that it is there: before it, and after it.
WE_SEE = (
    rf"(?:(?:{ASKS} |can |could )?(?:we|i|you) (?:get to |can )?(?:see|spot|notice|find)"
    rf"|(?:{ASKS} )?(?:{VIDEO}|it|{PERSON}) (?:show|contain|include|feature|cut to)s?"
    rf"|{ASKS} (?:{VIDEO}|it) have|{ASKS} there|there {ASKS}|shows|has|features)"
)
IS_SEEN = (
    rf"(?:(?:{ASKS}|be|becomes?) )?(?:shown|seen|visible|present|displayed|there|appears?|happens?"
    rf"|(?:show|turn|pop|come)s? up|occurs?|arrives?|comes?(?: in)?|enters?|stays?|remains?"
    rf"|{IN_VIEW})(?: {IN_VIEW})?"
)
ORDINALS = {"first": 0, "second": 1, "third": 2, "fourth": 3, "fifth": 4, "last": -1, "final": -1}
NTH = f"({'|'.join(ORDINALS)})"
VISITOR = "(?:person|man|woman|visitor|customer|car|truck|van|bus|train|dog|cat|bird|animal)"
# "The second time" and "the second visitor" count appearances, but "the second floor" is a name.
WHICH_TIME = re.compile(
    rf"(?:for )?the {NTH} time(?: that)?|(?<=the ){NTH}(?= (?:{SCENE}|{VISITOR})\b)"
    r"|(?<!the )(?<!'s )\b(first|last)\b"
)
TOPIC = re.compile(
    rf".*\b(?:(?:mention|discussion) of|(?:{TEACHES}|talk|tell \w+|ask)(?: \w+thing)? about) (.+)"
    rf"|(?:{ASKS} )?(?:the word )?(.+?) (?:gets? |been |{ASKS} )?{TEACHES}(?: (?:on|in) the \w+)?"
    rf"|.*?\b{TEACHES} (?:the (?:words?|phrase|name|term) )?(?!\w+thing$)(.+)"
)
AROUND_A_SUBJECT = [
    rf"^(?:{ASKS} )?(?:{THE} )?{SCENE} (?:with|of|about|on|where|when|showing|in which)\b",
    rf"^(?:where |when )?{WE_SEE}\b|^(?:where|when)\b",
    rf"\b(?:again|here|{IS_SEEN})$",
    rf"(?<=\w{{4}} ){SCENE}(?: (?:begin|start)s?)?$",
]
ONLY_POINTS = re.compile(rf"(?:of )?(?:it|i|you|he|she|we|they|them|there|{THE}|{VIDEO})?")
# What is never denied, since no look for it would prove anything.
VAGUE = re.compile(
    rf"{THE} (?:main )?(?:scene|screen|picture|image|background|camera|setting|weather|mood)"
    r"|.*\b(?:doing|sound|audio|music|speaker|narrator|not|no|or|than|anything|something|wrong"
    r"|mistakes?|errors?|problems?|seconds|minutes?|hours?|ago|earlier|later|today|yesterday"
    r"|following|what|how|why|time|video)\b.*|.*(?:\w{2}ed|\w{4}ly|'s)"
)
EVENT = re.compile(
    rf"^{ASKS} |^{PERSON}(?:'s| (?!{LINK} ))|\w {ASKS}\b"  # "Does he taste it", "it is done"
    rf"|^{DOING} {THE}\b|^(?:{THE} )?(?!{THE} )\w+ {DOING}\b"  # "A man running"; no "frying pan"
    rf"|^{THE} {NOUN}(?:(?<=s )|(?<=ed ))(?:{THE}|up|down|off|out|over)\b"  # "A man opens a door"
    r"|^an? (?:\w+ )+\w+[^su]s$"  # "A door opens"
)


def subject_in(phrase: str) -> str:
    """Return what to look for, or nothing: "does the scene with a dog appear" gives "a dog".

    An event keeps the verb that asked for it, as in "does he taste it".
    """
    if topic := topic_in(phrase):
        return topic
    phrase = subject = " ".join(WHICH_TIME.sub("", phrase).split())
    for wording in AROUND_A_SUBJECT:
        subject = re.sub(wording, "", subject).strip()
    is_a_thing = re.fullmatch(r"(?:is|are|was|were) .+(?<!ed)(?<!done)", subject)
    if subject != phrase or is_a_thing:
        subject = re.sub(f"^(?:{ASKS}|can|will) ", "", subject)
    return "" if ONLY_POINTS.fullmatch(subject) else subject


def thing_in(phrase: str) -> str:
    """Like `subject_in`, for what may be denied."""
    return "" if VAGUE.fullmatch(subject := subject_in(phrase)) else subject


def topic_in(phrase: str) -> str:
    """Return what is spoken of: "the budget", for "does she first mention the budget"."""
    phrase = re.sub(rf"\b(?:first|last) (?={TEACHES})| for the \w+ time$| again$", "", phrase)
    found = TOPIC.fullmatch(phrase)
    topic = found[found.lastindex or 0].strip(" ,\"'\u201c\u201d") if found else ""
    return "" if re.fullmatch(rf"{PERSON}|{ASKS}|wh\w+\b.*", topic) else topic


def ordinal_in(phrase: str) -> int | None:
    """Return which appearance is meant by "first appear" or "for the second time"."""
    found = WHICH_TIME.search(phrase.replace(topic_in(phrase), ""))
    return ORDINALS[found[found.lastindex or 0]] if found else None


def is_event(subject: str) -> bool:
    """Whether it tells what happens, and names no mere thing."""
    return bool(EVENT.search(subject.lower()))


def object_of(event: str) -> str:
    """Return what is acted on: "the whiteboard", for "does he write on the whiteboard"."""
    found = re.fullmatch(rf"{ASKS} \S+ .*?\b({THE} {NOUN})(?: ?\b(?:{LINK}|{PERSON})\b.*)?", event)
    return thing_in(found[1]) if found else ""


def as_caption(subject: str) -> str:
    """Return "a person taste it" for "does he taste it", and "a giraffe" for "the giraffe"."""
    stated = re.sub(rf"^{PERSON}\b", "a person", re.sub(f"^{ASKS} ", "", subject))
    stated = re.sub(r" (?:start|begin)\w* (?=\w+ing\b)", " ", stated)
    return indefinite(stated).removeprefix("any ")


def indefinite(subject: str) -> str:
    """Return "a giraffe" for "the giraffe", and "any pandas" for "the pandas"."""
    subject = re.sub(r"^(?:any|some)(?:one|body)\b", "a person", subject)
    article, _, rest = subject.partition(" ")
    if article in ("a", "an", "some", "any") or not re.fullmatch(THE, article) or not rest:
        return subject
    noun = re.split(r" (?:in|on|at|of|with|that|who|\w+ing(?= |$))\b", rest)[0].split()[-1]
    if re.fullmatch(r".*[^su]s|people|men|women|children|water|snow|rain|smoke|food", noun):
        return f"any {rest}"
    return f"{'an' if rest[0] in 'aeiou' else 'a'} {rest}"
