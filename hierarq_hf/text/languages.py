"""The names and codes of languages, as files are tagged with them and as Whisper knows them."""

import re
from contextlib import suppress

import langcodes
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE


def language_code(tag: str | None) -> str | None:
    """Return "de" for "de-AT", "ger", "deu" or "German", and None for no language or "und"."""
    with suppress(ValueError):
        code = TO_LANGUAGE_CODE.get((tag or "").lower(), tag or "und")
        found = langcodes.Language.get(re.split("[-_]", code)[0]).prefer_macrolanguage().language
        found = "no" if found == "nb" else found  # Whisper's Norwegian is Bokmål.
        return None if found in ("mul", "mis", "zxx") else found  # Several, unlisted, and no words.
    return None


def is_known_language(word: str) -> bool:
    return language_code(word) in LANGUAGES


def language_name(language: str) -> str:
    """Return Whisper's name of a language that is given by its name or code."""
    name = LANGUAGES.get(language.lower(), language.lower())
    if name not in LANGUAGES.values():
        raise ValueError(f"language is {language!r}; give one of Whisper's, such as de or german.")
    return str(name)
