"""Whether a question's plain words ask for what is heard, or for what is seen."""

import re

from .subjects import IN_VIEW, PERSON, SPEAKS, THE

SPEAKER = rf"(?:{PERSON}|people|who|\w+[eo]r|host|guest|voice|man|woman|person)"
SPEECH = re.compile(
    rf"\b{SPEAKER} (?:\w+ ){{0,2}}?{SPEAKS}\b"
    r"|\b(?:mention\w*|discuss(?:es|ed)?|(?:talk|say)\w* about|said|brought up|spoken|hear|heard"
    r"|transcri\w+|speech|narration|(?:first|last|final) words|any (?:sound|audio))\b"
)
WRITING = (
    "(?:slide|sign|text|screen|menu|page|caption|subtitle|(?:white|black)?board|poster|banner"
    "|paper|letter|sticker|label|title|chart|document|note|table|list|message|email|book)s?"
)
IN_WRITING = re.compile(rf"{SPEAKS} (?:on|in) {THE} (?:\w+ )?{WRITING}\b|\b{WRITING} {SPEAKS}")
LANGUAGE = re.compile(r"(?:in )?(?:what|which) languages? .*(?:spoken|speak\w*|talking| in)$")
NOISE = re.compile(
    r"(?:what|which) (?:kind of )?(?:song|music|sound|noise)s? .*\b(?:playing|hear|this|there)$"
    r"|(?:is|was) there (?:any )?(?:background )?(?:music|noise)(?: playing)?$"
)
SIGHT = re.compile(
    rf"\b(?:appear\w*|shown?|shows|seen?|visible|displayed|pictured?|{IN_VIEW}|colou?rs?|doing"
    r"|wearing|holding)\b"
)


def is_about_speech(words: str) -> bool:
    """Not "What does the sign say?", or "Is it mentioned on the slide?"."""
    is_said = SPEECH.search(words) and not IN_WRITING.search(words)
    return bool(is_said or LANGUAGE.match(words) or NOISE.match(words))
