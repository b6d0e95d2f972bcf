"""Telling whether an English question is about the present moment."""

import re

# "At the moment when he falls" is some other moment.
OF_AN_EVENT = r" (of|when|that|where|before|after|the|an?|he|she|it|they|someone|his|her|their)\b"
# Not "the current" of a river.
CURRENT_THINGS = (
    "scene|frame|shot|slide|screen|picture|score|state|status|time|activity|action|speaker|step|"
    "position|colou?r|number|weather"
)
NOW = re.compile(
    r"\b((right )?now|currently|presently|at present|right this (second|minute|moment))\b"
    rf"|\bat (the|this) (very |present )?(moment|instant)\b(?!{OF_AN_EVENT})"
    rf"|\bcurrent(?= ({CURRENT_THINGS})\b)"
    r"|\bany ?(more|longer)(?=\s*([?.!]|$))",
    re.IGNORECASE,
)
NOT_NOW = re.compile(
    r"\b(until|till|before|just|for) now\b|\bfrom now on\b|\bnow and (then|again)\b"
    r"|\b(has|have|had)\b.* (by|up to) now\b"
    # "Now describe the video" only begins an instruction.
    r"|^now,? (please|answer|tell|describe|say|list|give|explain|write|summari[sz]e|look|watch|"
    r"let|choose|pick|select|name|caption|count|identify)\b"
    r"|[\"“][^\"”]*[\"”]"  # Does the sign say "buy now"?
)

STILL = re.compile(r"\bstill\b", re.IGNORECASE)
MOTIONLESS = re.compile(
    r"\b((stand|sit|stay|keep|hold|lie|lay|remain)s?|standing|sitting|staying|keeping|holding|"
    r"lying|laying|remaining|very|completely|perfectly|a) still\b"
    r"|\bstill( (or|and|life|image|picture|photo|frame|shot)s?\b|\W*$)"
)
ANOTHER_TIME = re.compile(r"\b(was|were|did|had|when|while|after|before|once|until)\b|\d:\d")


def is_about_now(sentence: str) -> bool:
    """Whether one sentence asks how things are as of the latest frame."""
    text = NOT_NOW.sub(" ", " ".join(sentence.lower().split()))
    if NOW.search(text):
        return True
    # "Is he still there?" is, but neither "Is he standing still?" nor "Was he still there?".
    return bool(STILL.search(text)) and not (MOTIONLESS.search(text) or ANOTHER_TIME.search(text))


def without_now(question: str) -> str:
    """Return a question about now as one would ask it of a single picture."""
    text, mark, options = question.partition("?")
    text = NOW.sub("", text)
    if not MOTIONLESS.search(text.lower()):
        text = STILL.sub("", text)
    text = re.sub(r",\s*,| +(?=[,.!])", "", text)  # The gap in "Who, right now, is here?"
    return " ".join(text.split()).strip(", ") + mark + options
